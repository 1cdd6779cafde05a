//! The objects with which a logical cluster begins.

use serde_json::json;

use super::{Lifecycle, Objects, Put, read};
use crate::api::{Result, Stamp};
use crate::auth::User;
use crate::json::{Json, JsonBuf};
use crate::rbac::{ClusterRoleBinding, REQUIRED_GROUPS_ANNOTATION as REQUIRED_GROUPS, Subject};
use crate::workspace::{LogicalCluster, Phase, Workspace};
use crate::{ClusterName, ObjectMeta, Status, WorkspacePath};

/// The annotation of a Workspace and of its LogicalCluster that says whom it was made for.
pub const OWNER_ANNOTATION: &str = "experimental.tenancy.kcp.io/owner";

const PATH: &str = "kcp.io/path";

/// The value of [`OWNER_ANNOTATION`] for the user of this name.
pub fn owner_annotation(name: &str) -> String {
    json!({"username": name}).to_string()
}

/// The name of the user whom a Workspace or a LogicalCluster was made for.
pub fn owner_of(metadata: &ObjectMeta) -> Option<String> {
    let owner = JsonBuf::parse(metadata.annotations.get(OWNER_ANNOTATION)?.as_bytes()).ok()?;
    owner["username"].as_str().map(Into::into)
}

/// The path that a logical cluster was made at.
pub fn path_of(cluster: &LogicalCluster) -> Option<WorkspacePath> {
    cluster.metadata.annotations.get(PATH)?.parse().ok()
}

/// The host's choices for the logical cluster of a Workspace that needs one. None may come from a
/// client unchecked.
#[derive(Clone, Debug, Default)]
pub struct NewCluster {
    pub(super) owner: Option<String>,
    pub(super) name: Option<ClusterName>,
    pub(super) required_groups: Option<String>,
    pub(super) is_deferred: bool,
    admins: Vec<Subject>,
}

impl NewCluster {
    /// A cluster of this server with a random name, no owner, and its parent's required groups.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records the Workspace's creator as its owner, and makes them its `cluster-admin`. One whom
    /// another cluster issued goes by their [qualified](User::qualified) name.
    #[must_use]
    pub fn owned_by(self, creator: &User) -> Self {
        let name = creator.qualified().name().to_owned();
        Self { owner: Some(name.clone()), ..self.with_admin(Subject::user(name)) }
    }

    /// Makes `subject` its `cluster-admin` too.
    #[must_use]
    pub fn with_admin(mut self, subject: Subject) -> Self {
        if !self.admins.contains(&subject) {
            self.admins.push(subject);
        }
        self
    }

    /// Chooses its name, which must be free.
    #[must_use]
    pub fn named(self, name: ClusterName) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Sets the groups that a user needs to enter it, in place of its parent's.
    #[must_use]
    pub fn with_required_groups(self, groups: impl Into<String>) -> Self {
        Self { required_groups: Some(groups.into()), ..self }
    }

    /// Only names it, for a shard that has another store. That shard calls
    /// [`Lifecycle::create_cluster`], and the Workspace is `Scheduling` until you store it as `Ready`.
    #[must_use]
    pub fn deferred(self) -> Self {
        Self { is_deferred: true, ..self }
    }
}

impl Lifecycle {
    /// Makes `root`, unless it exists. Nobody has any rights there yet.
    pub fn create_root(&self, objects: &dyn Objects, stamp: &mut Stamp) -> Result<Vec<Put>> {
        self.ensure(objects, &WorkspacePath::root(), Workspace::default(), None, stamp)
    }

    /// Makes the [deferred](NewCluster::deferred) cluster of an admitted `workspace`, which is in
    /// `parent` and at `path`, unless it exists. Of `new`, only the admins count. It fails with 409
    /// if another Workspace's cluster has that name.
    pub fn create_cluster(
        &self,
        objects: &dyn Objects,
        (parent, path): (&ClusterName, &WorkspacePath),
        workspace: &Json,
        new: NewCluster,
        stamp: &mut Stamp,
    ) -> Result<Vec<Put>> {
        if self.cluster_of(objects, workspace)?.is_some() {
            return Ok(Vec::new());
        }
        let workspace: Workspace = read(workspace)?;
        let name = workspace.spec.cluster.as_ref();
        let name = name.ok_or_else(|| Status::internal("the Workspace names no cluster"))?;
        if self.logical_cluster(objects, name)?.is_some() {
            return Err(Status::already_exists(&self.logical_clusters, name.as_str()).into());
        }
        let owner = owner_of(&workspace.metadata).map(Subject::user);
        let new = owner.into_iter().fold(new, NewCluster::with_admin);
        self.cluster_objects(name, path, Some(parent), &workspace, new, stamp)
    }

    /// The LogicalCluster, and then the binding of its admins. With no `parent`, `workspace` is
    /// stored nowhere, and gives only its annotations.
    pub(super) fn cluster_objects(
        &self,
        name: &ClusterName,
        path: &WorkspacePath,
        parent: Option<&ClusterName>,
        workspace: &Workspace,
        new: NewCluster,
        stamp: &mut Stamp,
    ) -> Result<Vec<Put>> {
        let mut cluster = LogicalCluster::local();
        let annotations = &mut cluster.metadata.annotations;
        annotations.insert(PATH.into(), path.to_string());
        for key in [OWNER_ANNOTATION, REQUIRED_GROUPS] {
            annotations
                .extend(workspace.metadata.annotations.get(key).map(|it| (key.into(), it.clone())));
        }
        cluster
            .unknown
            .insert("status".into(), json!({"phase": Phase::Ready, "URL": self.url_of(path)}));
        if let Some(parent) = parent {
            cluster = cluster.with_owner(parent, workspace);
        }
        let mut puts = vec![Put::new(&self.logical_clusters, name, json!(cluster), stamp)?];
        let mut admins = new.admins.into_iter();
        if let Some(mut binding) = admins.next().map(ClusterRoleBinding::workspace_admin) {
            binding.subjects.extend(admins);
            puts.push(Put::new(&self.bindings, name, json!(binding), stamp)?);
        }
        Ok(puts)
    }
}
