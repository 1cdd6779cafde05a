//! Tower layers that give a Kubernetes-style API server kcp's multi-tenancy.

pub mod client;
pub mod home;
pub mod proxy;
#[cfg(feature = "tables")]
pub mod table;
#[cfg(feature = "proptest")]
pub mod testing;
