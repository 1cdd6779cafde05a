//! What has been read so far: the index that requests are routed by, and the objects behind mounts.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::{Lookup, Placement, TargetUrl, WorkspaceEntry, WorkspaceRef};
use kcp_core::workspace::{LogicalCluster, MountObject, MountRef, Shard, Workspace};
use kcp_core::{ClusterName, WatchEvent};
use tokio::sync::Notify;

use crate::listed::Listed;
use crate::objects::{Knowledge, Mounted, Named, RefKind};

/// Where the objects come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A plain cluster, where a namespace stands for a logical cluster.
    Plain,
    /// The kcp-style shard at this URL, which serves its own clusters.
    Shard(TargetUrl),
    /// The operator's files.
    Files,
}

/// A handle on the tree. Routing never takes its lock.
#[derive(Clone)]
pub struct Tree(Arc<Shared>);

struct Shared {
    origin: Origin,
    index: Index,
    state: Mutex<State>,
    synced: AtomicBool,
    cut_off: AtomicBool,
    became_synced: Notify,
    kinds_changed: Notify,
}

struct State {
    origin: Origin,
    index: IndexWriter,
    /// With their mounts' status. Of a shard's, only those that have a `ref` are kept.
    workspaces: Listed<WorkspaceRef, Arc<Workspace>>,
    kinds: BTreeMap<RefKind, Mounted>,
}

impl Tree {
    pub fn new(origin: Origin) -> Self {
        let index = IndexWriter::new();
        Self(Arc::new(Shared {
            origin: origin.clone(),
            index: index.reader(),
            state: Mutex::new(State {
                origin,
                index,
                workspaces: Listed::default(),
                kinds: BTreeMap::new(),
            }),
            synced: AtomicBool::new(false),
            cut_off: AtomicBool::new(false),
            became_synced: Notify::new(),
            kinds_changed: Notify::new(),
        }))
    }

    pub fn origin(&self) -> &Origin {
        &self.0.origin
    }

    /// Ends once everything has been read in full, the objects behind mounts included.
    pub async fn synced(&self) {
        let notified = self.0.became_synced.notified();
        if !self.is_synced() {
            notified.await;
        }
    }

    /// Whether the watch on Workspaces is down, so that the tree may be out of date.
    pub fn is_cut_off(&self) -> bool {
        self.0.cut_off.load(Ordering::Relaxed)
    }

    pub fn set_cut_off(&self, cut_off: bool) {
        self.0.cut_off.store(cut_off, Ordering::Relaxed);
    }

    /// Ends when a Workspace has named a new kind.
    pub async fn kinds_changed(&self) {
        self.0.kinds_changed.notified().await;
    }

    pub fn apply_shard(&self, event: WatchEvent<Shard>) {
        self.change(|state| state.index.apply(event));
    }

    pub fn apply_cluster(&self, event: WatchEvent<LogicalCluster>) {
        self.change(|state| state.index.apply(event));
    }

    pub fn apply_workspace(&self, event: WatchEvent<Workspace>) {
        self.change(|state| match event {
            WatchEvent::Apply(parent, workspace) | WatchEvent::RelistApply(parent, workspace) => {
                state.insert(parent, workspace);
            }
            WatchEvent::Delete(parent, workspace) => {
                state.remove(&WorkspaceRef::new(parent, &workspace.metadata.name));
            }
            WatchEvent::RelistStart => {
                state.workspaces.start_relist();
                state.index.apply(WatchEvent::<Workspace>::RelistStart);
            }
            WatchEvent::RelistDone => {
                // The index would keep one whose mount's status changed during the relist.
                state.workspaces.unseen().iter().for_each(|gone| state.remove(gone));
                state.index.apply(WatchEvent::<Workspace>::RelistDone);
            }
            _ => {}
        });
    }

    /// Takes an event of a kind that mounts may name.
    pub fn apply_object(&self, kind: &RefKind, event: WatchEvent<Named>) {
        self.change(|state| {
            let mounted = state.kinds.entry(kind.clone()).or_default();
            let changed = match event {
                WatchEvent::Apply(cluster, named) | WatchEvent::RelistApply(cluster, named) => {
                    mounted.objects.insert(named.key(&cluster), named.object);
                    (cluster, named.name)
                }
                WatchEvent::Delete(cluster, named) => {
                    mounted.objects.remove(&named.key(&cluster));
                    (cluster, named.name)
                }
                WatchEvent::RelistStart => return mounted.objects.start_relist(),
                WatchEvent::RelistDone => {
                    for gone in mounted.objects.unseen() {
                        mounted.objects.remove(&gone);
                    }
                    mounted.knowledge = Knowledge::Listed;
                    return state.propagate_kind(kind);
                }
                _ => return,
            };
            let referrers = mounted.referrers.get(&changed).cloned().unwrap_or_default();
            referrers.iter().for_each(|referrer| state.propagate(referrer));
        });
    }

    /// Says why a kind has not been listed. Once it has, its last list stands through an outage.
    pub fn set_unreadable(&self, kind: &RefKind, why: &'static str) {
        self.change(|state| {
            let unreadable = Knowledge::Unreadable(why);
            if let Some(mounted) = state.kinds.get_mut(kind)
                && ![&Knowledge::Listed, &unreadable].contains(&&mounted.knowledge)
            {
                mounted.knowledge = unreadable;
                state.propagate_kind(kind);
            }
        });
    }

