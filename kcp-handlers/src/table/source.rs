//! What a table is made from: one object, or a list.

use kcp_core::{Quoted, wire::UnknownFields};
use serde_json::Value;

use super::{TableError, field::Field};

pub(super) struct Source<'a> {
    pub(super) kind: ObjectKind,
    /// What a client needs to fetch the next page, or to start a watch.
    pub(super) metadata: UnknownFields,
    pub(super) objects: &'a [Value],
}

impl<'a> Source<'a> {
    pub(super) fn of(value: &'a Value) -> Result<Self, TableError> {
        if !value.is_object() {
            return Err(TableError::new("only a JSON object or a Kubernetes list has a table"));
        }
        Ok(match is_list(value, value["items"].is_array()) {
            true => Self::list(value, value["items"].as_array().map_or(&[], Vec::as_slice)),
            false => Self::object(value),
        })
    }

    pub(super) fn object(object: &'a Value) -> Self {
        let metadata = pick(&object["metadata"], &["resourceVersion"]);
        Self { kind: ObjectKind::of(object), metadata, objects: std::slice::from_ref(object) }
    }

    /// Only the type and the metadata of `list` are read.
    pub(super) fn list(list: &Value, objects: &'a [Value]) -> Self {
        // Items of built-in lists have no kind. Others must be asked: a CRD may name its list
        // anything, and kubectl writes `List`.
        let kind = match objects.first() {
            Some(first) if Field(first).has("kind") && Field(first).has("apiVersion") => {
                ObjectKind::of(first)
            }
            _ => {
                let ObjectKind { api_version, kind } = ObjectKind::of(list);
                ObjectKind { api_version, kind: kind.strip_suffix("List").unwrap_or(&kind).into() }
            }
        };
        let metadata =
            pick(&list["metadata"], &["resourceVersion", "continue", "remainingItemCount"]);
        Self { kind, metadata, objects }
    }
}

/// A name marks an object, even one of a kind such as `AllowList` that has `items` of its own.
pub(super) fn is_list(value: &Value, has_items: bool) -> bool {
    !Field(value).has("metadata.name") && (has_items || Field(value).str("kind").ends_with("List"))
}

fn pick(metadata: &Value, keys: &[&str]) -> UnknownFields {
    let entry =
        |key: &&str| Some(((*key).to_owned(), Field(metadata).key(key).present()?.0.clone()));
    keys.iter().filter_map(entry).collect()
}

/// Either part is empty if the source does not give it.
pub(super) struct ObjectKind {
    pub(super) api_version: String,
    pub(super) kind: String,
}

impl ObjectKind {
    fn of(object: &Value) -> Self {
        let object = Field(object);
        Self { api_version: object.str("apiVersion").into(), kind: object.str("kind").into() }
    }

    /// Refuses an object that says it is of another kind, whose cells would be nonsense.
    pub(super) fn check(&self, object: &Value) -> Result<(), TableError> {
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
