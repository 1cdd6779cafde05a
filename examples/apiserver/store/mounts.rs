//! Keeps each mounted Workspace in line with the object that its `spec.mount.ref` names.

use std::time::SystemTime;

use kcp_core::api::{Result, StoredObject};
use kcp_core::json::{JsonBuf, Outlined};
use kcp_core::workspace::{MountKind, MountObject, MountTracker, Workspace, WorkspaceRef};
use kcp_core::{ClusterName, ObjectKey, ObjectMeta, Status, WatchEvent};
use kcp_registry::Cluster;

use crate::kinds::Kind;

/// A longer bundle is used but not written, or each Workspace that names it would store a copy.
const MAX_SHOWN_BUNDLE: usize = 8 << 10;

pub(super) struct Mounts(pub(super) MountTracker);

impl Mounts {
    /// Brings a Workspace that is to be stored up to date.
    pub(super) fn propagate(&self, parent: &ClusterName, object: &mut JsonBuf) -> Result<()> {
        let mut workspace = Workspace::read_outline(object).map_err(Status::internal)?;
        self.0.propagate(parent, &mut workspace, SystemTime::now());
        workspace.spec.ca_bundle.take_if(|bundle| bundle.len() > MAX_SHOWN_BUNDLE);
        workspace.write_route(object);
        Ok(())
    }

    /// Takes a change of any object, and gives the Workspaces that it concerns.
    pub(super) fn object_changed(
        &mut self,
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
        self.0.apply_object(&MountKind::new(kind.api_version(), kind.kind()), event)
    }
}
