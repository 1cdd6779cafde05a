use std::sync::atomic::{AtomicU8, Ordering};
use std::{fmt, sync::Arc};

use papaya::Equivalent;
use smol_str::SmolStr;

use super::kind::{Indexed, Kind};
use super::table::Table;
use crate::ClusterName;
use crate::resolve::{Lookup, Placement, TargetUrl, WorkspaceEntry};

/// Reads what an [`IndexWriter`](super::IndexWriter) holds. A clone is cheap and sees the same.
///
/// No read waits for the writer. If the writer is dropped, its last state stays.
#[derive(Clone)]
pub struct Index(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) shards: Arc<Table<SmolStr, TargetUrl>>,
    pub(super) clusters: Arc<Table<ClusterName, Option<SmolStr>>>,
    pub(super) workspaces: Arc<Table<(ClusterName, SmolStr), WorkspaceEntry>>,
    /// A bit for each kind that has been read in full.
    pub(super) synced: AtomicU8,
}

#[derive(Hash)]
pub(super) struct Child<'a>(pub(super) &'a ClusterName, pub(super) &'a str);

impl Equivalent<(ClusterName, SmolStr)> for Child<'_> {
    #[inline]
    fn equivalent(&self, (parent, name): &(ClusterName, SmolStr)) -> bool {
        self.0 == parent && self.1 == name
    }
}

impl Index {
    /// How many objects of one kind it holds. Those that it ignores are not counted.
    pub fn count<T: Indexed>(&self) -> usize {
        match T::KIND {
            Kind::Shard => self.0.shards.len(),
            Kind::LogicalCluster => self.0.clusters.len(),
            Kind::Workspace => self.0.workspaces.len(),
        }
    }
}

impl Lookup for Index {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        match self.0.clusters.get(name)? {
            None => Some(Placement::Local),
            Some(shard) => self.0.shards.get(&shard).map(Placement::Shard),
        }
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.0.workspaces.get(&Child(parent, name))
    }

    #[inline]
    fn is_synced(&self) -> bool {
        self.0.synced.load(Ordering::Acquire) == Kind::ALL
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index")
            .field("shards", &self.0.shards.len())
            .field("clusters", &self.0.clusters.len())
            .field("workspaces", &self.0.workspaces.len())
            .field("synced", &self.is_synced())
            .finish()
    }
}
