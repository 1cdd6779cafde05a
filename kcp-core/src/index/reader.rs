use std::sync::atomic::{AtomicU8, Ordering};
use std::{fmt, sync::Arc};

use super::key::ChildRef;
use super::kind::{Indexed, Kind};
use super::placement::{Memo, Placements};
use super::workspaces::Workspaces;
use crate::ClusterName;
use crate::resolve::{Lookup, Placement, Shortcut, WorkspaceEntry};

/// Reads what an [`IndexWriter`](super::IndexWriter) holds. A clone is cheap and sees the same.
///
/// No read waits for the writer. If the writer is dropped, its last state stays.
#[derive(Clone)]
pub struct Index(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) placements: Arc<Placements>,
    pub(super) workspaces: Arc<Workspaces>,
    /// Where root is served. Nearly every path starts there.
    pub(super) root: Memo,
    /// A bit for each kind that has been read in full.
    pub(super) synced: AtomicU8,
}

impl Index {
    /// How many objects of one kind it holds. Those that it ignores are not counted.
    pub fn count<T: Indexed>(&self) -> usize {
        match T::KIND {
            Kind::Shard => self.0.placements.shard_count(),
            Kind::LogicalCluster => self.0.placements.cluster_count(),
            Kind::Workspace => self.0.workspaces.all.len(),
        }
    }
}

impl Lookup for Index {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        match name == "root" {
            true => self.0.placements.recall(name, &self.0.root),
            false => self.0.placements.get(name),
        }
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.0.workspaces.all.read(|all| Some(all.get(&ChildRef(parent, name))?.entry.clone()))
    }

    fn shortcut<'s>(&self, start: &ClusterName, segments: &'s str) -> Option<Shortcut<'s>> {
        let branches = self.0.workspaces.branches.load();
        self.0.workspaces.all.read(|all| {
            let (mut cluster, mut placement, mut rest) = (start, None, segments);
            #[allow(
                clippy::manual_pattern_char_comparison,
                reason = "faster than memchr on short text"
            )]
            for name in segments.split(|c| c == ':') {
                let (key, is_last) = (ChildRef(cluster, name), name.len() == rest.len());
                let copy = if is_last { None } else { branches.get(&key) };
                let child = copy.or_else(|| all.get(&key));
                let Some(entered) = child.and_then(|child| child.enter(&self.0.placements)) else {
                    break;
                };
                (cluster, placement) = (entered.0, Some(entered.1));
                rest = rest.get(name.len() + 1..).unwrap_or_default();
            }
            placement.map(|placement| Shortcut::new(cluster.clone(), placement, rest))
        })
    }

    #[inline]
    fn is_synced(&self) -> bool {
        self.0.synced.load(Ordering::Acquire) == Kind::ALL
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index")
            .field("shards", &self.0.placements.shard_count())
            .field("clusters", &self.0.placements.cluster_count())
            .field("workspaces", &self.0.workspaces.all.len())
            .field("synced", &self.is_synced())
            .finish()
    }
}
