//! Which cluster a path of the files means, in a tree that tenants have changed.

use std::collections::HashMap;

use kcp_core::json::{Json, Outlined};
use kcp_core::rbac::REQUIRED_GROUPS_ANNOTATION as GROUPS;
use kcp_core::{ClusterName, ObjectKey, ObjectMeta, Quoted, Status, WorkspacePath, api};

use crate::draft::parse;
use crate::kinds::Kind;
use crate::store::Transaction;
use crate::users::tenant_of;

#[derive(Default)]
pub struct Places {
    /// Each Workspace's cluster. A tenant can make one slow to read.
    known: HashMap<ObjectKey, ClusterName>,
    /// The Workspaces that no path of the files may pass.
    closed: HashMap<ObjectKey, Closed>,
}

#[derive(PartialEq)]
enum Closed {
    /// The files make it a mount, though it may have a cluster from before.
    Mount,
    /// A tenant has made its own under that name.
    Foreign,
}

impl Places {
    /// The cluster on this server that holds the objects of `path`. That is a Workspace's own, even
    /// if a tenant has made it a mount.
    pub fn locate(&mut self, it: &Transaction<'_>, path: &WorkspacePath) -> Option<ClusterName> {
        let (lifecycle, kind) = (&it.settings.lifecycle, Kind::named("Workspace").ok()?);
        let below = path.as_str().split_once(':').filter(|_| path.parent().is_some());
        let (start, below) = below.unwrap_or((path.as_str(), ""));
        let start = start.parse().ok().filter(|start| exists(it, start))?;
        below.split_terminator(':').try_fold(start, |parent, name| {
            let key = ObjectKey::new(parent, None, name);
            if !self.known.contains_key(&key) {
                let workspace = parse(it.state.find(kind, &key)?).ok()?;
                self.known.insert(key.clone(), lifecycle.cluster_of(&it.state, &workspace).ok()??);
            }
            self.known.get(&key).filter(|_| !self.closed.contains_key(&key)).cloned()
        })
    }

    pub fn is_foreign(&self, key: &ObjectKey) -> bool {
        self.closed.get(key) == Some(&Closed::Foreign)
    }

    /// Compares a Workspace of the files with the stored one. Call it for all before any is stored.
    pub fn claim(&mut self, it: &Transaction<'_>, key: ObjectKey, sent: &Json) -> api::Result<()> {
        let kind = Kind::named("Workspace")?;
        let Some(stored) = it.state.find(kind, &key).map(|it| parse(it)).transpose()? else {
            return Ok(());
        };
        let mount = &sent["spec"]["mount"];
        if !mount.is_null() && mount["resources"].is_null() {
            self.closed.insert(key, Closed::Mount);
            return Ok(());
        }
        let Some(own) = stored["spec"]["cluster"].as_str() else { return Ok(()) };
        let named = sent["spec"]["cluster"].text().parse::<ClusterName>().ok();
        let groups = &sent["metadata"]["annotations"][GROUPS];
        let metadata = ObjectMeta::read_outline(&stored["metadata"]).map_err(Status::internal)?;
        let is_a_tenants = tenant_of(&metadata).is_some();
        let fault = match named.as_ref().map(|named| (named, named == own)) {
            Some((named, false)) if exists(it, named) => {
                ("spec.cluster", format!("{} is taken", Quoted(named.as_str())))
            }
            None | Some((_, false)) if is_a_tenants => {
                self.closed.insert(key, Closed::Foreign);
                return Ok(());
            }
            Some((_, false)) => {
                ("spec.cluster", format!("the stored Workspace keeps {}", Quoted(own)))
            }
            _ if groups.is_string() && *groups != stored["metadata"]["annotations"][GROUPS] => {
                (GROUPS, "a stored Workspace keeps the groups that it was made with".into())
            }
            _ => return Ok(()),
        };
        Err(Status::invalid(kind, key.name(), [fault]).into())
    }
}

pub fn exists(it: &Transaction<'_>, cluster: &ClusterName) -> bool {
    it.settings.lifecycle.require_cluster(&it.state, cluster).is_ok()
}
