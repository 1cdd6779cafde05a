//! Keeps each mounted Workspace in line with the object that its `spec.mount.ref` names.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use kcp_core::workspace::{MountObject, MountRef, Workspace};
use kcp_core::{ClusterName, ObjectKey, WatchEvent};
use kcp_registry::{Catalog, Cluster};
use serde::Deserialize;
use serde_json::json;

use super::workspaces::read_workspace;
use super::{Object, State, write::next_generation};
use crate::kinds::{Kind, REGISTRY_CLUSTER, WORKSPACE};

#[derive(Default)]
pub(super) struct Mounts {
    /// The Workspaces that name each object, whether or not it exists.
    by_object: HashMap<Named, BTreeSet<ObjectKey>>,
    registry: Catalog,
}

/// Without the namespace, since a `ref` that has none may come to mean one of several.
type Named = (&'static Kind, ClusterName, String);

impl State {
    pub(super) fn track_mount(
        &mut self,
        key: &ObjectKey,
        old: Option<&Workspace>,
        new: Option<&Workspace>,
    ) {
        let named = |workspace| {
            let (kind, reference) = reference(workspace)?;
            Some((kind, key.cluster().clone(), reference.name.clone()))
        };
        let by_object = &mut self.mounts.by_object;
        if let Some(named) = old.and_then(named)
            && let Some(workspaces) = by_object.get_mut(&named)
            && workspaces.remove(key)
            && workspaces.is_empty()
        {
            by_object.remove(&named);
        }
        if let Some(named) = new.and_then(named) {
            by_object.entry(named).or_default().insert(key.clone());
        }
    }

    /// Updates the Workspaces that name an object which has just changed, or is gone.
    pub(super) fn mount_object_changed(
        &mut self,
        kind: &'static Kind,
        key: &ObjectKey,
        new: Option<&Object>,
    ) {
        let parent = key.cluster();
        if *kind == REGISTRY_CLUSTER {
            let gone = || Cluster::new(key.namespace().unwrap_or_default(), key.name());
            self.mounts.registry.apply(match new.map(|new| Cluster::deserialize(&new.value)) {
                Some(Ok(cluster)) => WatchEvent::Apply(parent.clone(), cluster),
                Some(Err(_)) | None => WatchEvent::Delete(parent.clone(), gone()),
            });
        }
        let named = (kind, parent.clone(), key.name().to_owned());
        for key in self.mounts.by_object.get(&named).cloned().unwrap_or_default() {
            let Some(old) = self.find(&WORKSPACE, &key).and_then(|old| read_workspace(old)) else {
                continue;
            };
            let mut workspace = old.clone();
            if self.propagate(parent, &mut workspace) {
                let mut value = json!(workspace);
                if workspace.spec != old.spec {
                    next_generation(&mut value);
                }
                self.put(&WORKSPACE, key, value);
            }
        }
    }

    /// Says whether the Workspace changed. The object is always in the Workspace's own parent.
    pub(super) fn propagate(&self, parent: &ClusterName, workspace: &mut Workspace) -> bool {
        let object = reference(workspace).and_then(|(kind, reference)| {
            if *kind == REGISTRY_CLUSTER {
                return Some(self.mounts.registry.mounted(parent, reference)?.mount_object(None));
            }
            let namespace = reference.namespace.as_deref().or(Some("default"));
            let namespace = namespace.filter(|_| kind.is_namespaced);
            let key = ObjectKey::new(parent.clone(), namespace, &reference.name);
            Some(MountObject::from_json(&self.find(kind, &key)?.value))
        });
        workspace.propagate_mount(object.as_ref(), SystemTime::now())
    }
}

/// It is never to another Workspace, so that one change cannot set off a chain.
fn reference(workspace: &Workspace) -> Option<(&'static Kind, &MountRef)> {
    let reference = workspace.spec.mount.as_ref()?.reference.as_ref()?;
    let kind = Kind::by_name(&reference.api_version, &reference.kind)?;
    (*kind != WORKSPACE).then_some((kind, reference))
}
