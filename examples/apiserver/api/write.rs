//! Create, replace, patch and delete.

use std::{collections::VecDeque, time::SystemTime};

use axum::body::Body;
use http::{HeaderValue, Response, StatusCode, header};
use kcp_core::api::{DeleteOptions, FieldValidation, ListWriter, Part, Result, StoredObject};
use kcp_core::json::{Json, JsonBuf, Outlined};
use kcp_core::lifecycle::NewCluster;
use kcp_core::rbac::REQUIRED_GROUPS_ANNOTATION;
use kcp_core::{ObjectKey, Quoted, Status, Time, Verb, workspace::Workspace};
use kcp_formats::{Patch, Writer, manager_name, record_update};
use kcp_registry::MountAdmission;

use super::Exchange;
use super::read::{scale_of, stream_list};
use crate::draft::{Draft, Old, parse, stamp};
use crate::kinds::{DISCOVERY, Kind};
use crate::store::{Author, Transaction, cost};
use crate::users::{ADMIN, is_admin};

impl Exchange<'_> {
    /// Makes its draft outside the store, and starts again if another write got in between.
    pub(super) async fn write(&self) -> Result<Response<Body>> {
        loop {
            let state = self.api.store.state();
            let key = self.call.name().map(|_| self.call.key()).transpose()?;
            let old = key.and_then(|key| state.find(self.kind, &key));
            let size = old.map_or(0, |old| old.json.len());
            let mut draft =
                self.payload.crunch(size, || self.draft(old.map(Old::read).transpose()?))?;
            let author = self.admit(&mut draft).await?;

            let (store, is_dry_run) = (&self.api.store, self.call.write_options().dry_run);
            let (saved, draft) = store
                .transact_on(size.max(draft.value.size()), is_dry_run, move |it| {
                    Ok((it.save(&mut draft, &author)?, draft))
                })
                .await?;
            match saved {
                Some(saved) => return self.written(&draft, &saved),
                None if *self.call.verb() == Verb::Create => {
                    return Err(Status::already_exists(self.kind, draft.key.name()).into());
                }
                None => {}
            }
        }
    }

    fn draft(&self, old: Option<Old>) -> Result<Draft> {
        let (call, payload, mut stamp) = (&self.call, &self.payload, stamp()?);
        let (options, time) = (call.write_options(), Time::from(SystemTime::now()).to_string());
        let writer = Writer {
            manager: manager_name(options.field_manager.as_deref(), &payload.user_agent)?,
            subresource: call.subresource(),
            has_status: self.kind.has_status() && !self.kind.has_open_status,
            time: &time,
        };
        let patch = (*call.verb() == Verb::Patch)
            .then(|| Patch::parse(&payload.media_type, &payload.bytes, options.force));
        let patch = patch.transpose()?;
        let is_apply = patch.as_ref().is_some_and(Patch::is_apply);
        let edit = |current: &Json| match &patch {
            Some(patch) => patch.apply(current, &writer),
            None => payload.object(),
        };
        let mut sent = match (&old, call.subresource()) {
            (Some(old), Some("scale")) => scaled(&old.value, &edit(&scale_of(&old.value))?)?,
            (Some(old), _) => edit(&old.value)?,
            (None, None) if is_apply || *call.verb() == Verb::Create => edit(Json::NULL)?,
            (None, _) => {
                return Err(Status::not_found(self.kind, call.name().unwrap_or_default()).into());
            }
        };
        drop(patch);
        let key = call.identify(&mut sent, &mut stamp)?;
        let part = if call.subresource() == Some("status") { Part::Status } else { Part::Main };
        let mut draft = Draft::new(self.kind, key, sent, old, part, &mut stamp)?;
        if options.field_validation == FieldValidation::Strict && !draft.unknown_fields.is_empty() {
            let unknown = Vec::from_iter(unknown_fields(&draft)).join(", ");
            return Err(
                Status::bad_request(format_args!("strict decoding error: {unknown}")).into()
            );
        }
        if !is_apply || call.subresource() == Some("scale") {
            record_update(draft.old.as_ref().map(|old| &*old.value), &mut draft.value, &writer);
        }
        Ok(draft)
    }

    /// The checks that depend on who is writing.
    async fn admit(&self, draft: &mut Draft) -> Result<Author> {
        let (api, user, cluster) = (self.api, self.permit.user(), self.call.cluster()?);
        let (old, new) = (draft.old_value(), &*draft.value);
        self.call.authorize_write(&api.access, &DISCOVERY, user, old, new).await?;
        self.payload.crunch(0, || {
            api.store.rbac.admit(user, cluster, self.permit.request_info(), old, new)
        })?;
        api.store.admit_export_or_binding(draft, user).await?;

        let account = match user.impersonator().unwrap_or(user) {
            caller if is_admin(caller) => None,
            caller if caller.is_confined() => Some(api.store.state().account(cluster)),
            caller => Some(caller.name().into()),
        };
        let mut new = NewCluster::new().owned_by(user);
        if self.kind.kind() == "Workspace" {
            new = self.admit_workspace(draft, new).await?;
        }
        Ok(Author { cluster: new, account })
    }

    async fn admit_workspace(&self, draft: &Draft, mut cluster: NewCluster) -> Result<NewCluster> {
        let (user, parent) = (self.permit.user(), draft.key.cluster());
        let read =
            |value| Workspace::read_outline(value).map_err(|it| Box::new(Status::internal(it)));
        let (old, new) = (draft.old_value().map(read).transpose()?, read(&draft.value)?);
        let admission = MountAdmission::new(self.api.access.clone());
        admission.check(user, parent, old.as_ref(), &new).await.map_err(Status::from)?;

        let forbidden = |why| Err(Status::forbidden(self.kind, draft.key.name(), why).into());
        if (parent.as_str(), draft.key.name()) == ("root", "users") && !is_admin(user) {
            return forbidden("the homes are below it");
        }
        if user.name() == ADMIN && user.impersonator().is_some_and(|caller| !is_admin(caller)) {
            return forbidden("it would pass for one of the admin's own");
        }
        if let Some(groups) = new.metadata.annotations.get(REQUIRED_GROUPS_ANNOTATION) {
            let (state, key) =
                (self.api.store.state(), ObjectKey::new(parent.clone(), None, "cluster"));
            let source = match old.filter(|old| old.spec.cluster.is_some()) {
                Some(_) => draft.old_value().into(),
                None => parse(state.require(Kind::named("LogicalCluster")?, &key)?)?,
            };
            let standing = source["metadata"]["annotations"][REQUIRED_GROUPS_ANNOTATION].as_str();
            let is_free =
                source["kind"] == "LogicalCluster" && (standing.is_none() || is_admin(user));
            if standing != Some(groups) && !is_free {
                return forbidden(
                    "its required groups are set once, and are its parent's if that has any",
                );
            }
            cluster = cluster.with_required_groups(groups);
        }
        Ok(cluster)
    }

    fn written(&self, draft: &Draft, saved: &StoredObject) -> Result<Response<Body>> {
        let mut response = self
            .show(if draft.old.is_some() { StatusCode::OK } else { StatusCode::CREATED }, saved)?;
        if self.call.write_options().field_validation == FieldValidation::Warn {
            // Rust and HTTP escape quotes and backslashes alike, and the text has no other escapes left.
            let headers =
                unknown_fields(draft).map(|text| HeaderValue::try_from(format!("299 - {text:?}")));
            response.headers_mut().extend(headers.flatten().map(|value| (header::WARNING, value)));
        }
        Ok(response)
    }

    pub(super) async fn delete(&self) -> Result<Response<Body>> {
        let read = || self.payload.crunch(0, || self.payload.object());
        let body = if self.payload.bytes.is_empty() { JsonBuf::default() } else { read()? };
        let (options, kind, store) =
            (DeleteOptions::new(&self.call, &body)?, self.kind, &self.api.store);
        if *self.call.verb() == Verb::Delete {
            let key = self.call.key()?;
            let size = store.state().find(kind, &key).map_or(0, |it| it.json.len());
            let last = store
                .transact_on(size, options.dry_run, move |it| it.delete(kind, &key, &options))
                .await?;
            return self.show(StatusCode::OK, &last);
        }
        // A share at a time, as in Kubernetes, so that other tenants' writes get in between.
        let (state, mut deleted) = (store.state(), Vec::new());
        let mut left = tokio::task::block_in_place(|| {
            VecDeque::from_iter(self.selected(&state, None).cloned())
        });
        let (size, is_dry_run) = (left.iter().map(|it| cost(it)).sum(), options.dry_run);
        while !left.is_empty() {
            let (options, selection) = (options.clone(), self.call.selection().clone());
            let plan = move |it: &mut Transaction<'_>| {
                while let Some(object) = left.pop_front_if(|object| it.spend(cost(object))) {
                    if it.state.find(kind, &object.key).is_some_and(|now| selection.matches(now)) {
                        deleted.push(it.delete(kind, &object.key, &options)?);
                    }
                }
                Ok((left, deleted))
            };
            (left, deleted) = store.transact_on(size, is_dry_run, plan).await?;
        }
        Ok(stream_list(ListWriter::new(kind, store.state().revision, None), deleted))
    }
}

fn unknown_fields(draft: &Draft) -> impl Iterator<Item = String> {
    draft.unknown_fields.iter().map(|field| format!("unknown field {}", Quoted(field)))
}

/// `object` with the replicas of `scale`, as an edit of the version that `scale` names.
fn scaled(object: &Json, scale: &Json) -> Result<JsonBuf> {
    if scale["kind"] != "Scale" {
        let kind = Quoted(scale["kind"].text());
        return Err(Status::bad_request(format_args!("the object is a {kind}, not a Scale")).into());
    }
    let mut object = object.to_owned();
    object.set(&["metadata", "resourceVersion"], &scale["metadata"]["resourceVersion"]);
    // Go leaves out a zero.
    object
        .set(&["spec", "replicas"], scale["spec"].get("replicas").map_or(0.into(), Json::to_owned));
    Ok(object)
}
