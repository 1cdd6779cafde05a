//! From the path that a client typed to one decision: serve, proxy, redirect or refuse.
//!
//! A [`Resolver`] walks a path through a [`Lookup`], one Workspace at a time. It knows nothing of the
//! caller: the [`Resolution`] says what must be authorized before it is acted on or revealed.
//!
//! ```
//! use kcp_core::resolve::{Lookup, Placement, Resolver, Route, WorkspaceEntry};
//! use kcp_core::{ClusterName, RequestInfo};
//!
//! struct OneTeam;
//!
//! impl Lookup for OneTeam {
//!     fn cluster(&self, name: &ClusterName) -> Option<Placement> {
//!         matches!(name.as_str(), "root" | "2x7k9q").then_some(Placement::Local)
//!     }
//!
//!     fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
//!         let team = "2x7k9q".parse().ok()?;
//!         (parent == "root" && name == "team").then(|| WorkspaceEntry::ready(team))
//!     }
//! }
//!
//! let request = RequestInfo::parse(&http::Method::GET, "/api/v1/pods")?;
//! let resolution = Resolver::new(OneTeam).resolve(&"root:team".parse()?, &request);
//! assert!(matches!(resolution.route(), Route::Serve(cluster) if cluster.name() == "2x7k9q"));
//! # Ok::<(), kcp_core::BoxError>(())
//! ```

mod cluster;
mod entry;
mod lookup;
mod policy;
mod resolution;
mod resolver;
mod route;
mod target;
mod trace;
mod walk;

pub use crate::workspace::WorkspaceRef;
pub(crate) use cluster::Access;
pub use cluster::ClusterEntry;
pub use entry::WorkspaceEntry;
pub use lookup::{Lookup, PathIsName, Placement, Shortcut};
pub use policy::{HostPattern, TargetPolicy};
pub use resolution::{PickedDiscovery, Resolution};
pub use resolver::{Explanation, Resolver};
pub use route::{Forward, Redirect, ResolvedCluster, Route, Unroutable};
pub use target::{TargetError, TargetUrl};
pub use trace::Step;
pub use walk::MAX_LINKS;
