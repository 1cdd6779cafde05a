//! Which cluster a path of the files means, in a tree that tenants have changed.

use std::collections::{HashMap, HashSet};

use kcp_core::json::{Json, Outlined};
use kcp_core::lifecycle::{Found, owner_of};
use kcp_core::rbac::REQUIRED_GROUPS_ANNOTATION as GROUPS;
use kcp_core::{ClusterName, ObjectKey, ObjectMeta, Quoted, Status, WorkspacePath, api};

use crate::draft::parse;
use crate::kinds::Kind;
use crate::store::Transaction;
use crate::users::{ADMIN, tenant_of};

#[derive(Clone, Default)]
pub struct Places {
    /// The clusters that the files' Workspaces name, which are theirs whoever made them.
    named: HashSet<ClusterName>,
    /// Each Workspace's cluster. A tenant can make one slow to read.
    known: HashMap<ObjectKey, ClusterName>,
    /// The Workspaces that no path of the files may pass.
    closed: HashMap<ObjectKey, Closed>,
}

#[derive(Clone, PartialEq)]
enum Closed {
    /// The files make it a mount, though it may have a cluster from before.
    Mount,
    /// A tenant made it, or had the server make it anew.
    Foreign,
}

impl Places {
    pub fn new<'a>(workspaces: impl Iterator<Item = &'a Json>) -> Self {
        Self { named: workspaces.filter_map(cluster_in).collect(), ..Self::default() }
    }

    /// The cluster on this server that holds the objects of `path`. That is a Workspace's own, even
    /// if a tenant has made it a mount.
    pub fn locate(&mut self, it: &Transaction<'_>, path: &WorkspacePath) -> Option<ClusterName> {
        let (lifecycle, kind) = (&it.settings.lifecycle, Kind::named("Workspace").ok()?);
        let (start, below) = Some(path.split_start()).filter(|(start, _)| exists(it, start))?;
        below.split_terminator(':').try_fold(start, |parent, name| {
            let key = ObjectKey::new(parent, None, name);
            if !self.known.contains_key(&key) {
                let workspace = parse(it.state.find(kind, &key)?).ok()?;
                self.known.insert(key.clone(), lifecycle.cluster_of(&it.state, &workspace).ok()??);
                if self.is_a_tenants(it, &workspace) {
                    self.closed.entry(key.clone()).or_insert(Closed::Foreign);
                }
            }
            self.known.get(&key).filter(|_| !self.closed.contains_key(&key)).cloned()
        })
    }

    /// Whoever may delete a Workspace can make another of its name. Only a home's path says whose
    /// it is.
    fn is_a_tenants(&self, it: &Transaction<'_>, workspace: &Json) -> bool {
        let Some(cluster) = cluster_in(workspace).filter(|own| !self.named.contains(own)) else {
            return false;
        };
        let Ok(metadata) = ObjectMeta::read_outline(&workspace["metadata"]) else { return true };
        tenant_of(&metadata).is_some_and(|tenant| {
            let home = it.settings.homes.home_of(&tenant).ok();
            let home = home.and_then(|home| it.settings.lifecycle.find(&it.state, &home).ok());
            !matches!(home, Some(Found::Cluster(home, _)) if home == cluster)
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
        let named = cluster_in(sent);
        let groups = &sent["metadata"]["annotations"][GROUPS];
        let metadata = ObjectMeta::read_outline(&stored["metadata"]).map_err(Status::internal)?;
        let is_theirs = named.as_ref().is_some_and(|named| named == own)
            || owner_of(&metadata).as_deref() == Some(ADMIN);
        let invalid = |fault| Err(Status::invalid(kind, key.name(), [fault]).into());
        let conflict = match named.filter(|named| named != own) {
            Some(named) if exists(it, &named) => {
                return invalid(("spec.cluster", format!("{} is taken", Quoted(named.as_str()))));
            }
            Some(_) => {
                Some(("spec.cluster", format!("the stored Workspace keeps {}", Quoted(own))))
            }
            None if groups.is_string() && *groups != stored["metadata"]["annotations"][GROUPS] => {
                Some((GROUPS, "a stored Workspace keeps the groups that it was made with".into()))
            }
            None => None,
        };
        match conflict {
            Some(fault) if is_theirs => return invalid(fault),
            None if !self.is_a_tenants(it, &stored) => {}
            _ => _ = self.closed.insert(key, Closed::Foreign),
        }
        Ok(())
    }
}

pub fn cluster_in(workspace: &Json) -> Option<ClusterName> {
    workspace["spec"]["cluster"].text().parse().ok()
}

fn exists(it: &Transaction<'_>, cluster: &ClusterName) -> bool {
    it.settings.lifecycle.require_cluster(&it.state, cluster).is_ok()
}
