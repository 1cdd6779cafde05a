#![doc = include_str!("../README.md")]

pub mod manifests;
pub mod profile;
#[cfg(feature = "proptest")]
pub mod testing;

mod access;
mod admission;
mod catalog;
mod cluster;
mod endpoint;
mod faults;
mod global;
mod mount;
mod replication;
mod status;
mod validate;
mod view;

pub use kcp_core;

pub use access::GlobalReaders;
pub use admission::{AdmissionError, MountAdmission};
pub use catalog::Catalog;
pub use cluster::{ApiEndpoints, AuthInfo, Cluster, ClusterSpec, ObjectReference, ServerEndpoint};
pub use faults::ValidationError;
pub use global::GlobalNamespace;
pub use replication::{ReplicationError, ReplicationPolicy};
pub use status::ClusterStatus;
pub use view::View;
