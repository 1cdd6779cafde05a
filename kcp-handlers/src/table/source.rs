//! What a table is made from: one object, or a list.

use kcp_core::json::{Json, JsonBuf};
use kcp_core::{Quoted, wire::UnknownFields};
use serde_json::Value;

use super::{TableError, field::Field, json};

pub(super) struct Source {
    pub(super) kind: ObjectKind,
    /// What a client needs to fetch the next page, or to start a watch.
    pub(super) metadata: UnknownFields,
}

impl Source {
    /// With the objects that get a row.
    pub(super) fn of(value: &Value) -> Result<(Self, &[Value]), TableError> {
        if !value.is_object() {
            return Err(TableError::new("only a JSON object or a Kubernetes list has a table"));
        }
        let head = head(|name| json::read(value.get(name)?, &json::HEAD));
        let items = value["items"].as_array().map(Vec::as_slice);
        if !is_list(&head, items.is_some()) {
            return Ok((Self::object(&head), std::slice::from_ref(value)));
        }
        let items = items.unwrap_or_default();
        let first = items.first().and_then(|first| json::read(first, &json::HEAD));
        Ok((Self::list(&head, &first.unwrap_or_default()), items))
    }

    pub(super) fn object(head: &Json) -> Self {
        Self { kind: ObjectKind::of(head), metadata: pick(head, &["resourceVersion"]) }
    }

    /// `first` is the list's first item, or null.
    pub(super) fn list(head: &Json, first: &Json) -> Self {
        // Items of built-in lists have no kind. Others must be asked: a CRD may name its list
        // anything, and kubectl writes `List`.
        let kind = if Field(first).has("kind") && Field(first).has("apiVersion") {
            ObjectKind::of(first)
        } else {
            let ObjectKind { api_version, kind } = ObjectKind::of(head);
            ObjectKind { api_version, kind: kind.strip_suffix("List").unwrap_or(&kind).into() }
        };
        Self { kind, metadata: pick(head, &["resourceVersion", "continue", "remainingItemCount"]) }
    }
}

/// The type and the metadata of a document, from what `field` reads of each.
pub(super) fn head(field: impl Fn(&str) -> Option<JsonBuf>) -> JsonBuf {
    let names = ["apiVersion", "kind", "metadata"].into_iter();
    names.filter_map(|name| Some((name, field(name)?))).collect()
}

/// A name marks an object, even one of a kind such as `AllowList` that has `items` of its own.
pub(super) fn is_list(head: &Json, has_items: bool) -> bool {
    !Field(head).has("metadata.name") && (has_items || Field(head).str("kind").ends_with("List"))
}

fn pick(head: &Json, keys: &[&str]) -> UnknownFields {
    let field = |key: &str| Field(head).key("metadata").key(key).present();
    keys.iter().filter_map(|&key| Some((key.into(), field(key)?.0.to_value()))).collect()
}

/// Either part is empty if the source does not give it.
pub(super) struct ObjectKind {
    pub(super) api_version: String,
    pub(super) kind: String,
}

impl ObjectKind {
    fn of(object: &Json) -> Self {
        let object = Field(object);
        Self { api_version: object.str("apiVersion").into(), kind: object.str("kind").into() }
    }

    /// Refuses an object that says it is of another kind, whose cells would be nonsense.
    pub(super) fn check(&self, object: &Json) -> Result<(), TableError> {
        let (api_version, kind) = (Field(object).str("apiVersion"), Field(object).str("kind"));
        let differs = |own: &str, other: &str| !own.is_empty() && !other.is_empty() && own != other;
        if differs(&self.kind, kind) || differs(&self.api_version, api_version) {
            return Err(TableError::new(format!(
                "a table holds one kind, but {} is a {} among {}",
                Quoted(Field(object).str("metadata.name")),
                Quoted(&format!("{api_version} {kind}")),
                Quoted(&format!("{} {}", self.api_version, self.kind)),
            )));
        }
        Ok(())
    }

    /// Gives an item of a list the type that it needs to stand alone.
    pub(super) fn stamp(&self, mut object: Value) -> Value {
        if let Some(fields) = object.as_object_mut().filter(|_| !self.kind.is_empty()) {
            fields.entry("kind").or_insert_with(|| self.kind.clone().into());
            fields.entry("apiVersion").or_insert_with(|| self.api_version.clone().into());
        }
        object
    }
}
