//! The tables that `kubectl get` prints, from JSON objects and lists.
//!
//! [`TableProvider`] knows the built-in kinds of Kubernetes 1.34 and kcp's own. Teach it more with a
//! closure or with a CustomResourceDefinition. [`TableLayer`] puts it in front of any JSON API.
//!
//! ```
//! use std::time::SystemTime;
//!
//! use kcp_handlers::table::{Column, Printer, Row, TableProvider};
//! use serde_json::{Value, json};
//!
//! let widgets = Printer::new(
//!     [Column::object_name(), Column::new("Size", "integer")],
//!     |widget: &Value, _now| Row::new([widget["metadata"]["name"].clone(), widget["size"].clone()]),
//! );
//! let tables = TableProvider::new().with_kind("example.com", "Widget", widgets);
//!
//! let widget = json!({
//!     "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "size": 3,
//! });
//! let table = tables.convert(&widget, SystemTime::now())?;
//! assert_eq!(table.rows[0].cells, [json!("w"), json!(3)]);
//! # Ok::<(), kcp_handlers::table::TableError>(())
//! ```

mod age;
mod builtin;
mod crd;
mod field;
mod json;
mod jsonpath;
mod layer;
mod options;
mod printer;
mod provider;
mod source;
mod wire;

pub use age::age;
pub use layer::{TableFuture, TableLayer, TableService};
pub use options::TableOptions;

pub use crate::negotiate::IncludeObject;

pub use printer::{Printer, TableConverter};
pub use provider::TableProvider;
pub use wire::{Column, Row, Table};

/// Why there is no table: a malformed column in a CRD, or input that is not objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TableError(Box<str>);

impl TableError {
    fn new(message: impl Into<Box<str>>) -> Self {
        Self(message.into())
    }
}