    /// Forgets the kinds that no Workspace names any more, and returns the others.
    pub fn retain_named_kinds(&self) -> BTreeSet<RefKind> {
        self.change(|state| {
            state.kinds.retain(|_, mounted| !mounted.referrers.is_empty());
            state.kinds.keys().cloned().collect()
        })
    }

    /// Whether the gateway itself answers for `cluster`, which is so if no shard does.
    pub fn serves(&self, cluster: &ClusterName) -> bool {
        self.cluster(cluster) == Some(Placement::Local)
    }

    /// The Workspace as requests are routed by it.
    pub fn get(&self, workspace: &WorkspaceRef) -> Option<Arc<Workspace>> {
        self.lock().workspaces.get(workspace).cloned()
    }

    /// The Workspaces in `parent`, by name.
    pub fn children(&self, parent: &ClusterName) -> Vec<Arc<Workspace>> {
        let state = self.lock();
        let following = state.workspaces.starting_at(WorkspaceRef::new(parent.clone(), ""));
        let children = following.take_while(|(key, _)| key.parent() == parent);
        children.map(|(_, workspace)| Arc::clone(workspace)).collect()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.lock();
        let kinds = state.kinds.len();
        let result = change(&mut state);
        if state.kinds.len() > kinds {
            self.0.kinds_changed.notify_one();
        }
        if !self.is_synced()
            && self.0.index.is_synced()
            && state.kinds.values().all(|mounted| mounted.knowledge != Knowledge::Pending)
        {
            self.0.synced.store(true, Ordering::Release);
            self.0.became_synced.notify_waiters();
        }
        result
    }
}

impl Lookup for Tree {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        Some(match (self.0.index.cluster(name)?, self.origin()) {
            (Placement::Local, Origin::Shard(url)) => Placement::Shard(url.clone()),
            (placement, _) => placement,
        })
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.0.index.workspace(parent, name)
    }

    fn is_synced(&self) -> bool {
        self.0.synced.load(Ordering::Acquire)
    }
}

impl State {
    fn insert(&mut self, parent: ClusterName, mut workspace: Workspace) {
        let key = WorkspaceRef::new(parent.clone(), &workspace.metadata.name);
        self.forget(&key);
        match reference(&workspace) {
            Some(reference) => {
                let mounted = self.kinds.entry(reference.into()).or_default();
                let named = (parent, reference.name.clone());
                mounted.referrers.entry(named).or_default().insert(key.clone());
            }
            None if matches!(self.origin, Origin::Shard(_)) => {
                return self.index.apply(WatchEvent::Apply(parent, workspace));
            }
            None => {}
        }
        workspace.metadata.unknown.remove("managedFields");
        self.workspaces.insert(key.clone(), Arc::new(workspace));
        self.propagate(&key);
    }

    fn remove(&mut self, key: &WorkspaceRef) {
        self.forget(key);
        self.index.apply(WatchEvent::Delete(key.parent().clone(), Workspace::new(key.name())));
    }

    /// Drops all but the index's entry, which a request may be about to read.
    fn forget(&mut self, key: &WorkspaceRef) {
        if let Some(workspace) = self.workspaces.remove(key)
            && let Some(reference) = reference(&workspace)
            && let Some(mounted) = self.kinds.get_mut(&reference.into())
            && let Entry::Occupied(mut referrers) =
                mounted.referrers.entry((key.parent().clone(), reference.name.clone()))
        {
            referrers.get_mut().remove(key);
            if referrers.get().is_empty() {
                referrers.remove();
            }
        }
    }

    fn propagate_kind(&mut self, kind: &RefKind) {
        let referrers = self.kinds.get(kind).map(|mounted| mounted.referrers.values().flatten());
        let referrers: Vec<_> = referrers.into_iter().flatten().cloned().collect();
        referrers.iter().for_each(|referrer| self.propagate(referrer));
    }

    /// Brings a kept Workspace in line with its mount's object, and the index in line with it.
    fn propagate(&mut self, key: &WorkspaceRef) {
        let Some(workspace) = self.workspaces.get_mut(key) else {
            return;
        };
        if let Some(reference) = reference(workspace)
            && let Some(mounted) = self.kinds.get(&reference.into())
        {
            let object = mounted.find(&self.origin, key.parent(), reference);
            let mut set = |object: Option<&MountObject>| {
                Arc::make_mut(workspace).propagate_mount(object, SystemTime::now());
            };
            match (object, &mounted.knowledge, &self.origin) {
                (Some(object), ..) => set(Some(object)),
                (None, Knowledge::Listed, Origin::Plain | Origin::Shard(_)) => set(None),
                (None, Knowledge::Pending, Origin::Plain) => {
                    set(Some(&MountObject::not_ready("its kind is still being read")));
                }
                (None, Knowledge::Unreadable(why), Origin::Plain) => {
                    set(Some(&MountObject::not_ready(*why)));
                }
                // A shard and an operator write a status that can be believed as it stands.
                (None, _, Origin::Shard(_) | Origin::Files) => {}
            }
        }
        self.index.apply(WatchEvent::Apply(key.parent().clone(), &**workspace));
    }
}

fn reference(workspace: &Workspace) -> Option<&MountRef> {
    workspace.spec.mount.as_ref()?.reference.as_ref()
}
