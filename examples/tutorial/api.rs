//! The verbs. A request that gets here has been authorized, and names the cluster to act in.

use std::convert::Infallible;

use axum::{Json, body::Body, response::IntoResponse};
use http::{Request, Response, StatusCode, header::CONTENT_TYPE, request::Parts};
use kcp_core::api::{self, Call, DeleteOptions, ListWriter, Outcome, Part, Result};
use kcp_core::lifecycle::{NewCluster, Objects};
use kcp_core::{ObjectKey, Status, Verb, json::JsonBuf};
use kcp_handlers::{Permit, api_call};

use crate::RESOURCES;
use crate::store::{Store, Transaction, stamp};

pub async fn serve(store: Store, request: Request<Body>) -> Result<Response<Body>, Infallible> {
    Ok(answer(&store, request).await.unwrap_or_else(|status| status.into_response()))
}

async fn answer(store: &Store, request: Request<Body>) -> Result<Response<Body>> {
    let (request, body) = request.into_parts();
    let call = api_call(&RESOURCES, &request)?;
    let (resource, selection, options) = (call.resource(), call.selection(), call.list_options());
    let body = axum::body::to_bytes(body, 1 << 20).await.map_err(Status::bad_request)?;
    let sent = || JsonBuf::parse(&body).map_err(|it| Box::new(Status::bad_request(it)));
    let all = |it: &mut Transaction<'_>| {
        Ok((it.select(resource, selection.cluster.as_ref(), None)?, it.revision))
    };
    let json = |body| ([(CONTENT_TYPE, "application/json")], body).into_response();
    Ok(match call.verb() {
        Verb::Get => Json(store.transact(true, |it| existing(it, &call))?).into_response(),
        Verb::List => {
            let (objects, revision) = store.transact(true, all)?;
            options.check_version(revision)?;
            if options.exact && options.resource_version != Some(revision) {
                return Err(Status::expired("only the latest version is kept").into());
            }
            let mut list = ListWriter::new(resource, revision, None);
            objects.iter().filter(|it| selection.matches(it)).for_each(|it| list.push(&it.json));
            json(list.finish().into())
        }
        Verb::Watch => {
            let (objects, revision) = store.transact(true, all)?;
            let watch = store.history.watch(&call, revision, objects.into_iter().map(Ok));
            json(Body::new(watch.until(tokio::time::sleep(options.timeout.unwrap_or(HOUR)))))
        }
        Verb::Create | Verb::Update | Verb::Patch => write(store, &call, &request, sent()?).await?,
        Verb::Delete => {
            let sent = if body.is_empty() { JsonBuf::default() } else { sent()? };
            let options = DeleteOptions::new(&call, &sent)?;
            let last = store.transact(options.dry_run, |it| {
                let mut object = existing(it, &call)?;
                let outcome = api::prepare_delete(resource, &mut object, &options, &stamp()?)?;
                carry_out(store, it, (&call, &call.key()?), object, outcome)
            });
            Json(last?).into_response()
        }
        _ => return Err(Status::method_not_allowed().into()),
    })
}

const HOUR: std::time::Duration = std::time::Duration::from_secs(3600);

fn existing(it: &Transaction<'_>, call: &Call) -> Result<JsonBuf> {
    let (resource, key) = (call.resource(), call.key()?);
    Ok(it.get(resource, &key)?.ok_or_else(|| Status::not_found(resource, key.name()))?)
}

async fn write(
    store: &Store,
    call: &Call,
    request: &Parts,
    sent: JsonBuf,
) -> Result<Response<Body>> {
    let permit = Permit::of(&request.extensions).ok_or_else(Status::no_such_resource)?;
    let (resource, user, mut stamp) = (call.resource(), permit.user(), stamp()?);
    let old = call.name().map(|_| store.transact(true, |it| existing(it, call))).transpose()?;
    let mut new = sent;
    if let (Verb::Patch, Some(old)) = (call.verb(), &old) {
        // No list of these kinds merges by key, so both of kubectl's merge patches mean the same.
        let media_type = request.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        if let Some(other) = media_type.filter(|it| !it.ends_with("merge-patch+json")) {
            return Err(Status::unsupported_media_type(other, "a merge patch").into());
        }
        new = old.merged(&new);
    }
    let key = call.identify(&mut new, &mut stamp)?;
    match &old {
        Some(old) if call.subresource().is_some() => {
            api::prepare_update(resource, &key, old, &mut new, Part::Status)?;
        }
        Some(old) => api::prepare_update(resource, &key, old, &mut new, Part::Main)?,
        None => api::prepare_create(resource, &key, &mut new, &mut stamp)?,
    }
    call.authorize_write(&store.rbac, &RESOURCES, user, old.as_deref(), &new).await?;
    store.rbac.admit(user, key.cluster(), permit.request_info(), old.as_deref(), &new)?;

    let saved = store.transact(call.write_options().dry_run, |it| {
        store.lifecycle.require_cluster(it, key.cluster())?;
        if it.get(resource, &key)? != old {
            return Err(Box::new(match old {
                Some(_) => Status::conflict(resource, key.name(), "it has changed: try again"),
                None => Status::already_exists(resource, key.name()),
            }));
        }
        if resource == store.lifecycle.workspaces() {
            let cluster = NewCluster::new().owned_by(user);
            let puts =
                store.lifecycle.admit(it, &key, old.as_deref(), &mut new, cluster, &mut stamp);
            it.put_all(puts?)?;
        }
        let outcome = old.as_ref().map_or(Outcome::Store, |old| api::finish_update(old, &mut new));
        carry_out(store, it, (call, &key), new, outcome)
    })?;
    let code = if old.is_some() { StatusCode::OK } else { StatusCode::CREATED };
    Ok((code, Json(saved)).into_response())
}

/// A Workspace takes with it every object of its own cluster, and of all below that.
fn carry_out(
    store: &Store,
    it: &mut Transaction<'_>,
    (call, key): (&Call, &ObjectKey),
    mut object: JsonBuf,
    outcome: Outcome,
) -> Result<JsonBuf> {
    if outcome == Outcome::Remove && call.resource() == store.lifecycle.workspaces() {
        for cluster in store.lifecycle.clusters_below(it, &object)? {
            for resource in RESOURCES.iter() {
                let objects = it.select(resource, Some(&cluster), None)?;
                objects.iter().try_for_each(|object| it.put(resource, &object.key, None))?;
            }
        }
    }
    if outcome != Outcome::Unchanged {
        it.put(call.resource(), key, (outcome == Outcome::Store).then_some(&mut object))?;
    }
    Ok(object)
}
