//! What the layer asks a store to write.

use kcp_core::WorkspacePath;
use kcp_core::workspace::{HOME_BUCKET_TYPE, HOME_TYPE, TenancyApi, Workspace};
use serde_json::{Value, json};

const OWNER_ANNOTATION: &str = "experimental.tenancy.kcp.io/owner";
const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const RBAC_VERSION: &str = "rbac.authorization.k8s.io/v1";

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
        let owner = self.owner().map(|owner| json!({"username": owner}).to_string());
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
    /// In the bucket, if there is one, a ClusterRole and its binding let the owner `get` the home's
    /// Workspace. In the home, a binding makes them `cluster-admin`. That one comes last, so a store
    /// that writes in order may take its presence for the whole grant.
    pub fn objects(&self) -> Vec<(WorkspacePath, Value)> {
        let mut objects = Vec::new();
        if let Some(bucket) = self.home.parent() {
            let name = format!("system:kcp:tenancy:home-owner:{}", self.home.base());
            let role = json!({
                "apiVersion": RBAC_VERSION,
                "kind": "ClusterRole",
                "metadata": {"name": name},
                "rules": [{
                    "verbs": ["get"],
                    "apiGroups": [self.api.group()],
                    "resources": [TenancyApi::RESOURCE],
                    "resourceNames": [self.home.base()],
                }],
            });
            objects.extend([(bucket.clone(), role), (bucket, self.binding(&name, &name))]);
        }
        objects.push((self.home.clone(), self.binding("workspace-admin", "cluster-admin")));
        objects
    }

    fn binding(&self, name: &str, role: &str) -> Value {
        json!({
            "apiVersion": RBAC_VERSION,
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": RBAC_GROUP, "kind": "User", "name": self.owner}],
        })
    }
}
