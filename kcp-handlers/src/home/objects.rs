//! What the layer asks a store to write.

use kcp_core::WorkspacePath;
use kcp_core::lifecycle::{OWNER_ANNOTATION, owner_annotation};
use kcp_core::rbac::{self, ClusterRole, ClusterRoleBinding, PolicyRule, Subject};
use kcp_core::workspace::{HOME_BUCKET_TYPE, HOME_TYPE, TenancyApi, Workspace};
use serde_json::{Value, json};

/// A bucket or a home to [create](super::HomeStore::create).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewWorkspace {
    path: WorkspacePath,
    owner: Option<String>,
    api: TenancyApi,
}

impl NewWorkspace {
    pub(super) fn new(path: &WorkspacePath, owner: Option<&str>, api: TenancyApi) -> Self {
        Self { path: path.clone(), owner: owner.map(Into::into), api }
    }

    /// Where it goes. A hashed home's path has no parent: it is the name of a logical cluster to
    /// create, with no Workspace that leads to it.
    pub fn path(&self) -> &WorkspacePath {
        &self.path
    }

    /// The name of the user whose home it is; `None` for a bucket.
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// The object to store in the parent: of type `home` or `homebucket`, with a home's owner in
    /// kcp's annotation. Its cluster and status are for the store to add.
    pub fn object(&self) -> Workspace {
        let mut workspace = Workspace::new(self.path.base());
        workspace.api_version = self.api.api_version();
        let type_ = if self.owner.is_some() { HOME_TYPE } else { HOME_BUCKET_TYPE };
        workspace.spec.unknown.insert("type".into(), json!({"name": type_, "path": "root"}));
        let owner = self.owner().map(owner_annotation);
        workspace.metadata.annotations.extend(owner.map(|owner| (OWNER_ANNOTATION.into(), owner)));
        workspace
    }
}

/// The rights to [give](super::HomeStore::grant) a home's owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    home: WorkspacePath,
    owner: String,
    api: TenancyApi,
}

impl Grant {
    pub(super) fn new(home: &WorkspacePath, owner: &str, api: TenancyApi) -> Self {
        Self { home: home.clone(), owner: owner.into(), api }
    }

    /// The home.
    pub fn home(&self) -> &WorkspacePath {
        &self.home
    }

    /// The name of its owner.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// The rights as cluster-scoped RBAC objects, each with the workspace that it belongs in.
    ///
    /// In the bucket, if there is one, a ClusterRole and its binding let the owner enter it and `get`
    /// the home's Workspace. In the home, a binding makes them `cluster-admin`. That one comes last,
    /// so a store that writes in order may take its presence for the whole grant.
    pub fn objects(&self) -> Vec<(WorkspacePath, Value)> {
        self.rbac_objects().into_iter().map(|(path, object)| (path, json!(object))).collect()
    }

    pub(super) fn rbac_objects(&self) -> Vec<(WorkspacePath, rbac::Object)> {
        let owner = Subject::user(&self.owner);
        let mut objects = Vec::new();
        if let Some(bucket) = self.home.parent() {
            let name = format!("system:kcp:tenancy:home-owner:{}", self.home.base());
            let get = PolicyRule::resources(&["get"], &[self.api.group()], &[TenancyApi::RESOURCE]);
            let role = ClusterRole::new(
                &name,
                [get.with_names(&[self.home.base()]), PolicyRule::access()],
            );
            let binding = ClusterRoleBinding::new(&name, &name, [owner.clone()]);
            objects.extend([(bucket.clone(), role.into()), (bucket, binding.into())]);
        }
        objects.push((self.home.clone(), ClusterRoleBinding::workspace_admin(owner).into()));
        objects
    }
}
