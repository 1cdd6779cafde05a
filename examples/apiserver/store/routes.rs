//! Keeps the index in line with the store, and each mounted Workspace with the object that its
//! `spec.mount.ref` names.

use std::{collections::BTreeSet, time::SystemTime};

use kcp_core::WatchEvent::{Apply, Delete};
use kcp_core::api::{Result, StoredObject};
use kcp_core::json::{JsonBuf, Outlined};
use kcp_core::workspace::{MountKind, MountObject, MountTracker, Workspace, WorkspaceRef};
use kcp_core::{ClusterName, ObjectKey, ObjectMeta, Status, index::IndexWriter};
use kcp_examples::tree::{mount_object, mount_tracker};

use super::Settings;
use crate::kinds::Kind;

/// A longer bundle is used but not written, or each Workspace that names it would store a copy.
const MAX_SHOWN_BUNDLE: usize = 8 << 10;

pub(super) struct Routes {
    pub(super) index: IndexWriter,
    /// The Workspaces whose mount's object has changed since they were stored.
    pub(super) stale: BTreeSet<WorkspaceRef>,
    tracker: MountTracker,
}

impl Routes {
    pub(super) fn new(shard: &str) -> Self {
        let index = IndexWriter::new().with_local_shard(shard);
        Self { index, stale: BTreeSet::new(), tracker: mount_tracker() }
    }

    /// Takes a change of any object.
    pub(super) fn feed(
        &mut self,
        settings: &Settings,
        kind: &Kind,
        key: &ObjectKey,
        new: Option<&StoredObject>,
    ) {
        let (cluster, json) = (key.cluster().clone(), new.map(|new| &new.json[..]));
        if kind.kind() == "Workspace" {
            let at = WorkspaceRef::new(cluster.clone(), key.name());
            let event = match json.map(|json| Workspace::parse_or_unavailable(key.name(), json)) {
                Some(workspace) => Apply(cluster, workspace),
                None => Delete(cluster, Workspace::new(key.name())),
            };
            self.tracker.apply_workspace(event.as_ref());
            return match self.route(&at) {
                Some(is_stale) => self.stale.extend(is_stale.then_some(at)),
                None => self.index.apply(event),
            };
        }
        settings.lifecycle.feed(&mut self.index, kind, key, json);
        // No kind with a schema has a `status.URL`, and every cluster has a LogicalCluster.
        if kind.schema.is_some() || kind.kind() == "LogicalCluster" {
            return;
        }
        let kind = MountKind::new(kind.api_version(), kind.kind());
        let metadata = ObjectMeta::namespaced(key.namespace().unwrap_or_default(), key.name());
        let event = match json {
            Some(json) => Apply(cluster, (metadata, mount_object(&kind, json))),
            None => Delete(cluster, (metadata, MountObject::not_ready(""))),
        };
        for at in self.tracker.apply_object(&kind, event) {
            self.route(&at);
            self.stale.insert(at);
        }
    }

    /// Sends requests to the present target, however long the Workspace takes to show that. Says
    /// whether it is stored with another, unless it has no `ref`.
    fn route(&mut self, at: &WorkspaceRef) -> Option<bool> {
        let mut workspace = self.tracker.workspace(at)?.clone();
        let is_stale = self.tracker.propagate(at.parent(), &mut workspace, SystemTime::now());
        self.index.apply(Apply(at.parent().clone(), workspace));
        Some(is_stale)
    }

    /// Brings a Workspace that is to be stored up to date.
    pub(super) fn propagate(&self, parent: &ClusterName, object: &mut JsonBuf) -> Result<()> {
        let mut workspace = Workspace::read_outline(object).map_err(Status::internal)?;
        self.tracker.propagate(parent, &mut workspace, SystemTime::now());
        workspace.spec.ca_bundle.take_if(|bundle| bundle.len() > MAX_SHOWN_BUNDLE);
        workspace.write_route(object);
        Ok(())
    }
}
