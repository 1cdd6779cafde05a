use std::sync::Arc;

use super::{ClusterEntry, TargetUrl, WorkspaceEntry};
use crate::change::Announcer;
use crate::{ClusterName, WorkspacePath};

/// Where a logical cluster is served.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// By this server.
    Local,
    /// By the shard with this base URL.
    Shard(TargetUrl),
}

/// How far a [`Lookup::shortcut`] got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortcut<'s> {
    /// The cluster that it reached.
    pub cluster: ClusterName,
    /// Where that cluster is served.
    pub placement: Placement,
    /// The segments that are left to walk, joined by `:`; empty if there are none.
    pub rest: &'s str,
}

impl<'s> Shortcut<'s> {
    /// A shortcut from its parts.
    #[inline]
    pub fn new(cluster: ClusterName, placement: Placement, rest: &'s str) -> Self {
        Self { cluster, placement, rest }
    }
}

/// The workspace tree, as resolution reads it. Every answer must come from memory, without blocking.
///
/// A lookup that wraps another forwards every method, the provided ones too.
pub trait Lookup: Send + Sync {
    /// Where the cluster is served, if it exists.
    fn cluster(&self, name: &ClusterName) -> Option<Placement>;

    /// The same, with what the cluster's LogicalCluster says. By default it can be entered, and has
    /// no owner whose picked resources would apply to a request by the cluster's name.
    #[inline]
    fn cluster_entry(&self, name: &ClusterName) -> Option<ClusterEntry> {
        self.cluster(name).map(ClusterEntry::new)
    }

    /// The Workspace called `name` in the cluster `parent`, if there is one.
    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry>;

    /// Where `segments` (one or more, joined by `:`) lead from the existing cluster `start`, for a
    /// lookup that can say so faster than one step at a time. It may stop early, as it must before a
    /// mount.
    ///
    /// It may answer only if every Workspace on the way is [plain](WorkspaceEntry::as_plain) and every
    /// cluster on the way exists. The path may end only in a cluster that can be entered and has no
    /// other owner. `None` is always right: the path is then walked.
    fn shortcut<'s>(&self, start: &ClusterName, segments: &'s str) -> Option<Shortcut<'s>> {
        let _ = (start, segments);
        None
    }

    /// Whether the tree has been read in full. Until then every request is asked to retry, because a
    /// missing workspace may only not have arrived.
    fn is_synced(&self) -> bool {
        true
    }

    /// Whether a whole path is a cluster's name, as in kcp up to v0.10. If so, paths are not walked:
    /// [`cluster`](Self::cluster) is asked once, and there are no mounts.
    fn path_is_name(&self) -> bool {
        false
    }

    /// Where it announces [`Topic::cluster`](crate::change::Topic::cluster) when a cluster's answer
    /// changes, and [`Topic::object`](crate::change::Topic::object) when a Workspace's does.
    fn announcer(&self) -> Option<&Announcer> {
        None
    }
}

macro_rules! forward_lookup {
    ($pointer:ty) => {
        impl<L: Lookup + ?Sized> Lookup for $pointer {
            #[inline]
            fn cluster(&self, name: &ClusterName) -> Option<Placement> {
                L::cluster(self, name)
            }

            #[inline]
            fn cluster_entry(&self, name: &ClusterName) -> Option<ClusterEntry> {
                L::cluster_entry(self, name)
            }

            #[inline]
            fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
                L::workspace(self, parent, name)
            }

            #[inline]
            fn shortcut<'s>(&self, start: &ClusterName, rest: &'s str) -> Option<Shortcut<'s>> {
                L::shortcut(self, start, rest)
            }

            #[inline]
            fn is_synced(&self) -> bool {
                L::is_synced(self)
            }

            #[inline]
            fn path_is_name(&self) -> bool {
                L::path_is_name(self)
            }

            fn announcer(&self) -> Option<&Announcer> {
                L::announcer(self)
            }
        }
    };
}
forward_lookup!(&L);
forward_lookup!(Box<L>);
forward_lookup!(Arc<L>);

/// The lookup of a host with no index: every valid [`WorkspacePath`] is a cluster that is served here.
///
/// Nothing checks that a workspace exists, so the authorizer alone decides which paths may hold data.
#[derive(Clone, Copy, Debug, Default)]
pub struct PathIsName;

impl Lookup for PathIsName {
    fn cluster(&self, _: &ClusterName) -> Option<Placement> {
        Some(Placement::Local)
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        let path = WorkspacePath::from(parent.clone()).join(name).ok()?;
        Some(WorkspaceEntry::ready(ClusterName::path_is_name(path)))
    }

    fn path_is_name(&self) -> bool {
        true
    }
}
