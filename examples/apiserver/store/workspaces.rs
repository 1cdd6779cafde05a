//! The tree of workspaces: which logical clusters exist, who owns them, and how they end.

use http::Method;
use kcp_core::resolve::{Resolver, Route};
use kcp_core::workspace::{LogicalCluster, Phase, Workspace};
use kcp_core::{ClusterName, ObjectKey, Quoted, RequestInfo, WatchEvent, WorkspacePath};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Mode, Object, State};
use crate::draft::{Draft, random_word, text};
use crate::errors::{self, Result};
use crate::kinds::{LOGICAL_CLUSTER, WORKSPACE};

/// What the server knows of a logical cluster. No request can write it.
#[derive(Clone)]
pub struct Tenant {
    pub path: WorkspacePath,
    /// The user whose home this is, or lies below.
    pub owner: Option<String>,
}

impl State {
    pub fn tenant(&self, cluster: &ClusterName) -> Option<&Tenant> {
        self.tenants.get(cluster)
    }

    /// The own cluster of the Workspace `name` in `parent`. A link has none.
    pub fn child(&self, parent: &ClusterName, name: &str) -> Option<ClusterName> {
        cluster_of(self.find(&WORKSPACE, &ObjectKey::new(parent.clone(), None, name))?)
    }

    /// The cluster of this store that a path leads to.
    pub fn locate(&self, path: &WorkspacePath) -> Option<ClusterName> {
        let request = RequestInfo::parse(&Method::GET, "/").ok()?;
        match Resolver::new(self.index()).resolve(&path.clone().into(), &request).route() {
            Route::Serve(cluster) => Some(cluster.name().clone()),
            _ => None,
        }
    }

    /// Makes a logical cluster with a `default` namespace.
    pub fn add_cluster(&mut self, cluster: &ClusterName, tenant: Tenant) -> Result<()> {
        let object = json!({
            "metadata": {"name": "cluster", "annotations": {"kcp.io/path": tenant.path}},
            "status": {"phase": Phase::Ready, "URL": self.url_of(&tenant.path)},
        });
        self.tenants.insert(cluster.clone(), tenant);
        self.create(cluster, Draft::new(&LOGICAL_CLUSTER, None, object)?, Mode::Trusted)?;
        self.ensure_namespace(cluster, "default")?;
        self.index.apply(WatchEvent::Apply(cluster.clone(), LogicalCluster::local()));
        Ok(())
    }

    fn url_of(&self, path: &WorkspacePath) -> String {
        format!("{}/clusters/{path}", self.url)
    }

    /// Overwrites a Workspace's cluster, URL and status, and makes its cluster if it needs one.
    pub(super) fn admit_workspace(
        &mut self,
        key: &ObjectKey,
        value: &mut Value,
        old: Option<&Object>,
        mode: Mode,
    ) -> Result<()> {
        let invalid =
            |field, fault: String| errors::invalid_field(&WORKSPACE, key.name(), field, fault);
        let parent = self.tenant(key.cluster()).ok_or_else(errors::no_such_resource)?;
        let path = parent.path.join(key.name());
        let path = path.map_err(|fault| invalid("metadata.name", fault.to_string()))?;
        let owner = parent.owner.clone();

        let mut workspace = Workspace::deserialize(&*value).map_err(errors::internal)?;
        let old = old.and_then(read_workspace).unwrap_or_default();
        // A workspace that becomes a mount keeps its cluster, so that the change can be undone.
        let asked = std::mem::replace(&mut workspace.spec.cluster, old.spec.cluster);
        let mount = workspace.spec.mount.as_ref();
        if workspace.spec.cluster.is_none() && mount.is_none_or(|mount| mount.resources.is_some()) {
            let cluster = match asked.filter(|_| mode == Mode::Trusted) {
                Some(taken) if self.tenants.contains_key(&taken) => {
                    return Err(invalid(
                        "spec.cluster",
                        format!("{} is taken", Quoted(taken.as_str())),
                    ));
                }
                Some(free) => free,
                None => random_word(16)?.parse().map_err(errors::internal)?,
            };
            if mode != Mode::DryRun {
                self.add_cluster(&cluster, Tenant { path: path.clone(), owner })?;
            }
            workspace.spec.cluster = Some(cluster);
        }
        if mount.is_none() {
            workspace.spec.url = Some(self.url_of(&path));
        }
        workspace.status = Default::default();
        workspace.status.phase = Some(Phase::Ready);
        if mount.is_some_and(|mount| mount.reference.is_some()) {
            workspace.status.conditions = old.status.conditions;
            self.propagate(key.cluster(), &mut workspace);
        }
        *value = json!(workspace);
        Ok(())
    }

    pub(super) fn workspace_changed(
        &mut self,
        key: &ObjectKey,
        old: Option<&Object>,
        new: Option<&Object>,
    ) {
        let (old, new) = (old.and_then(read_workspace), new.and_then(read_workspace));
        self.track_mount(key, old.as_ref(), new.as_ref());
        let parent = key.cluster().clone();
        self.index.apply(match new {
            Some(workspace) => WatchEvent::Apply(parent, workspace),
            None => WatchEvent::Delete(parent, Workspace::new(key.name())),
        });
    }

    /// Removes the cluster of a deleted Workspace, and every cluster below it.
    ///
    /// Only the stored `spec.cluster` is followed, which is the server's. A link's target is not.
    pub(super) fn remove_subtree(&mut self, workspace: &Object) {
        let mut pending: Vec<ClusterName> = cluster_of(workspace).into_iter().collect();
        while let Some(cluster) = pending.pop() {
            pending.extend(self.within(&WORKSPACE, &cluster, None).filter_map(|o| cluster_of(o)));
            self.index.apply(WatchEvent::Delete(cluster.clone(), LogicalCluster::local()));
            self.tenants.remove(&cluster);
            self.clear(&cluster, None);
        }
        self.collections.values().for_each(|collection| collection.history.wake());
    }
}

/// A stored Workspace's own cluster.
pub(super) fn cluster_of(workspace: &Object) -> Option<ClusterName> {
    text(&workspace.value["spec"]["cluster"]).parse().ok()
}

pub(super) fn read_workspace(object: &Object) -> Option<Workspace> {
    Workspace::deserialize(&object.value).ok()
}
