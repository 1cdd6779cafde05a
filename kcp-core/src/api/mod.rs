//! The rules that every Kubernetes-style server has, whatever it stores and where.
//!
//! A [`Call`] is a request checked against the server's resources, with its options. The functions
//! here take an object through a write, and keep the metadata that belongs to the server:
//!
//! | Verb | Steps |
//! |---|---|
//! | `create` | [`identify`], [`prepare_create`], [`Call::authorize_write`], your admission |
//! | `update`, `patch` | [`identify`], [`prepare_update`], [`Call::authorize_write`], your admission, [`finish_update`] |
//! | `delete` | [`prepare_delete`] |
//!
//! Then [`set_revision`], and store it.
//!
//! ```
//! use kcp_core::api::{self, Call, Stamp};
//! use kcp_core::discovery::{ApiResource, Discovery};
//! use kcp_core::{ClusterName, RequestInfo, auth::Scope, json::JsonBuf};
//!
//! let discovery = Discovery::from_iter([ApiResource::new("example.com/v1", "Widget", "widgets")]);
//! let info = RequestInfo::parse(&http::Method::POST, "/apis/example.com/v1/namespaces/shop/widgets")?;
//! let call = Call::new(&discovery, &info, Scope::Cluster(&ClusterName::root()), None)?;
//!
//! let mut stamp = Stamp::new(std::time::SystemTime::now(), [7; 32]);
//! let mut widget = JsonBuf::parse(br#"{"metadata": {"name": "w", "annotations": {"kcp.io/cluster": "other"}}}"#)?;
//! let key = call.identify(&mut widget, &mut stamp)?;
//! api::prepare_create(call.resource(), &key, &mut widget, &mut stamp)?;
//! assert_eq!(key.to_string(), "root|shop/w");
//! assert_eq!(widget["metadata"]["annotations"]["kcp.io/cluster"], "root");
//! # Ok::<(), kcp_core::BoxError>(())
//! ```

mod admission;
mod call;
mod delete;
mod identify;
mod limits;
mod list;
mod options;
mod selection;
mod stamp;
mod write;

pub use call::Call;
pub use delete::DeleteOptions;
pub use identify::identify;
pub use limits::Extent;
pub use list::ListWriter;
pub use options::{FieldValidation, ListOptions, WriteOptions};
pub use selection::{Selection, StoredObject};
pub use stamp::Stamp;
pub use write::{
    Outcome, Part, finish_update, prepare_create, prepare_delete, prepare_update, set_revision,
};

/// What a request comes to. `?` boxes a [`Status`](crate::Status).
pub type Result<T, E = Box<crate::Status>> = std::result::Result<T, E>;
