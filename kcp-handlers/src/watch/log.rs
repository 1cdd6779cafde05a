//! The latest changes of one resource.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use event_listener::Event;
use kcp_core::api::{Result, StoredObject};
use kcp_core::{ClusterName, ObjectKey, Status};

pub(super) struct Change {
    pub(super) revision: u64,
    pub(super) key: ObjectKey,
    pub(super) old: Option<StoredObject>,
    pub(super) new: Option<StoredObject>,
}

impl Change {
    /// Roughly what it takes in memory.
    pub(super) fn size(&self) -> usize {
        512 + self.old.iter().chain(&self.new).map(|object| object.json.len()).sum::<usize>()
    }
}

/// The changes in one cluster, or in all.
#[derive(Default)]
pub(super) struct Feed {
    pub(super) changes: BTreeMap<u64, Arc<Change>>,
    pub(super) bytes: usize,
    /// Every change after this revision is here.
    forgotten: u64,
    /// When its cluster was removed. The name may come to be another tenant's.
    pub(super) removed: Option<u64>,
    pub(super) watches: usize,
    pub(super) changed: Event,
}

impl Feed {
    /// The changes after `revision`, oldest first; 410 if any is missing.
    pub(super) fn after(
        &self,
        revision: u64,
    ) -> Result<impl DoubleEndedIterator<Item = &Arc<Change>>> {
        if self.removed.is_some_and(|removed| revision <= removed) {
            return Err(Status::expired("the workspace was deleted").into());
        }
        if revision < self.forgotten {
            let cause = format!("too old resource version: {revision} ({})", self.forgotten);
            return Err(Status::expired(cause).into());
        }
        Ok(self.changes.range(revision.saturating_add(1)..).map(|(_, change)| change))
    }

    fn push(&mut self, change: &Arc<Change>) {
        self.bytes += change.size();
        self.changes.insert(change.revision, Arc::clone(change));
        self.changed.notify(usize::MAX);
    }

    fn forget(&mut self, revision: u64) -> Option<Arc<Change>> {
        let change = self.changes.remove(&revision)?;
        self.bytes -= change.size();
        self.forgotten = self.forgotten.max(revision);
        Some(change)
    }
}

/// Each change is in `all` and in its cluster's feed, or in neither.
pub(super) struct Log {
    pub(super) all: Feed,
    /// The clusters that have changes here, or watches.
    pub(super) clusters: HashMap<ClusterName, Feed>,
    /// Any other cluster has had no change after this revision.
    quiet_since: u64,
}

impl Log {
    pub(super) fn new(revision: u64) -> Self {
        let all = Feed { forgotten: revision, ..Feed::default() };
        Self { all, clusters: HashMap::new(), quiet_since: revision }
    }

    /// A feed that is only read must be [released](Self::release).
    pub(super) fn feed(&mut self, cluster: Option<&ClusterName>) -> &mut Feed {
        let Some(cluster) = cluster else { return &mut self.all };
        let new = || Feed { forgotten: self.quiet_since, ..Feed::default() };
        self.clusters.entry(cluster.clone()).or_insert_with(new)
    }

    /// Drops a cluster's feed if nothing needs it.
    pub(super) fn release(&mut self, cluster: &ClusterName) {
        let is_idle = |feed: &&Feed| feed.watches == 0 && feed.changes.is_empty();
        if let Some(feed) = self.clusters.get(cluster).filter(is_idle) {
            self.quiet_since = self.quiet_since.max(feed.forgotten);
            self.clusters.remove(cluster);
        }
    }

    pub(super) fn push(&mut self, change: &Arc<Change>) {
        self.all.push(change);
        self.feed(Some(change.key.cluster())).push(change);
    }

    /// Forgets the oldest change of a cluster, or of all.
    pub(super) fn forget_oldest(&mut self, cluster: Option<&ClusterName>) -> Option<()> {
        let revision = *self.feed(cluster).changes.keys().next()?;
        let change = self.all.forget(revision)?;
        self.feed(Some(change.key.cluster())).forget(revision);
        self.release(change.key.cluster());
        Some(())
    }
}
