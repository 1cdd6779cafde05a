//! What has been read so far from all sources, and whether it can be trusted.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::{ClusterEntry, Lookup, Placement, TargetUrl, WorkspaceEntry};
use kcp_core::{ClusterName, change::Announcer};
use kcp_kube::{WatchState, WatchStatus};
use tokio::sync::watch;

use crate::source::Source;

/// Where the objects come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A plain cluster, where a namespace stands for a logical cluster.
    Plain,
    /// The kcp-style shard at this URL, and the other shards that it lists.
    Shard(TargetUrl),
    /// The operator's files.
    Files,
}

/// The name of a Shard that is watched; `None` for the kubeconfig's own server, or the files.
pub type SourceName = Option<String>;

/// A handle on the tree. Routing never takes its lock.
#[derive(Clone)]
pub struct Tree(Arc<Shared>);

struct Shared {
    origin: Origin,
    index: Index,
    state: Mutex<State>,
    watches: Mutex<BTreeMap<SourceName, Vec<WatchStatus>>>,
    synced: watch::Sender<bool>,
}

pub struct State {
    pub index: IndexWriter,
    pub sources: BTreeMap<SourceName, Source>,
    pub has_listed_shards: bool,
}

impl Tree {
    pub fn new(origin: Origin) -> Self {
        let (index, own) = (IndexWriter::new(), Source::new(None, origin == Origin::Plain));
        Self(Arc::new(Shared {
            watches: Mutex::new(BTreeMap::from_iter(
                (origin != Origin::Files).then_some((None, Vec::new())),
            )),
            origin,
            index: index.reader(),
            state: Mutex::new(State {
                index,
                sources: [(None, own)].into(),
                has_listed_shards: false,
            }),
            synced: watch::Sender::new(false),
        }))
    }

    pub fn origin(&self) -> &Origin {
        &self.0.origin
    }

    pub fn index(&self) -> &Index {
        &self.0.index
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `change` on a source, unless that has been removed.
    pub fn change<R>(
        &self,
        name: &SourceName,
        change: impl FnOnce(&mut Source, &mut IndexWriter) -> R,
    ) -> Option<R> {
        let State { index, sources, .. } = &mut *self.lock();
        Some(change(sources.get_mut(name)?, index))
    }

    pub fn add_shard(&self, name: &str) {
        let state = &mut *self.lock();
        state.index.add_source(name);
        state
            .sources
            .entry(Some(name.into()))
            .or_insert_with(|| Source::new(Some(name.into()), false));
        self.watches().entry(Some(name.into())).or_default();
    }

    pub fn remove_shard(&self, name: &str) {
        let state = &mut *self.lock();
        state.index.remove_source(name);
        state.sources.remove(&Some(name.into()));
        self.watches().remove(&Some(name.into()));
    }

    /// Says which watches a source's state is that of.
    pub fn set_watches(&self, name: &SourceName, statuses: Vec<WatchStatus>) {
        self.watches().entry(name.clone()).and_modify(|watches| *watches = statuses);
    }

    /// Each source's name, and `live`, `listing` or `failed`.
    pub fn states(&self) -> Vec<(String, &'static str)> {
        let state = |watches: &[WatchStatus]| match Vec::from_iter(
            watches.iter().map(WatchStatus::state),
        ) {
            all if all.iter().any(|it| matches!(it, WatchState::Failed(_))) => "failed",
            all if all.is_empty() || all.contains(&WatchState::Listing) => "listing",
            _ => "live",
        };
        let named = |name: &SourceName| {
            name.as_ref().map_or("kubeconfig".into(), |it| format!("shard/{it}"))
        };
        self.watches().iter().map(|(name, watches)| (named(name), state(watches))).collect()
    }

    /// Whether a workspace that is missing may only not have arrived.
    pub fn is_in_doubt(&self) -> bool {
        self.states().iter().any(|(_, state)| *state != "live")
    }

    /// Lets requests be routed from now on.
    pub fn mark_synced(&self) {
        self.lock().index.mark_all_synced();
        self.0.synced.send_replace(true);
    }

    pub async fn synced(&self) {
        let _ = self.0.synced.subscribe().wait_for(|synced| *synced).await;
    }

    /// Whose `cluster` is: the home or the workspace in root that it is, or is below.
    pub fn tenant(&self, cluster: &ClusterName) -> Option<String> {
        let path = self.0.index.path(cluster)?;
        let depth = if path.segments().next() == Some("root") { 2 } else { 1 };
        let top = || Vec::from_iter(path.segments().take(depth)).join(":");
        Some(crate::homes::containing(&path).map_or_else(top, |home| home.to_string()))
    }

    /// Whether the gateway itself answers for `cluster`, which is so if no shard does.
    pub fn serves(&self, cluster: &ClusterName) -> bool {
        self.cluster(cluster) == Some(Placement::Local)
    }

    fn watches(&self) -> MutexGuard<'_, BTreeMap<SourceName, Vec<WatchStatus>>> {
        self.0.watches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lookup for Tree {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        self.cluster_entry(name).map(|entry| entry.placement().clone())
    }

    fn cluster_entry(&self, name: &ClusterName) -> Option<ClusterEntry> {
        let entry = self.0.index.cluster_entry(name)?;
        Some(match (entry.placement(), self.origin()) {
            (Placement::Local, Origin::Shard(url)) => {
                entry.with_placement(Placement::Shard(url.clone()))
            }
            _ => entry,
        })
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.0.index.workspace(parent, name)
    }

    fn is_synced(&self) -> bool {
        *self.0.synced.borrow()
    }

    fn announcer(&self) -> Option<&Announcer> {
        self.0.index.announcer()
    }
}
