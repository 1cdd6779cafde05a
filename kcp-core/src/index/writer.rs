use std::sync::atomic::{AtomicU8, Ordering};
use std::{fmt, sync::Arc};

use super::kind::{Indexed, Kind, Object};
use super::placement::{Memo, PlacementWriter};
use super::reader::{Index, Shared};
use super::workspaces::{Child, WorkspaceWriter};
use crate::{ClusterName, WatchEvent};

/// The name of the one LogicalCluster that counts in each cluster.
const SINGLETON: &str = "cluster";

/// Feeds an [`Index`]. Put it behind a mutex if several watches feed it; readers never take that lock.
///
/// The index is synced once each of the three kinds has finished a relist or has been
/// [marked](Self::mark_synced), and then stays so. Until then every request is asked to retry.
pub struct IndexWriter {
    index: Index,
    placements: PlacementWriter,
    workspaces: WorkspaceWriter,
}

impl IndexWriter {
    /// An empty index that is not synced.
    pub fn new() -> Self {
        let (placements, workspaces) = (PlacementWriter::new(), WorkspaceWriter::new());
        let index = Index(Arc::new(Shared {
            placements: placements.reader(),
            workspaces: workspaces.reader(),
            root: Memo::default(),
            synced: AtomicU8::new(0),
        }));
        Self { index, placements, workspaces }
    }

    /// A reader, which sees each event by the time that [`apply`](Self::apply) returns.
    pub fn reader(&self) -> Index {
        self.index.clone()
    }

    /// Takes one event. A relist removes nothing until it is done.
    ///
    /// Only Shards in `root` count, and only LogicalClusters that are named `cluster`. A cluster whose
    /// shard is unknown or has a malformed URL is not found. Namespaces are not read.
    pub fn apply<T: Indexed>(&mut self, event: WatchEvent<T>) {
        match event {
            WatchEvent::Apply(cluster, object) | WatchEvent::RelistApply(cluster, object) => {
                self.insert(cluster, object.object());
            }
            WatchEvent::Delete(cluster, object) => self.remove(&cluster, object.object()),
            WatchEvent::RelistStart => match T::KIND {
                Kind::Shard => self.placements.start_shard_relist(),
                Kind::LogicalCluster => self.placements.start_cluster_relist(),
                Kind::Workspace => self.workspaces.start_relist(),
            },
            WatchEvent::RelistDone => {
                match T::KIND {
                    Kind::Shard => self.placements.finish_shard_relist(),
                    Kind::LogicalCluster => self.placements.finish_cluster_relist(),
                    Kind::Workspace => self.workspaces.finish_relist(),
                }
                self.mark_synced::<T>();
            }
        }
    }

    /// Says that no relist of one kind is to be waited for: the host does not watch that kind, or has
    /// applied all of it.
    pub fn mark_synced<T: Indexed>(&mut self) {
        self.mark(T::KIND.bit());
    }

    /// Says so of all three kinds, for a host that feeds the index from its own store.
    pub fn mark_all_synced(&mut self) {
        self.mark(Kind::ALL);
    }

    fn mark(&mut self, kinds: u8) {
        let Shared { placements, workspaces, synced, .. } = &*self.index.0;
        let before = synced.fetch_or(kinds, Ordering::Release);
        if before != Kind::ALL && before | kinds == Kind::ALL {
            // A Workspace that came before its cluster has no memo yet.
            workspaces
                .all
                .read(|all| all.iter().for_each(|(_, child)| _ = child.enter(placements)));
            self.workspaces.copy_branches();
        }
    }

    fn insert(&mut self, cluster: ClusterName, object: Object<'_>) {
        match object {
            Object::Shard(shard) if cluster == "root" => match shard.spec.base_url.parse() {
                Ok(url) => self.placements.insert_shard(&shard.metadata.name, url),
                Err(_) => self.remove(&cluster, object),
            },
            Object::LogicalCluster(object) if object.metadata.name == SINGLETON => {
                self.placements.insert_cluster(&cluster, object.shard());
            }
            Object::Workspace(workspace) => {
                let child = Child::new(workspace.into());
                child.enter(&self.index.0.placements);
                self.workspaces.insert(cluster, &workspace.metadata.name, child);
            }
            Object::Shard(_) | Object::LogicalCluster(_) => {}
        }
    }

    fn remove(&mut self, cluster: &ClusterName, object: Object<'_>) {
        match object {
            Object::Shard(shard) if cluster == "root" => {
                self.placements.remove_shard(&shard.metadata.name);
            }
            Object::LogicalCluster(object) if object.metadata.name == SINGLETON => {
                self.placements.remove_cluster(cluster);
            }
            Object::Workspace(workspace) => {
                self.workspaces.remove(cluster, &workspace.metadata.name);
            }
            Object::Shard(_) | Object::LogicalCluster(_) => {}
        }
    }
}

impl Default for IndexWriter {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for IndexWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IndexWriter").field(&self.index).finish()
    }
}
