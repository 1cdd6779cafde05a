//! Homes in a generated tree.

use std::collections::BTreeMap;

use kcp_core::resolve::Lookup;
use kcp_core::testing::{Event, Tree};
use kcp_core::workspace::{LogicalCluster, Workspace};
use kcp_core::{ClusterName, WatchEvent, WorkspacePath};

/// A tree, and the buckets and homes that have been made in it.
#[derive(Debug)]
pub(super) struct Homes {
    pub(super) tree: Tree,
    /// Each with its owner, and whether that has been granted their rights.
    pub(super) made: BTreeMap<WorkspacePath, (Option<String>, bool)>,
}

impl Homes {
    pub(super) fn new(tree: Tree) -> Self {
        Self { tree, made: BTreeMap::new() }
    }

    /// Makes `path` and what is missing above it. `None` if a mount is in the way.
    pub(super) fn make(
        &mut self,
        path: &WorkspacePath,
        owner: Option<&str>,
        is_granted: bool,
    ) -> Option<()> {
        let (mut events, mut segments) = (self.tree.events(), path.segments());
        let cluster = |name: &ClusterName| {
            Event::LogicalCluster(WatchEvent::Apply(name.clone(), LogicalCluster::local()))
        };
        let mut parent: ClusterName = segments.next()?.parse().ok()?;
        events.push(cluster(&parent));
        for name in segments {
            parent = match self.tree.workspace(&parent, name) {
                Some(entry) => entry.as_plain()?.clone(),
                None => {
                    let own: ClusterName = format!("home-{}", events.len()).parse().ok()?;
                    let mut workspace = Workspace::new(name);
                    workspace.spec.cluster = Some(own.clone());
                    events.extend([
                        cluster(&own),
                        Event::Workspace(WatchEvent::Apply(parent, workspace)),
                    ]);
                    own
                }
            };
        }
        self.tree = Tree::from_events(&events);
        self.made.entry(path.clone()).or_insert((owner.map(Into::into), is_granted));
        Some(())
    }
}
