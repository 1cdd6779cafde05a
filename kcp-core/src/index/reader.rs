use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::{fmt, iter};

use smol_str::SmolStr;

use super::key::{ChildKey, ChildRef};
use super::kind::{Indexed, Kind};
use super::rows::{Child, Cluster, Site};
use super::table::Table;
use crate::change::Announcer;
use crate::resolve::{
    ClusterEntry, Lookup, Placement, Shortcut, TargetUrl, WorkspaceEntry, WorkspaceRef,
};
use crate::{ClusterName, WorkspacePath};

/// Reads what an [`IndexWriter`](super::IndexWriter) holds. A clone is cheap and sees the same.
///
/// No resolution waits for the writer. If the writer is dropped, its last state stays.
#[derive(Clone)]
pub struct Index(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) shards: Arc<Table<SmolStr, TargetUrl>>,
    pub(super) clusters: Arc<Table<ClusterName, Cluster>>,
    pub(super) workspaces: Arc<Table<ChildKey, Child>>,
    /// The keys of `workspaces`, if the host has asked for them.
    pub(super) sorted: OnceLock<RwLock<BTreeSet<ChildKey>>>,
    /// Whether root is open, served here and has no owner. Nearly every path starts there, and is
    /// spared a lookup.
    pub(super) is_root_plain: AtomicBool,
    pub(super) is_synced: AtomicBool,
    pub(super) is_complete: AtomicBool,
    pub(super) announcer: Announcer,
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

    /// Whether it is synced, and every [source](super::IndexWriter::add_source) has been listed.
    /// Until then a workspace that is missing may only not have arrived.
    pub fn is_complete(&self) -> bool {
        self.0.is_complete.load(Ordering::Acquire)
    }

    /// The Workspace whose own cluster this is: the one that its `spec.owner` names, provided that
    /// this Workspace names it in turn. Root has none.
    pub fn parent(&self, cluster: &ClusterName) -> Option<WorkspaceRef> {
        let owner = self.0.clusters.read(|clusters| clusters.get(cluster)?.owner.clone())?;
        let entry = self.workspace(owner.parent(), owner.name())?;
        (entry.own_cluster() == Some(cluster)).then_some(owner)
    }

    /// The path of an existing cluster, through its [parents](Self::parent) and no link. It starts
    /// with the name of the first cluster that has no parent, which is `root` in a whole tree.
    pub fn path(&self, cluster: &ClusterName) -> Option<WorkspacePath> {
        self.0.clusters.read(|clusters| clusters.contains_key(cluster)).then_some(())?;
        let above = iter::successors(self.parent(cluster), |below| self.parent(below.parent()));
        // Owners that form a circle end here, with a path that is too long.
        let above = Vec::from_iter(above.take(WorkspacePath::MAX_LEN));
        let start = above.last().map_or(cluster, WorkspaceRef::parent).clone();
        above
            .iter()
            .rev()
            .try_fold(start.into(), |path: WorkspacePath, next| path.join(next.name()).ok())
    }

    /// The Workspaces in a cluster, mounts included, by name.
    ///
    /// It reads the whole index, unless the writer was made [`with_children`](super::IndexWriter::with_children).
    pub fn children(&self, cluster: &ClusterName) -> Vec<WorkspaceRef> {
        let is_child = |key: &&ChildKey| key.0 == *cluster;
        let named = |key: &ChildKey| WorkspaceRef::new(key.0.clone(), &key.1);
        match self.0.sorted.get() {
            Some(sorted) => {
                let sorted = sorted.read().unwrap_or_else(PoisonError::into_inner);
                let following = sorted.range(ChildKey(cluster.clone(), SmolStr::default())..);
                following.take_while(is_child).map(named).collect()
            }
            None => self.0.workspaces.read(|all| {
                BTreeSet::from_iter(all.keys().filter(is_child)).into_iter().map(named).collect()
            }),
        }
    }

    #[inline]
    fn placement(&self, site: &Site) -> Option<Placement> {
        site.shard.as_ref().map_or(Some(Placement::Local), |shard| self.on_shard(site, shard))
    }

    fn on_shard(&self, site: &Site, shard: &SmolStr) -> Option<Placement> {
        let url = self.0.shards.read(|shards| shards.get(shard).cloned());
        // With no such Shard, the name that kcp has written on root can only be this server's own.
        let is_own = |root: &Cluster| root.site.may_be_own && root.site.shard == site.shard;
        let is_own =
            || self.0.clusters.read(|all| all.get(&ClusterName::root()).is_some_and(is_own));
        url.map(Placement::Shard)
            .or_else(|| (site.may_be_own && is_own()).then_some(Placement::Local))
    }
}

impl Lookup for Index {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        self.cluster_entry(name).map(|entry| entry.placement)
    }

    fn cluster_entry(&self, name: &ClusterName) -> Option<ClusterEntry> {
        if name == "root" && self.0.is_root_plain.load(Ordering::Acquire) {
            return Some(ClusterEntry::new(Placement::Local));
        }
        let mut tried = None;
        // The cluster may have left its shard just before that was deleted, so a miss is read again.
        loop {
            let found = self.0.clusters.read(|clusters| {
                let Cluster { owner, site } = clusters.get(name)?;
                Some(match self.placement(site) {
                    Some(placement) => {
                        Ok(ClusterEntry { placement, access: site.access, owner: owner.clone() })
                    }
                    None => Err(Arc::clone(site)),
                })
            });
            match found? {
                Ok(entry) => return Some(entry),
                Err(site) if tried.as_ref() == Some(&site) => return None,
                Err(site) => tried = Some(site),
            }
        }
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.0.workspaces.read(|all| Some(all.get(&ChildRef(parent, name))?.entry.clone()))
    }

    fn shortcut<'s>(&self, start: &ClusterName, segments: &'s str) -> Option<Shortcut<'s>> {
        self.0.workspaces.read(|workspaces| {
            let (mut cluster, mut placement, mut rest) = (start, None, segments);
            while !rest.is_empty() {
                let end = rest.bytes().position(|byte| byte == b':').unwrap_or(rest.len());
                let entered = workspaces.get(&ChildRef(cluster, rest.get(..end)?)).and_then(|it| {
                    Some((it.entry.as_plain()?, self.placement(it.listing.site.as_ref()?)?))
                });
                let Some(entered) = entered else { break };
                (cluster, placement) = (entered.0, Some(entered.1));
                rest = rest.get(end + 1..).unwrap_or_default();
            }
            placement.map(|placement| Shortcut::new(cluster.clone(), placement, rest))
        })
    }

    #[inline]
    fn is_synced(&self) -> bool {
        self.0.is_synced.load(Ordering::Acquire)
    }

    fn announcer(&self) -> Option<&Announcer> {
        Some(&self.0.announcer)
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
