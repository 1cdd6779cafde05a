//! The fields of a Workspace that belong to the server.

use serde_json::json;

use super::{
    Lifecycle, NewCluster, OWNER_ANNOTATION, Objects, Put, owner_annotation, path_of, read,
};
use crate::api::{Result, Stamp};
use crate::json::{Json, JsonBuf, Outlined};
use crate::rbac::REQUIRED_GROUPS_ANNOTATION as REQUIRED_GROUPS;
use crate::workspace::{LogicalCluster, Phase, Workspace};
use crate::{ClusterName, ObjectKey, Quoted, Status};

impl Lifecycle {
    /// Overwrites the server's fields of a `workspace` that is being created, or that replaces `old`.
    /// Call it after [`prepare_create`](crate::api::prepare_create) or
    /// [`prepare_update`](crate::api::prepare_update).
    ///
    /// Those fields are `spec.cluster`, the status, the annotations of its owner and its required
    /// groups, and `spec.URL` unless that is a mount's target. `spec.type` gets its default.
    ///
    /// If it needs a cluster and has none, this gives that cluster's objects, to store before it.
    /// A workspace that becomes a mount keeps its cluster, so that the change can be undone. One with
    /// a `spec.mount.ref` has no target until you [propagate](Workspace::propagate_mount) it.
    pub fn admit(
        &self,
        objects: &dyn Objects,
        key: &ObjectKey,
        old: Option<&Json>,
        workspace: &mut JsonBuf,
        new: NewCluster,
        stamp: &mut Stamp,
    ) -> Result<Vec<Put>> {
        let parent = self.require_cluster(objects, key.cluster())?;
        self.admit_in(objects, (key, &parent), old, workspace, new, stamp)
    }

    pub(super) fn admit_in(
        &self,
        objects: &dyn Objects,
        (key, parent): (&ObjectKey, &LogicalCluster),
        stored: Option<&Json>,
        sent: &mut JsonBuf,
        new: NewCluster,
        stamp: &mut Stamp,
    ) -> Result<Vec<Put>> {
        let invalid =
            |field, fault: String| Status::invalid(&self.workspaces, key.name(), [(field, fault)]);
        let old: Workspace = stored.map(read).transpose()?.unwrap_or_default();
        let parent_path = path_of(parent).unwrap_or_else(|| key.cluster().clone().into());
        let path = parent_path.join(key.name());
        let path = path.map_err(|fault| invalid("metadata.name", fault.to_string()))?;
        let mut workspace = Workspace::read_outline(sent)
            .map_err(|fault| invalid("spec", Quoted(&fault.to_string()).to_string()))?;

        let is_whole_mount = workspace.spec.mount.as_ref().is_some_and(|it| it.resources.is_none());
        let needs_cluster = old.spec.cluster.is_none() && !is_whole_mount;
        let is_waiting = match needs_cluster {
            true => new.is_deferred,
            false => old.spec.cluster.is_some() && old.status.phase == Some(Phase::Scheduling),
        };
        let kept = |name: &str| old.metadata.annotations.get(name).cloned();
        let inherited = || parent.metadata.annotations.get(REQUIRED_GROUPS).cloned();
        let (owner, groups) = match needs_cluster {
            true => (
                new.owner.as_deref().map(owner_annotation),
                new.required_groups.clone().or_else(inherited),
            ),
            false => (kept(OWNER_ANNOTATION), kept(REQUIRED_GROUPS)),
        };
        for (name, value) in [(OWNER_ANNOTATION, owner), (REQUIRED_GROUPS, groups)] {
            sent.set(&["metadata", "annotations", name], value.as_deref());
            workspace.metadata.annotations.remove(name);
            workspace.metadata.annotations.extend(value.map(|value| (name.into(), value)));
        }
        default_type(sent, stored, parent_path == "root");

        workspace.spec.cluster = old.spec.cluster.clone();
        let mut puts = Vec::new();
        if needs_cluster {
            let name = new
                .name
                .clone()
                .unwrap_or_else(|| ClusterName::from_alphanumeric(stamp.word(16).into()));
            if self.logical_cluster(objects, &name)?.is_some() {
                return Err(
                    invalid("spec.cluster", format!("{} is taken", Quoted(name.as_str()))).into()
                );
            }
            if !is_waiting {
                puts = self.cluster_objects(
                    &name,
                    &path,
                    Some(key.cluster()),
                    &workspace,
                    new,
                    stamp,
                )?;
            }
            workspace.spec.cluster = Some(name);
        }

        workspace.status = Default::default();
        workspace.status.phase = Some(if is_waiting { Phase::Scheduling } else { Phase::Ready });
        match workspace.mount_ref() {
            None if workspace.spec.mount.is_none() => workspace.spec.url = Some(self.url_of(&path)),
            None => {}
            same if same == old.mount_ref() => {
                (workspace.spec.url, workspace.spec.ca_bundle) = (old.spec.url, old.spec.ca_bundle);
                workspace.status.conditions = old.status.conditions;
                if !needs_cluster {
                    workspace.status.phase = old.status.phase;
                }
            }
            Some(_) => {
                (workspace.spec.url, workspace.spec.ca_bundle) = (None, None);
                if workspace.spec.cluster.is_none() {
                    workspace.status.phase = Some(Phase::Unavailable);
                }
            }
        }
        workspace.write_route(sent);
        Ok(puts)
    }
}

/// kcp's clients read the type without asking whether there is one.
fn default_type(workspace: &mut JsonBuf, old: Option<&Json>, is_below_root: bool) {
    const TYPE: &[&str] = &["spec", "type"];
    if workspace.at(TYPE)["name"].text().is_empty() && !workspace.at(TYPE).is_string() {
        let name = if is_below_root { "organization" } else { "universal" };
        let kept = old.and_then(|old| old["spec"].get("type"));
        workspace.set(TYPE, kept.map_or_else(|| json!({"name": name}).into(), Json::to_owned));
    }
    if workspace.at(TYPE).is_object() && workspace.at(TYPE)["path"].is_null() {
        workspace.set(&["spec", "type", "path"], "root");
    }
}
