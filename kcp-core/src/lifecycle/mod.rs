//! A workspace's life, as steps that a store carries out.
//!
//! [`Lifecycle`] reads a transaction's [`Objects`] and writes nothing. It says which objects to
//! [`Put`] and which clusters to empty, and the store does so in that same transaction.
//!
//! ```
//! use std::collections::HashMap;
//!
//! use kcp_core::api::{self, Result, Stamp};
//! use kcp_core::lifecycle::{Lifecycle, NewCluster, Objects, Put};
//! use kcp_core::{ClusterName, ObjectKey, auth::User, discovery::ApiResource, json::JsonBuf};
//! use serde_json::json;
//!
//! #[derive(Default)]
//! struct Store(HashMap<(ApiResource, ObjectKey), JsonBuf>);
//!
//! impl Objects for Store {
//!     fn get(&self, resource: &ApiResource, key: &ObjectKey) -> Result<Option<JsonBuf>> {
//!         Ok(self.0.get(&(resource.clone(), key.clone())).cloned())
//!     }
//!
//!     fn list(&self, resource: &ApiResource, cluster: &ClusterName) -> Result<Vec<JsonBuf>> {
//!         let found = self.0.iter().filter(|((own, key), _)| own == resource && key.cluster() == cluster);
//!         Ok(found.map(|(_, object)| object.clone()).collect())
//!     }
//! }
//!
//! let lifecycle = Lifecycle::new("https://kcp.example.com".parse()?);
//! let (mut store, mut stamp) = (Store::default(), Stamp::new(std::time::SystemTime::now(), [7; 32]));
//! for Put { resource, key, object } in lifecycle.create_root(&store, &mut stamp)? {
//!     store.0.insert((resource, key), object);
//! }
//!
//! let sent = json!({"metadata": {"name": "team"}, "spec": {"cluster": "root"}});
//! let mut team = Put::new(lifecycle.workspaces(), &ClusterName::root(), sent, &mut stamp)?;
//! let new = NewCluster::new().owned_by(&User::new("alice"));
//! let puts = lifecycle.admit(&store, &team.key, None, &mut team.object, new, &mut stamp)?;
//! assert_eq!(Vec::from_iter(puts.iter().map(|put| put.resource.kind())), ["LogicalCluster", "ClusterRoleBinding"]);
//! assert_ne!(team.object["spec"]["cluster"], "root");
//! assert_eq!(team.object["spec"]["URL"], "https://kcp.example.com/clusters/root:team");
//! # Ok::<(), kcp_core::BoxError>(())
//! ```

mod admit;
mod cluster;
#[cfg(feature = "index")]
mod feed;
mod tree;

pub use cluster::{NewCluster, OWNER_ANNOTATION, owner_annotation, owner_of, path_of};
pub use tree::Found;

use crate::api::{self, Result, Stamp};
use crate::discovery::ApiResource;
use crate::json::{Json, JsonBuf, Outlined};
use crate::resolve::TargetUrl;
use crate::workspace::{LogicalCluster, TenancyApi};
use crate::{ClusterName, ObjectKey, Status, WorkspacePath};

/// What a transaction sees of a store.
pub trait Objects {
    /// One object, if it exists.
    fn get(&self, resource: &ApiResource, key: &ObjectKey) -> Result<Option<JsonBuf>>;

    /// The objects of a resource in one logical cluster.
    fn list(&self, resource: &ApiResource, cluster: &ClusterName) -> Result<Vec<JsonBuf>>;
}

/// A new object to store. It lacks only its [revision](api::set_revision).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Put {
    /// What it is.
    pub resource: ApiResource,
    /// Where it goes.
    pub key: ObjectKey,
    /// The object.
    pub object: JsonBuf,
}

impl Put {
    /// Checks and stamps an object that the server itself makes in `cluster`.
    pub fn new(
        resource: &ApiResource,
        cluster: &ClusterName,
        object: impl Into<JsonBuf>,
        stamp: &mut Stamp,
    ) -> Result<Self> {
        let mut object = object.into();
        let namespace = object["metadata"]["namespace"].as_str().map(str::to_owned);
        let key = api::identify(resource, cluster, namespace.as_deref(), None, &mut object, stamp)?;
        api::prepare_create(resource, &key, &mut object, stamp)?;
        Ok(Self { resource: resource.clone(), key, object })
    }
}

/// The rules by which workspaces are made, changed and removed.
#[derive(Clone, Debug)]
pub struct Lifecycle {
    external_url: TargetUrl,
    workspaces: ApiResource,
    logical_clusters: ApiResource,
    bindings: ApiResource,
}

impl Lifecycle {
    /// `external_url` is where clients reach this server. A workspace's URL is that and
    /// `/clusters/<path>`.
    pub fn new(external_url: TargetUrl) -> Self {
        let [_, bindings, ..] = ApiResource::rbac();
        let workspaces = ApiResource::workspaces(TenancyApi::default());
        Self {
            external_url,
            workspaces,
            logical_clusters: ApiResource::logical_clusters(),
            bindings,
        }
    }

    /// Sets the API in which Workspaces are stored.
    #[must_use]
    pub fn tenancy_api(self, api: TenancyApi) -> Self {
        Self { workspaces: ApiResource::workspaces(api), ..self }
    }

    /// The resource whose writes must pass [`admit`](Self::admit).
    pub fn workspaces(&self) -> &ApiResource {
        &self.workspaces
    }

    /// The LogicalCluster of `cluster`, or 404. Ask before you create any object: its workspace may
    /// have been deleted since the request was authorized.
    pub fn require_cluster(
        &self,
        objects: &dyn Objects,
        cluster: &ClusterName,
    ) -> Result<LogicalCluster> {
        let gone = || Status::failure(http::StatusCode::NOT_FOUND, "the workspace was deleted");
        Ok(self.logical_cluster(objects, cluster)?.ok_or_else(gone)?)
    }

    fn logical_cluster(
        &self,
        objects: &dyn Objects,
        cluster: &ClusterName,
    ) -> Result<Option<LogicalCluster>> {
        let key = ObjectKey::new(cluster.clone(), None, "cluster");
        objects.get(&self.logical_clusters, &key)?.as_deref().map(read).transpose()
    }

    fn url_of(&self, path: &WorkspacePath) -> String {
        format!("{}/clusters/{path}", self.external_url)
    }
}

/// A stored object as its type.
fn read<T: Outlined>(stored: &Json) -> Result<T> {
    let unreadable =
        |error| Status::internal(format_args!("a stored object is unreadable: {error}"));
    Ok(T::read_outline(stored).map_err(unreadable)?)
}
