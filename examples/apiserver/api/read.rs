//! Get, list and watch.

use std::{convert::Infallible, sync::Arc};

use axum::body::Body;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures_util::stream;
use http::{Response, StatusCode};
use kcp_core::api::{ListWriter, Result, Selection, StoredObject};
use kcp_core::json::{Json, JsonBuf};
use kcp_core::{ClusterName, ObjectKey, Status};
use serde_json::json;

use super::{Exchange, json};
use crate::draft::parse;
use crate::store::State;

/// About how much of a list is written ahead of its reader.
const CHUNK: usize = 64 << 10;

impl Exchange<'_> {
    pub(super) fn get(&self) -> Result<Response<Body>> {
        let state = self.api.store.state();
        self.show(StatusCode::OK, state.require(self.kind, &self.call.key()?)?)
    }

    pub(super) fn list(&self) -> Result<Response<Body>> {
        let (options, store) = (self.call.list_options(), &self.api.store);
        let cluster = self.call.selection().cluster.as_ref();
        let (revision, after) = match &options.continue_token {
            Some(token) => read_token(token, cluster)
                .ok_or_else(|| Status::bad_request("the continue token is not valid"))?,
            None => (options.resource_version.filter(|_| options.exact), None),
        };
        let state = match revision {
            Some(revision) => Arc::new(store.state_at(self.kind, cluster, revision)?),
            None => store.state(),
        };
        options.check_version(state.revision)?;
        let mut selected = self.selected(&state, after);
        let limit = options.limit.and_then(|limit| usize::try_from(limit).ok());
        let page = Vec::from_iter(selected.by_ref().take(limit.unwrap_or(usize::MAX)).cloned());
        let token = selected.next().and(page.last()).map(|last| {
            let token =
                json!([state.revision, last.key.cluster(), last.key.namespace(), last.key.name()]);
            URL_SAFE_NO_PAD.encode(token.to_string())
        });
        Ok(stream_list(ListWriter::new(self.kind, state.revision, token.as_deref()), page))
    }

    pub(super) fn selected<'a>(
        &'a self,
        state: &'a State,
        after: Option<ObjectKey>,
    ) -> impl Iterator<Item = &'a Arc<StoredObject>> {
        let selection = self.call.selection();
        state.within(self.kind, place(selection), after).filter(|object| selection.matches(object))
    }

    pub(super) fn watch(&self) -> Response<Body> {
        let (state, kind, selection) =
            (self.api.store.state(), self.kind, self.call.selection().clone());
        let (revision, mut after) = (state.revision, None);
        let existing = std::iter::from_fn(move || {
            let next = state.within(kind, place(&selection), after.take()).next()?;
            after = Some(next.key.clone());
            Some(Ok(StoredObject::clone(next)))
        });
        let mut watch = self.api.store.history().watch(&self.call, revision, existing);
        if let Some(timeout) = self.call.list_options().timeout {
            watch = watch.until(tokio::time::sleep(timeout));
        }
        json(StatusCode::OK, Body::new(watch))
    }

    /// An object as this request's subresource shows it.
    pub(super) fn show(&self, code: StatusCode, object: &StoredObject) -> Result<Response<Body>> {
        Ok(match self.call.subresource() {
            Some("scale") => json(code, scale_of(&parse(object)?).to_string()),
            _ => json(code, object.json.clone()),
        })
    }
}

fn place(selection: &Selection) -> (Option<&ClusterName>, Option<&str>) {
    (selection.cluster.as_ref(), selection.namespace.as_deref())
}

/// A token says only where to go on. It must be of this request's cluster.
fn read_token(
    token: &str,
    cluster: Option<&ClusterName>,
) -> Option<(Option<u64>, Option<ObjectKey>)> {
    let (revision, own, namespace, name): (u64, ClusterName, Option<String>, String) =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let fits = cluster.is_none_or(|cluster| *cluster == own);
    fits.then(|| (Some(revision), Some(ObjectKey::new(own, namespace.as_deref(), &name))))
}

/// A client that reads nothing holds the objects, which it shares with the store, and one chunk.
pub(super) fn stream_list(list: ListWriter, objects: Vec<Arc<StoredObject>>) -> Response<Body> {
    let (mut list, mut objects) = (Some(list), objects.into_iter());
    let chunks = std::iter::from_fn(move || {
        let mut size = 0;
        while size < CHUNK {
            let Some(object) = objects.next() else { return list.take().map(ListWriter::finish) };
            list.as_mut()?.push(&object.json);
            size += object.json.len();
        }
        list.as_mut().map(ListWriter::take)
    });
    json(StatusCode::OK, Body::from_stream(stream::iter(chunks.map(Ok::<_, Infallible>))))
}

pub(super) fn scale_of(object: &Json) -> JsonBuf {
    let named = ["name", "namespace", "uid", "resourceVersion"];
    let metadata = object["metadata"].fields().filter(|(field, _)| named.contains(field));
    json!({
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": JsonBuf::from_iter(metadata),
        "spec": {"replicas": object["spec"]["replicas"]},
        "status": {"replicas": object["status"]["replicas"].as_i64().unwrap_or(0)},
    })
    .into()
}
