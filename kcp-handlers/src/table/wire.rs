//! The `meta.k8s.io` Table as it is on the wire.

use kcp_core::Condition;
use kcp_core::wire::{UnknownFields, null_as_default};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// What `kubectl get` asks a server for, and prints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Table {
    /// `Table`.
    pub kind: String,
    /// `meta.k8s.io/v1`, or `meta.k8s.io/v1beta1` for a client that asks the layer for it.
    pub api_version: String,
    /// The source's `resourceVersion`, and a list's `continue` and `remainingItemCount`.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: UnknownFields,
    /// The columns. In a watch only the first event has them.
    #[serde(deserialize_with = "null_as_default", serialize_with = "empty_as_null")]
    pub column_definitions: Vec<Column>,
    /// One row an object.
    #[serde(deserialize_with = "null_as_default")]
    pub rows: Vec<Row>,
}

fn empty_as_null<S: Serializer>(columns: &[Column], serializer: S) -> Result<S::Ok, S::Error> {
    (!columns.is_empty()).then_some(columns).serialize(serializer)
}

/// One column of a [`Table`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Column {
    /// The heading, which kubectl prints in capitals.
    pub name: String,
    /// `string`, `integer`, `number`, `boolean` or `date`.
    #[serde(rename = "type")]
    pub type_: String,
    /// A hint about the cells. `name` marks the column that holds the object's name.
    pub format: String,
    /// What the column shows, for people.
    pub description: String,
    /// Above 0, kubectl prints the column only with `-o wide`.
    pub priority: i32,
}

impl Column {
    /// A column that is always printed.
    pub fn new(name: impl Into<String>, type_: impl Into<String>) -> Self {
        Self { name: name.into(), type_: type_.into(), ..Self::default() }
    }

    /// The `Name` column, with which nearly every table begins.
    pub fn object_name() -> Self {
        Self::new("Name", "string").with_format("name").with_description("The object's name.")
    }

    /// Sets the format.
    #[must_use]
    pub fn with_format(self, format: impl Into<String>) -> Self {
        Self { format: format.into(), ..self }
    }

    /// Sets the description.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    /// Sets the priority.
    #[must_use]
    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }
}

/// One object's row in a [`Table`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Row {
    /// One cell a column: a string, a number, a boolean or null.
    #[serde(deserialize_with = "null_as_default")]
    pub cells: Vec<Value>,
    /// Kubernetes defines only `Completed`, for an object that has run to its end.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// As much of the object as [`IncludeObject`](super::IncludeObject) asks for. A converter need
    /// not set it.
    pub object: Option<Value>,
}

impl Row {
    /// A row of these cells.
    pub fn new(cells: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { cells: cells.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}
