//! Homes in a generated tree.

use std::collections::BTreeMap;

use kcp_core::resolve::Lookup;
use kcp_core::testing::{Event, Tree};
use kcp_core::workspace::{LogicalCluster, Workspace};
use kcp_core::{BoxError, ClusterName, WatchEvent, WorkspacePath};

use super::World;
use crate::home::{Grant, HomeStore, NewWorkspace, StoredWorkspace};

/// A tree, and the buckets and homes that have been made in it.
#[derive(Debug)]
pub(super) struct Homes {
    pub(super) tree: Tree,
    /// Each with its owner, and whether that has been granted their rights.
    made: BTreeMap<WorkspacePath, (Option<String>, bool)>,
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

pub(super) struct Store(pub(super) World);

impl HomeStore for Store {
    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
        Ok(self.0.homes().made.get(path).map(|(owner, is_granted)| {
            StoredWorkspace::ready().with_owner(owner.as_deref()).with_granted(*is_granted)
        }))
    }

    async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
        self.0.record().home_writes.push((new.path().clone(), new.owner().map(Into::into)));
        Ok(self.0.homes().make(new.path(), new.owner(), false).ok_or("a mount is in the way")?)
    }

    async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
        self.0.record().home_writes.push((grant.home().clone(), Some(grant.owner().into())));
        self.0.homes().made.entry(grant.home().clone()).and_modify(|made| made.1 = true);
        Ok(())
    }
}
