//! The [`HomeStore`] of a host whose workspaces follow a [`Lifecycle`].

use std::sync::Arc;

use kcp_core::api::{Result, Stamp};
use kcp_core::discovery::ApiResource;
use kcp_core::lifecycle::{Found, Lifecycle, Objects, Put, owner_of};
use kcp_core::rbac::{ClusterRoleBinding, Subject};
use kcp_core::{BoxError, ClusterName, ObjectKey, Status, WorkspacePath};
use serde_json::json;

use super::{Grant, HomeStore, NewWorkspace, StoredWorkspace};

/// A store that runs a function in a transaction.
pub trait Transact: Send + Sync {
    /// Runs `look` on one state of the store. It must see no write that the resolver and the
    /// authorizer have not yet been told of.
    fn read<T: Send + 'static>(
        &self,
        look: impl FnOnce(&dyn Objects) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send;

    /// Runs `plan` and stores all that it gives, or nothing, with no other write in between.
    fn write(
        &self,
        plan: impl FnOnce(&dyn Objects, &mut Stamp) -> Result<Vec<Put>> + Send + 'static,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// Keeps homes as ordinary workspaces, with their owners' rights as RBAC objects.
///
/// The workspace at the scheme's prefix is made with the first home. If tenants may create workspaces
/// beside it, [make](Lifecycle::ensure) it before you serve, or one could make it first. A home's owner is in its LogicalCluster, which
/// [clients only read](ApiResource::logical_clusters).
#[derive(Clone, Debug)]
pub struct Homes<S> {
    store: S,
    rules: Arc<Rules>,
}

#[derive(Debug)]
struct Rules {
    lifecycle: Lifecycle,
    rbac: [ApiResource; 4],
}

impl<S: Transact> Homes<S> {
    /// Keeps them in `store`.
    pub fn new(store: S, lifecycle: Lifecycle) -> Self {
        Self { store, rules: Arc::new(Rules { lifecycle, rbac: ApiResource::rbac() }) }
    }
}

impl<S: Transact> HomeStore for Homes<S> {
    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
        let (rules, path) = (Arc::clone(&self.rules), path.clone());
        Ok(self.store.read(move |objects| rules.describe(objects, &path)).await?)
    }

    async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
        let (rules, new) = (Arc::clone(&self.rules), new.clone());
        let created = self.store.write(move |objects, stamp| {
            rules.lifecycle.ensure(objects, new.path(), new.object(), new.owner(), stamp)
        });
        Ok(created.await?)
    }

    async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
        let (rules, grant) = (Arc::clone(&self.rules), grant.clone());
        Ok(self.store.write(move |objects, stamp| rules.grant(objects, &grant, stamp)).await?)
    }
}

impl Rules {
    fn cluster_at(&self, objects: &dyn Objects, path: &WorkspacePath) -> Result<ClusterName> {
        match self.lifecycle.find(objects, path)? {
            Found::Cluster(name, _) => Ok(name),
            _ => Err(Status::internal(format_args!("{path} is not in this store")).into()),
        }
    }

    fn describe(
        &self,
        objects: &dyn Objects,
        path: &WorkspacePath,
    ) -> Result<Option<StoredWorkspace>> {
        let (name, cluster) = match self.lifecycle.find(objects, path)? {
            Found::Cluster(name, cluster) => (name, cluster),
            Found::Elsewhere => {
                return Ok(Some(StoredWorkspace::unschedulable("a mount is in its way")));
            }
            Found::Missing => return Ok(None),
        };
        let mut stored = StoredWorkspace::ready();
        if let Some(owner) = owner_of(&cluster.metadata) {
            let [_, bindings, ..] = &self.rbac;
            let binding = ClusterRoleBinding::workspace_admin(Subject::user(&owner));
            let is_bound =
                objects.get(bindings, &ObjectKey::of(name.clone(), &binding.metadata))?.is_some();
            stored = stored.with_owner(&*owner).with_granted(is_bound);
        }
        if let Some(time) = cluster.metadata.creation_timestamp {
            stored = stored.with_creation_time(time.into());
        }
        Ok(Some(stored.with_cluster(name)))
    }

    fn grant(&self, objects: &dyn Objects, grant: &Grant, stamp: &mut Stamp) -> Result<Vec<Put>> {
        let mut puts = Vec::new();
        for (path, object) in grant.rbac_objects() {
            let resource = self.rbac.iter().find(|it| it.plural() == object.resource());
            let resource = resource.ok_or_else(Status::no_such_resource)?;
            let put = Put::new(resource, &self.cluster_at(objects, &path)?, json!(object), stamp)?;
            if objects.get(resource, &put.key)?.is_none() {
                puts.push(put);
            }
        }
        Ok(puts)
    }
}
