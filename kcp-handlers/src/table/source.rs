//! What a table is made from: one object, or a list.

use std::borrow::Cow;

use kcp_core::{Quoted, wire::UnknownFields};
use serde_json::Value;

use super::{TableError, field::Field};

/// Lazy, so that a large list need never be in memory as one tree.
pub(super) type Objects<'a> = Box<dyn Iterator<Item = Result<Cow<'a, Value>, TableError>> + 'a>;

pub(super) struct Source<'a> {
    pub(super) kind: ObjectKind,
    /// What a client needs to fetch the next page, or to start a watch.
    pub(super) metadata: UnknownFields,
    pub(super) objects: Objects<'a>,
}

impl<'a> Source<'a> {
    pub(super) fn of(value: &'a Value) -> Result<Self, TableError> {
        if !value.is_object() {
            return Err(TableError::new("only a JSON object or a Kubernetes list has a table"));
        }
        if !is_list(value, value["items"].is_array()) {
            return Ok(Self::object(Cow::Borrowed(value)));
        }
        Ok(Self::list(value, Field(value).items("items").map(|item| Ok(Cow::Borrowed(item.0)))))
    }

    pub(super) fn object(object: Cow<'a, Value>) -> Self {
        Self {
            kind: ObjectKind::of(&object),
            metadata: pick(&object["metadata"], &["resourceVersion"]),
            objects: Box::new(std::iter::once(Ok(object))),
        }
    }

    /// Only the type and the metadata of `list` are read.
    pub(super) fn list(
        list: &Value,
        items: impl Iterator<Item = Result<Cow<'a, Value>, TableError>> + 'a,
    ) -> Self {
        let mut items = items.peekable();
        // Items of built-in lists have no kind. Others must be asked: a CRD may name its list
        // anything, and kubectl writes `List`.
        let kind = match items.peek() {
            Some(Ok(first)) if Field(first).has("kind") && Field(first).has("apiVersion") => {
                ObjectKind::of(first)
            }
            _ => {
                let ObjectKind { api_version, kind } = ObjectKind::of(list);
                ObjectKind { api_version, kind: kind.strip_suffix("List").unwrap_or(&kind).into() }
            }
        };
        let metadata =
            pick(&list["metadata"], &["resourceVersion", "continue", "remainingItemCount"]);
        Self { kind, metadata, objects: Box::new(items) }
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
