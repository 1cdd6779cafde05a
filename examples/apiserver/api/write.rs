//! Create, replace, patch and delete.

use std::sync::Arc;

use axum::body::Body;
use http::{HeaderValue, Response, StatusCode, header};
use kcp_core::workspace::Workspace;
use kcp_core::{Quoted, Status, Verb};
use kcp_registry::MountAdmission;
use serde::Deserialize;
use serde_json::Value;

use super::patch::Patch;
use super::read::{list, scale_of};
use super::request::{Payload, UnknownFields};
use super::{Call, Subresource};
use crate::draft::{Draft, text};
use crate::errors::{self, Result, bad_request};
use crate::kinds::{NAMESPACE, WORKSPACE};
use crate::store::{Mode, Object, Part};

impl Call<'_> {
    pub(super) fn draft(&self, sent: Value) -> Result<Draft> {
        let draft = Draft::new(self.kind, self.namespace(), sent)?;
        if let Some(name) = self.info.name().filter(|&name| name != draft.name()) {
            let (sent, name) = (Quoted(draft.name()), Quoted(name));
            return Err(bad_request(format_args!(
                "the name of the object ({sent}) does not match the name on the URL ({name})"
            )));
        }
        let unknown = unknown_fields(&draft);
        if self.options.unknown_fields == UnknownFields::Strict && !unknown.is_empty() {
            return Err(bad_request(format_args!("strict decoding error: {}", unknown.join(", "))));
        }
        Ok(draft)
    }

    pub(super) async fn create(&self, draft: Draft) -> Result<Response<Body>> {
        self.admit(None, &draft).await?;
        let warnings = unknown_fields(&draft);
        let created = self.api.store.write().create(self.cluster()?, draft, self.options.mode)?;
        Ok(self.written(StatusCode::CREATED, &created, &warnings))
    }

    pub(super) async fn replace(&self, payload: &Payload) -> Result<Response<Body>> {
        let sent = payload.object()?;
        self.modify(|_| Ok(sent.clone())).await
    }

    pub(super) async fn patch(&self, payload: &Payload) -> Result<Response<Body>> {
        let (patch, key) = (Patch::new(payload)?, self.key()?);
        let is_new =
            self.subresource.is_none() && self.api.store.read().find(self.kind, &key).is_none();
        if is_new && matches!(patch, Patch::Apply(_)) {
            match self.create(self.draft(patch.apply(Value::Null)?)?).await {
                // Another request has just made it.
                Err(status) if status.code == StatusCode::CONFLICT => {}
                created => return created,
            }
        }
        self.modify(|current| patch.apply(current)).await
    }

    /// Edits a copy outside the store's lock, and starts again if another write got in between.
    async fn modify(&self, edit: impl Fn(Value) -> Result<Value>) -> Result<Response<Body>> {
        let key = self.key()?;
        let is_status = self.subresource == Some(Subresource::Status);
        let part = if is_status { Part::Status } else { Part::Main };
        loop {
            let old = self.api.store.read().get(self.kind, &key)?;
            let draft = self.draft(match self.subresource {
                Some(Subresource::Scale) => scaled(&old.value, &edit(scale_of(&old.value))?)?,
                Some(Subresource::Status) | None => edit(old.value.clone())?,
            })?;
            self.admit(Some(&old), &draft).await?;
            let warnings = unknown_fields(&draft);
            let mut state = self.api.store.write();
            if state.find(self.kind, &key).is_some_and(|now| Arc::ptr_eq(now, &old)) {
                let updated = state.update(key.cluster(), draft, part, self.options.mode)?;
                return Ok(self.written(StatusCode::OK, &updated, &warnings));
            }
        }
    }

    pub(super) fn delete(&self, payload: &Payload) -> Result<Response<Body>> {
        let options = if payload.bytes.is_empty() { Value::Null } else { payload.object()? };
        // kubectl asks for a dry run of a deletion in the body, not in the query.
        let mode = match &options["dryRun"] {
            Value::Null => self.options.mode,
            Value::Array(words) if words.is_empty() => self.options.mode,
            Value::Array(words) if words.iter().all(|word| word == "All") => Mode::DryRun,
            _ => return Err(bad_request(r#"dryRun must be ["All"]"#)),
        };
        let preconditions = &options["preconditions"];
        if *self.info.verb() == Verb::Delete {
            let last =
                self.api.store.write().delete(self.kind, &self.key()?, preconditions, mode)?;
            return Ok(self.show(StatusCode::OK, &last));
        }
        // As in Kubernetes. A deletion must also never reach across the wildcard.
        if *self.kind == NAMESPACE || self.context.is_wildcard() {
            return Err(errors::not_allowed());
        }
        let (query, mut state) = (self.query()?, self.api.store.write());
        let objects = state.list(&query).into_iter();
        let deleted =
            objects.map(|object| state.delete(self.kind, &object.key, preconditions, mode));
        let deleted = deleted.collect::<Result<Vec<_>>>()?;
        Ok(list(self.kind, state.revision(), &deleted))
    }

    /// The checks that depend on who is writing.
    async fn admit(&self, old: Option<&Object>, draft: &Draft) -> Result<()> {
        if *self.kind != WORKSPACE {
            return Ok(());
        }
        let read = |value| Workspace::deserialize(value).map_err(errors::internal);
        let (old, new) = (old.map(|old| read(&old.value)).transpose()?, read(&draft.value)?);
        let admission = MountAdmission::new(self.api.access.clone());
        let checked = admission.check(self.user()?, self.cluster()?, old.as_ref(), &new).await;
        checked.map_err(|refused| Status::from(refused).into())
    }

    fn written(&self, code: StatusCode, object: &Object, warnings: &[String]) -> Response<Body> {
        let mut response = self.show(code, object);
        if self.options.unknown_fields == UnknownFields::Warn {
            // Rust and HTTP escape quotes and backslashes alike, and the text has no other escapes left.
            let headers =
                warnings.iter().map(|text| HeaderValue::try_from(format!("299 - {text:?}")));
            response.headers_mut().extend(headers.flatten().map(|value| (header::WARNING, value)));
        }
        response
    }
}

fn unknown_fields(draft: &Draft) -> Vec<String> {
    draft.unknown_fields.iter().map(|field| format!("unknown field {}", Quoted(field))).collect()
}

/// `object` with the replicas of `scale`, as an edit of the version that `scale` names.
fn scaled(object: &Value, scale: &Value) -> Result<Value> {
    if scale["kind"] != "Scale" {
        let kind = Quoted(text(&scale["kind"]));
        return Err(bad_request(format_args!("the object is a {kind}, not a Scale")));
    }
    let mut object = object.clone();
    object["metadata"]["resourceVersion"] = scale["metadata"]["resourceVersion"].clone();
    // Go leaves out a zero.
    object["spec"]["replicas"] = scale["spec"].get("replicas").cloned().unwrap_or(0.into());
    Ok(object)
}
