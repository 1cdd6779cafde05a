//! Keeps each mounted Workspace in line with the object that its `spec.mount.ref` names.

use std::{collections::HashMap, time::SystemTime};

use kcp_core::api::{Result, StoredObject};
use kcp_core::index::IndexWriter;
use kcp_core::json::{JsonBuf, Outlined};
use kcp_core::workspace::{MountKind, MountObject, MountTracker, Workspace, WorkspaceRef};
use kcp_core::{ClusterName, ObjectKey, ObjectMeta, Status, WatchEvent};
use kcp_registry::Cluster;

use crate::kinds::Kind;

/// A longer bundle is used but not written, or each Workspace that names it would store a copy.
const MAX_SHOWN_BUNDLE: usize = 8 << 10;

pub(super) struct Mounts {
    tracker: MountTracker,
    /// The outline of each Workspace that has a `ref`, so that none need be read again.
    mounting: HashMap<WorkspaceRef, Workspace>,
}

impl Mounts {
    pub(super) fn new() -> Self {
        Self { tracker: kcp_examples::tree::mount_tracker(), mounting: HashMap::new() }
    }

    /// Takes a change of a Workspace, and tells the index. Says whether it is stored with another
    /// target than it has.
    pub(super) fn workspace_changed(
        &mut self,
        index: &mut IndexWriter,
        at: &WorkspaceRef,
        new: Option<&StoredObject>,
    ) -> bool {
        self.mounting.remove(at);
        let Some(mut workspace) = new.and_then(|new| Workspace::parse_outline(&new.json).ok())
        else {
            let gone = Workspace::new(at.name());
            self.tracker.apply_workspace(WatchEvent::Delete(at.parent().clone(), &gone));
            index.apply(WatchEvent::Delete(at.parent().clone(), gone));
            return false;
        };
        self.tracker.apply_workspace(WatchEvent::Apply(at.parent().clone(), &workspace));
        if workspace.mount_ref().is_none() {
            index.apply(WatchEvent::Apply(at.parent().clone(), workspace));
            return false;
        }
        workspace.metadata = ObjectMeta::named(at.name());
        self.mounting.insert(at.clone(), workspace);
        self.route(index, at)
    }

    /// Sends requests to the present target, however long the Workspace takes to show that.
    fn route(&self, index: &mut IndexWriter, at: &WorkspaceRef) -> bool {
        let Some(mut workspace) = self.mounting.get(at).cloned() else { return false };
        let is_stale = self.tracker.propagate(at.parent(), &mut workspace, SystemTime::now());
        index.apply(WatchEvent::Apply(at.parent().clone(), workspace));
        is_stale
    }

    /// Brings a Workspace that is to be stored up to date.
    pub(super) fn propagate(&self, parent: &ClusterName, object: &mut JsonBuf) -> Result<()> {
        let mut workspace = Workspace::read_outline(object).map_err(Status::internal)?;
        self.tracker.propagate(parent, &mut workspace, SystemTime::now());
        workspace.spec.ca_bundle.take_if(|bundle| bundle.len() > MAX_SHOWN_BUNDLE);
        workspace.write_route(object);
        Ok(())
    }

    /// Takes a change of any other object, routes the Workspaces that it concerns, and gives them.
    pub(super) fn object_changed(
        &mut self,
        index: &mut IndexWriter,
        kind: &Kind,
        key: &ObjectKey,
        new: Option<&StoredObject>,
    ) -> Vec<WorkspaceRef> {
        // No kind with a schema has a `status.URL`, and every cluster has a LogicalCluster.
        if kind.schema.is_some() || kind.kind() == "LogicalCluster" {
            return Vec::new();
        }
        let metadata = ObjectMeta::namespaced(key.namespace().unwrap_or_default(), key.name());
        let object = new.map(|new| match kind.kind() {
            Cluster::KIND => Cluster::parse_outline(&new.json).map_or_else(
                |_| MountObject::not_ready("it is malformed"),
                |it| it.mount_object(None),
            ),
            _ => MountObject::parse(&new.json),
        });
        let event = match object {
            Some(object) => WatchEvent::Apply(key.cluster().clone(), (metadata, object)),
            None => {
                WatchEvent::Delete(key.cluster().clone(), (metadata, MountObject::not_ready("")))
            }
        };
        let concerned =
            self.tracker.apply_object(&MountKind::new(kind.api_version(), kind.kind()), event);
        concerned.iter().for_each(|at| _ = self.route(index, at));
        concerned
    }
}
