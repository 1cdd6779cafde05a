//! The store as the home layer sees it.
//!
//! This server has no RBAC. Owning a logical cluster is the whole right, and a home is made with its
//! owner in one step, so it is never pending and there is nothing left to grant.

use kcp_core::workspace::Workspace;
use kcp_core::{BoxError, ClusterName, ObjectKey, WorkspacePath};
use kcp_handlers::home::{Grant, HomeStore, NewWorkspace, StoredWorkspace};
use serde_json::json;

use super::workspaces::cluster_of;
use super::{Mode, State, Store, Tenant};
use crate::draft::Draft;
use crate::kinds::WORKSPACE;

impl HomeStore for Store {
    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
        Ok(self.read().describe(path))
    }

    fn get_now(&self, path: &WorkspacePath) -> Option<Result<Option<StoredWorkspace>, BoxError>> {
        Some(Ok(self.read().describe(path)))
    }

    async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
        self.write().ensure_workspace(new.path(), new.object(), new.owner())
    }

    async fn grant(&self, _: &Grant) -> Result<(), BoxError> {
        Ok(())
    }
}

impl State {
    fn describe(&self, path: &WorkspacePath) -> Option<StoredWorkspace> {
        let cluster = match path.parent() {
            None => path.to_name()?,
            Some(parent) => {
                let key = ObjectKey::new(self.locate(&parent)?, None, path.base());
                let workspace = self.find(&WORKSPACE, &key)?;
                if !workspace.value["spec"]["mount"].is_null() {
                    return Some(StoredWorkspace::unschedulable("a mount is in its way"));
                }
                cluster_of(workspace)?
            }
        };
        let stored = StoredWorkspace::ready().with_owner(self.tenant(&cluster)?.owner.as_deref());
        Some(stored.with_granted(true).with_cluster(cluster))
    }

    fn ensure_workspace(
        &mut self,
        path: &WorkspacePath,
        workspace: Workspace,
        owner: Option<&str>,
    ) -> Result<(), BoxError> {
        if self.describe(path).is_some() {
            return Ok(());
        }
        let tenant = Tenant { path: path.clone(), owner: owner.map(Into::into) };
        let Some(parent) = path.parent() else {
            let cluster: ClusterName = path.as_str().parse()?;
            return Ok(self.add_cluster(&cluster, tenant)?);
        };
        // `root:users` is made on demand, so that it comes back if an admin deletes it.
        self.ensure_workspace(&parent, Workspace::new(parent.base()), None)?;
        let parent = self.locate(&parent).ok_or_else(|| format!("{parent} is not served here"))?;
        let draft = Draft::new(&WORKSPACE, None, json!(workspace))?;
        let created = self.create(&parent, draft, Mode::Trusted)?;
        self.tenants.extend(cluster_of(&created).map(|cluster| (cluster, tenant)));
        Ok(())
    }
}
