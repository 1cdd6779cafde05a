//! A [`Lookup`](crate::resolve::Lookup) that watch events keep current, and that many threads read
//! without blocking.
//!
//! One [`IndexWriter`] takes the events of Shards, LogicalClusters and Workspaces, and hands out any
//! number of [`Index`] readers. Their answers depend only on which objects exist, never on the order
//! in which they came.
//!
//! ```
//! use kcp_core::index::IndexWriter;
//! use kcp_core::resolve::{Resolver, Route};
//! use kcp_core::workspace::{LogicalCluster, Workspace};
//! use kcp_core::{ClusterName, RequestInfo, WatchEvent};
//!
//! let mut writer = IndexWriter::new();
//! let resolver = Resolver::new(writer.reader());
//!
//! let mut team = Workspace::new("team");
//! team.spec.cluster = Some("2x7k9q".parse()?);
//! writer.apply(WatchEvent::Apply(ClusterName::root(), LogicalCluster::local()));
//! writer.apply(WatchEvent::Apply("2x7k9q".parse()?, LogicalCluster::local()));
//! writer.apply(WatchEvent::Apply(ClusterName::root(), team));
//! writer.mark_all_synced();
//!
//! let request = RequestInfo::parse(&http::Method::GET, "/api/v1/pods")?;
//! let resolution = resolver.resolve(&"root:team".parse()?, &request);
//! assert!(matches!(resolution.route(), Route::Serve(cluster) if cluster.name() == "2x7k9q"));
//! # Ok::<(), kcp_core::BoxError>(())
//! ```

mod key;
mod kind;
mod reader;
mod rows;
mod sources;
mod table;
mod writer;

pub use kind::Indexed;
pub use reader::Index;
pub use writer::IndexWriter;
