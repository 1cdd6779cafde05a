//! `multicluster.x-k8s.io` `ClusterProfile`, the successor of the archived Cluster API, and
//! conversion in both directions.
//!
//! ```
//! use kcp_registry::{Cluster, profile::Converter};
//!
//! let cluster = Cluster::new("team-a", "prod")
//!     .with_endpoint("", "prod.example.com")
//!     .with_endpoint("10.0.0.0/8", "10.0.0.1:6443");
//! let converted = Converter::new("fleet").to_profile(&cluster, std::time::SystemTime::now());
//!
//! assert_eq!(converted.object.status.access_providers[0].cluster.server, "https://prod.example.com");
//! assert_eq!(converted.losses[0].field(), "spec.kubernetesApiEndpoints.serverEndpoints[1]");
//! ```

mod conditions;
mod convert;
mod loss;
mod object;

pub use convert::{Converted, Converter};
pub use loss::Loss;
pub use object::{
    AccessProvider, ClusterManager, ClusterProfile, Connection, ProfileSpec, ProfileStatus,
};
