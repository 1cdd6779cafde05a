use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kcp_core::api::{Result, StoredObject};
use kcp_core::{ClusterName, ObjectKey, discovery::ApiResource};

use super::log::{Change, Log};

/// The latest changes of a store, in memory. Clones share them.
///
/// Each resource of each logical cluster has a feed of its own. So a change wakes only the watches of
/// its cluster and of the wildcard, and a watch that has seen its own feed never expires, however
/// much other tenants write.
#[derive(Clone)]
pub struct History(Arc<Mutex<State>>);

pub(super) struct State {
    logs: HashMap<ApiResource, Log>,
    first: u64,
    /// Every change up to this revision has been recorded.
    pub(super) latest: u64,
    max_bytes: usize,
    max_changes: usize,
}

impl State {
    pub(super) fn log(&mut self, resource: &ApiResource) -> &mut Log {
        self.logs.entry(resource.clone()).or_insert_with(|| Log::new(self.first))
    }

    /// The newest change always stays, for the watches that it has just woken.
    fn trim(&mut self, resource: &ApiResource, cluster: &ClusterName) -> Option<()> {
        let Self { max_bytes, max_changes, latest, .. } = *self;
        let log = self.log(resource);
        while let feed = log.feed(Some(cluster))
            && feed.changes.len() > 1
            && (feed.changes.len() > max_changes || feed.bytes > max_bytes / 4)
        {
            log.forget_oldest(Some(cluster))?;
        }
        while self.logs.values().map(|log| log.all.bytes).sum::<usize>() > max_bytes {
            let logs = self
                .logs
                .values_mut()
                .filter_map(|log| Some((*log.all.changes.keys().next()?, log)));
            let (_, log) =
                logs.filter(|(oldest, _)| *oldest < latest).min_by_key(|(oldest, _)| *oldest)?;
            log.forget_oldest(None)?;
        }
        Some(())
    }
}

impl History {
    /// An empty history of a store that is at `revision`.
    pub fn new(revision: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            logs: HashMap::new(),
            first: revision,
            latest: revision,
            max_bytes: 64 << 20,
            max_changes: usize::MAX,
        })))
    }

    /// Sets how much it holds: 64 MiB by default. One feed gets a quarter of that at most.
    #[must_use]
    pub fn with_max_bytes(self, bytes: usize) -> Self {
        self.lock().max_bytes = bytes;
        self
    }

    /// Sets how many changes one feed holds. By default only their size counts.
    #[must_use]
    pub fn with_max_changes(self, changes: usize) -> Self {
        self.lock().max_changes = changes;
        self
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a committed change: a creation has no `old`, and a removal no `new`. Each must have a
    /// higher `revision` than the one before, and JSON with no line break.
    pub fn record(
        &self,
        resource: &ApiResource,
        revision: u64,
        old: Option<StoredObject>,
        new: Option<StoredObject>,
    ) {
        let Some(key) = new.as_ref().or(old.as_ref()).map(|object| object.key.clone()) else {
            return;
        };
        let change = Arc::new(Change { revision, key, old, new });
        let mut state = self.lock();
        if revision <= state.latest {
            return tracing::error!(
                revision,
                "a change was recorded out of order: no watch sees it"
            );
        }
        state.latest = revision;
        state.log(resource).push(&change);
        state.trim(resource, change.key.cluster());
    }

    /// Ends the watches of a logical cluster that is gone with 410, and shows its past to no later
    /// cluster of that name. Record the removal of its objects first, for the wildcard's watches.
    pub fn remove_cluster(&self, cluster: &ClusterName) {
        let state = &mut *self.lock();
        for feed in state.logs.values_mut().filter_map(|log| log.clusters.get_mut(cluster)) {
            feed.removed = Some(state.latest);
            feed.changed.notify(usize::MAX);
        }
    }

    /// What the changes after `revision` in one cluster, or in all, replaced, newest first. With it a
    /// store that keeps only its latest state can page through an older one. It gives 410 once any
    /// of them is forgotten.
    pub fn undo(
        &self,
        resource: &ApiResource,
        cluster: Option<&ClusterName>,
        revision: u64,
    ) -> Result<Vec<(ObjectKey, Option<StoredObject>)>> {
        let mut state = self.lock();
        let log = state.log(resource);
        let changes = log.feed(cluster).after(revision);
        let undone =
            changes.map(|all| all.rev().map(|it| (it.key.clone(), it.old.clone())).collect());
        cluster.into_iter().for_each(|cluster| log.release(cluster));
        undone
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History").finish_non_exhaustive()
    }
}
