//! What is kept of a LogicalCluster and of a Workspace. A million of each must stay small.

use std::{collections::HashSet, hash::Hash, sync::Arc};

use smol_str::SmolStr;

use super::sources::{Listed, Source};
use crate::resolve::{Access, WorkspaceEntry};
use crate::workspace::{LogicalCluster, WorkspaceRef};

#[derive(Clone, PartialEq)]
pub(super) struct Child {
    pub(super) entry: WorkspaceEntry,
    pub(super) listing: Arc<Listing>,
}

/// All that many Workspaces have in common, and so share.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Listing {
    pub(super) source: Source,
    /// That of the Workspace's cluster, while that is open and names it as its owner. A path is then
    /// followed with one lookup for each segment, not two.
    pub(super) site: Option<Arc<Site>>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Cluster {
    pub(super) owner: Option<WorkspaceRef>,
    pub(super) site: Arc<Site>,
}

/// All that many clusters have in common, and so share.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Site {
    source: Source,
    /// The shard that serves it, unless this server does.
    pub(super) shard: Option<SmolStr>,
    /// Only `core.kcp.io/shard` names the shard, as it does for a server's own clusters too.
    pub(super) may_be_own: bool,
    /// A shard lists it and says that it is another's.
    is_leaving: bool,
    pub(super) access: Access,
}

impl Site {
    pub(super) fn of(object: &LogicalCluster, source: &Source, local: Option<&str>) -> Self {
        let (listed_by, named) = (source.shard(), object.shard());
        let is_sent = object.metadata.annotations.contains_key(LogicalCluster::SHARD_ANNOTATION);
        Self {
            source: source.clone(),
            shard: listed_by.or(named).filter(|&shard| Some(shard) != local).map(Into::into),
            may_be_own: listed_by.is_none() && local.is_none() && !is_sent,
            is_leaving: listed_by.is_some() && named.is_some() && listed_by != named,
            access: Access::of(object),
        }
    }
}

impl Cluster {
    /// Of several copies the least counts. It does not depend on the order in which they came.
    pub(super) fn rank(&self) -> (bool, bool, Source) {
        (self.site.is_leaving, self.site.source.shard().is_none(), self.site.source.clone())
    }
}

impl Listed for Cluster {
    fn source(&self) -> &Source {
        &self.site.source
    }
}

impl Listed for Child {
    fn source(&self) -> &Source {
        &self.listing.source
    }
}

/// Hands out one pointer for equal values.
pub(super) struct Interner<T> {
    all: HashSet<Arc<T>>,
    /// How many were in use when the unused were last dropped.
    used: usize,
}

impl<T: Hash + Eq> Interner<T> {
    pub(super) fn new() -> Self {
        Self { all: HashSet::new(), used: 0 }
    }

    pub(super) fn share(&mut self, value: T) -> Arc<T> {
        if let Some(shared) = self.all.get(&value) {
            return Arc::clone(shared);
        }
        if self.all.len() > 2 * self.used {
            self.all.retain(|it| Arc::strong_count(it) > 1);
            self.used = self.all.len();
        }
        let shared = Arc::new(value);
        self.all.insert(Arc::clone(&shared));
        shared
    }
}
