//! Walks the stored tree. It follows `spec.cluster`, which is the server's, and never a link.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Lifecycle, NewCluster, OWNER_ANNOTATION, Objects, Put, owner_annotation, read};
use crate::api::{Result, Stamp};
use crate::json::Json;
use crate::workspace::{LogicalCluster, Workspace};
use crate::{ClusterName, ObjectKey, Status, WorkspacePath};

/// What a store has at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    /// A logical cluster.
    Cluster(ClusterName, Box<LogicalCluster>),
    /// A Workspace, there or above, that is a mount or whose cluster is in another store.
    Elsewhere,
    /// Nothing.
    Missing,
}

impl Lifecycle {
    /// What is at `path`.
    pub fn find(&self, objects: &dyn Objects, path: &WorkspacePath) -> Result<Found> {
        let (mut cluster, below) = path.split_start();
        for name in below.split_terminator(':') {
            let key = ObjectKey::new(cluster, None, name);
            let Some(stored) = objects.get(&self.workspaces, &key)? else {
                return Ok(Found::Missing);
            };
            match own_cluster(&stored).filter(|_| stored["spec"]["mount"].is_null()) {
                Some(child) => cluster = child,
                None => return Ok(Found::Elsewhere),
            }
        }
        Ok(match self.logical_cluster(objects, &cluster)? {
            Some(object) => Found::Cluster(cluster, object.into()),
            None if below.is_empty() => Found::Missing,
            None => Found::Elsewhere,
        })
    }

    /// Makes `workspace` at `path`, and the workspaces above it that are missing. If anything is
    /// there already, nothing changes. A path with no parent gets a logical cluster alone.
    ///
    /// The `owner` is recorded, and given no rights.
    pub fn ensure(
        &self,
        objects: &dyn Objects,
        path: &WorkspacePath,
        mut workspace: Workspace,
        owner: Option<&str>,
        stamp: &mut Stamp,
    ) -> Result<Vec<Put>> {
        if self.find(objects, path)? != Found::Missing {
            return Ok(Vec::new());
        }
        let Some(above) = path.parent() else {
            let annotations = owner.map(|owner| (OWNER_ANNOTATION.into(), owner_annotation(owner)));
            workspace.metadata.annotations = annotations.into_iter().collect();
            let name = path.split_start().0;
            return self.cluster_objects(&name, path, None, &workspace, NewCluster::new(), stamp);
        };
        workspace.metadata.name = path.base().into();
        let mut new = NewCluster::new();
        new.owner = owner.map(Into::into);

        let (mut missing, mut at) = (vec![(workspace, new)], above);
        let (mut cluster, mut parent) = loop {
            match (self.find(objects, &at)?, at.parent()) {
                (Found::Cluster(name, object), _) => break (name, *object),
                (Found::Missing, Some(above)) => {
                    missing.push((Workspace::new(at.base()), NewCluster::new()));
                    at = above;
                }
                _ => return Err(Status::internal(format_args!("{at} is not in this store")).into()),
            }
        };
        let mut puts = Vec::new();
        for (workspace, new) in missing.into_iter().rev() {
            let mut put = Put::new(&self.workspaces, &cluster, json!(workspace), stamp)?;
            let place = (&put.key, &parent);
            let made = self.admit_in(objects, place, None, &mut put.object, new, stamp)?;
            if let Some(first) = made.first() {
                (cluster, parent) = (first.key.cluster().clone(), read(&first.object)?);
            }
            puts.extend(made.into_iter().chain([put]));
        }
        Ok(puts)
    }

    /// The logical cluster of a stored `workspace`, if it has one here. A cluster counts only if its
    /// LogicalCluster names that very Workspace as its owner.
    pub fn cluster_of(
        &self,
        objects: &dyn Objects,
        workspace: &Json,
    ) -> Result<Option<ClusterName>> {
        let (Some(name), Some(uid)) =
            (own_cluster(workspace), workspace["metadata"]["uid"].as_str())
        else {
            return Ok(None);
        };
        let key = ObjectKey::new(name.clone(), None, "cluster");
        let cluster = objects.get(&self.logical_clusters, &key)?;
        Ok(cluster.filter(|it| it["spec"]["owner"]["uid"] == uid).map(|_| name))
    }

    /// The logical clusters that go with a stored `workspace` when it is removed: [its
    /// own](Self::cluster_of), and all below that. Remove every object of each, whatever its finalizers.
    pub fn clusters_below(
        &self,
        objects: &dyn Objects,
        workspace: &Json,
    ) -> Result<Vec<ClusterName>> {
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        let mut pending = Vec::from_iter(self.cluster_of(objects, workspace)?);
        while let Some(name) = pending.pop() {
            if seen.insert(name.clone()) {
                for child in objects.list(&self.workspaces, &name)? {
                    pending.extend(self.cluster_of(objects, &child)?);
                }
                found.push(name);
            }
        }
        Ok(found)
    }
}

fn own_cluster(workspace: &Json) -> Option<ClusterName> {
    workspace["spec"]["cluster"].as_str()?.parse().ok()
}
