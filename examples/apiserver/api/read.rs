//! Get, list and watch.

use std::{convert::Infallible, sync::Arc};

use axum::body::Body;
use futures_util::stream;
use http::{Response, StatusCode};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Call, Subresource, json};
use crate::errors::{self, Result};
use crate::kinds::Kind;
use crate::store::{Object, Start};

impl Call<'_> {
    pub(super) fn get(&self) -> Result<Response<Body>> {
        let object = self.api.store.read().get(self.kind, &self.key()?)?;
        Ok(self.show(StatusCode::OK, &object))
    }

    pub(super) fn list(&self) -> Result<Response<Body>> {
        let (query, state) = (self.query()?, self.api.store.read());
        let (objects, revision) = (state.list(&query), state.revision());
        drop(state);
        match self.options.resource_version {
            Some(asked) if asked > revision || (self.options.exact && asked != revision) => {
                Err(errors::expired(format!("only resource version {revision} can be listed")))
            }
            _ => Ok(list(self.kind, revision, &objects)),
        }
    }

    pub(super) fn watch(&self) -> Result<Response<Body>> {
        let (store, options) = (&self.api.store, &self.options);
        let start = match (options.initial_events, options.resource_version) {
            (Some(true), _) => Start::ExistingMarked,
            (_, Some(revision)) => Start::After(revision),
            (Some(false), None) => Start::After(store.read().revision()),
            (None, None) => Start::Existing,
        };
        let deadline = options.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let watcher = store.watch(self.query()?, start, deadline, options.bookmarks);
        let events = stream::unfold(watcher, async |mut watcher| {
            Some((Ok::<_, Infallible>(watcher.next().await?), watcher))
        });
        Ok(json(StatusCode::OK, Body::from_stream(events)))
    }

    /// An object as this request's subresource shows it.
    pub(super) fn show(&self, code: StatusCode, object: &Object) -> Response<Body> {
        match self.subresource {
            Some(Subresource::Scale) => json(code, scale_of(&object.value).to_string()),
            Some(Subresource::Status) | None => json(code, object.json.clone()),
        }
    }
}

pub(super) fn list(kind: &Kind, revision: u64, objects: &[Arc<Object>]) -> Response<Body> {
    let Kind { api_version, name, .. } = kind;
    let mut body = format!(
        r#"{{"kind":"{name}List","apiVersion":"{api_version}","metadata":{{"resourceVersion":"{revision}"}},"items":["#
    )
    .into_bytes();
    for (index, object) in objects.iter().enumerate() {
        body.extend((index > 0).then_some(b','));
        body.extend_from_slice(&object.json);
    }
    body.extend(b"]}");
    json(StatusCode::OK, body)
}

pub(super) fn scale_of(object: &Value) -> Value {
    let mut metadata = object["metadata"].as_object().cloned().unwrap_or_default();
    metadata.retain(|field, _| ["name", "namespace", "uid", "resourceVersion"].contains(&&**field));
    json!({
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": metadata,
        "spec": {"replicas": object["spec"]["replicas"]},
        "status": {"replicas": object["status"]["replicas"].as_i64().unwrap_or(0)},
    })
}
