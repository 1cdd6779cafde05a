//! What a request asks of a Kubernetes API.

mod escape;
mod info;
mod layout;
mod query;

pub(crate) use escape::decode_query;
pub use info::RequestInfo;

use crate::text::{Quoted, open_enum};

open_enum! {
    /// What a request does, as RBAC names it.
    ///
    /// A non-resource request has its method in lower case, such as `post`. A resource request with
    /// a method that Kubernetes does not know has the empty verb.
    Verb {
        /// Read one object.
        Get = "get",
        /// Read a collection.
        List = "list",
        /// Stream changes.
        Watch = "watch",
        /// `POST`.
        Create = "create",
        /// `PUT`.
        Update = "update",
        /// `PATCH`.
        Patch = "patch",
        /// Delete one object.
        Delete = "delete",
        /// Delete a collection.
        DeleteCollection = "deletecollection",
        /// Any method on a legacy `/proxy/` path.
        Proxy = "proxy",
    }
}

/// A request path that has no meaning in a Kubernetes API.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RequestError(Box<str>);

impl RequestError {
    #[cold]
    fn new(path: &str, fault: &str) -> Self {
        Self(format!("invalid request path {}: {fault}", Quoted(path)).into())
    }
}
