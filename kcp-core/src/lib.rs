#![doc = include_str!("../README.md")]

pub mod api;
pub mod auth;
pub mod change;
pub mod discovery;
pub mod home;
#[cfg(feature = "index")]
pub mod index;
pub mod json;
pub mod lifecycle;
pub mod rbac;
pub mod resolve;
#[cfg(feature = "proptest")]
pub mod testing;
pub mod wire;
pub mod workspace;

mod accept;
mod event;
#[cfg(any(feature = "index", feature = "rbac"))]
mod hash;
mod identity;
mod meta;
mod name;
mod relist;
mod request;
mod selector;
mod status;
mod text;

pub use accept::{Accept, MediaRange};
pub use event::WatchEvent;
pub use identity::{Identity, IdentityError};
pub use meta::{Condition, ConditionStatus, ObjectKey, ObjectMeta, Time, TimeError};
pub use name::{
    ClusterName, NameError, RequestedCluster, WorkspacePath, check_dns_label, check_dns_subdomain,
    check_label_key, check_label_value,
};
pub use relist::Relist;
pub use request::{RequestError, RequestInfo, Verb};
pub use selector::{FieldSelector, LabelSelector, SelectorError};
pub use status::{Status, StatusCause, StatusDetails};
pub use text::Quoted;

/// Any error, as the host's traits return it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
