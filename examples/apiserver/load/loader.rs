//! Puts the objects of the files in place of the stored ones, whatever a tenant has done to those.

use std::collections::{BTreeMap, HashMap};

use kcp_core::api::{self, Part};
use kcp_core::json::JsonBuf;
use kcp_core::lifecycle::{Found, NewCluster};
use kcp_core::rbac::REQUIRED_GROUPS_ANNOTATION;
use kcp_core::{ClusterName, ObjectKey, Status, WorkspacePath, auth::User};
use kcp_formats::manifest::{ManifestError, Object};

use crate::draft::{Draft, Old, parse};
use crate::kinds::Kind;
use crate::store::{Author, Transaction, exports};

pub const PLACE: &str = "metadata.annotations.kcp.io/cluster";

/// An object of the files, with its place and kind.
pub type Placed<'a> = (WorkspacePath, &'static Kind, &'a Object);

/// The objects whose workspace or export is not there, by their index.
type Missing = BTreeMap<usize, ManifestError>;

pub struct Loader<'t, 's> {
    it: &'t mut Transaction<'s>,
    /// A tenant can make each Workspace on a path slow to read.
    places: HashMap<WorkspacePath, ClusterName>,
    missing: Missing,
}

impl<'t, 's> Loader<'t, 's> {
    /// `objects` start with the Workspaces.
    pub fn run(
        it: &'t mut Transaction<'s>,
        objects: &[Placed<'_>],
    ) -> Result<Missing, ManifestError> {
        let mut loader = Self { it, places: HashMap::new(), missing: Missing::new() };
        let (mut pending, others): (Vec<_>, Vec<_>) =
            objects.iter().enumerate().partition(|(_, (_, kind, _))| kind.kind() == "Workspace");
        // A path may start at a cluster's name, so each round makes at least one more level of the tree.
        loop {
            let waiting = pending.len();
            for (at, placed) in std::mem::take(&mut pending) {
                match loader.locate(&placed.0) {
                    Some(_) => loader.put(at, placed)?,
                    None => pending.push((at, placed)),
                }
            }
            if pending.len() == waiting {
                break;
            }
        }
        pending.into_iter().chain(others).try_for_each(|(at, placed)| loader.put(at, placed))?;
        Ok(loader.missing)
    }

    fn locate(&mut self, path: &WorkspacePath) -> Option<ClusterName> {
        if !self.places.contains_key(path) {
            self.places.insert(path.clone(), locate(self.it, path)?);
        }
        self.places.get(path).cloned()
    }

    fn put(&mut self, at: usize, (path, kind, object): &Placed<'_>) -> Result<(), ManifestError> {
        let Some(cluster) = self.locate(path) else {
            let why = format_args!("no Workspace in the files makes {path} on this server");
            self.missing.insert(at, object.error(PLACE, why));
            return Ok(());
        };
        let fault = |status| object.error("", status);
        let mut draft = self.draft(&cluster, kind, object).map_err(fault)?;
        if let Some(field) = draft.unknown_fields.first() {
            return Err(object.error(field, "unknown field"));
        }
        if let Some((path, name)) = exports::prepare(&mut draft).map_err(fault)? {
            let from = path.map_or(Some(cluster), |path| self.locate(&path));
            let export =
                ObjectKey::new(from.unwrap_or_else(ClusterName::system_admin), None, &name);
            if let Err(status) = self.it.state.bind(&mut draft, &export) {
                self.missing.insert(at, fault(status));
                // What is stored binds another export, which the files have taken away.
                return self.it.remove_at_once(kind, &draft.key).map_err(fault);
            }
        }
        self.save(draft, object).map_err(fault)
    }

    fn draft(
        &mut self,
        cluster: &ClusterName,
        kind: &'static Kind,
        object: &Object,
    ) -> api::Result<Draft> {
        let it = &mut *self.it;
        let (key, sent) = identify(it, cluster, kind, object)?;
        let part = match sent["status"].is_null() || kind.kind() == "Workspace" {
            true => Part::Main,
            false => Part::Whole,
        };
        if let Some(stored) = it.state.find(kind, &key).cloned() {
            let mut update = |part| {
                let old = Some(Old::read(&stored)?);
                Draft::new(kind, key.clone(), sent.clone(), old, part, &mut it.stamp)
            };
            if !parse(&stored)?["metadata"]["deletionTimestamp"].is_string() {
                // The stored status may leave no room, or the stored object may be immutable.
                let updated = update(part).or_else(|_| update(Part::Whole));
                if updated.is_ok() || kind.holds_others() {
                    return updated;
                }
            }
            it.remove_at_once(kind, &key)?;
            if kind.kind() == "Workspace" {
                self.places.clear();
            }
        }
        Draft::new(kind, key, sent, None, part, &mut it.stamp)
    }

    fn save(&mut self, mut draft: Draft, object: &Object) -> api::Result<()> {
        let sent = object.json();
        let named: Option<ClusterName> = sent["spec"]["cluster"].text().parse().ok();
        let groups = sent["metadata"]["annotations"][REQUIRED_GROUPS_ANNOTATION].as_str();
        let new = NewCluster::new().owned_by(&User::new(crate::users::ADMIN));
        let new = named.clone().into_iter().fold(new, NewCluster::named);
        let cluster = groups.into_iter().fold(new, NewCluster::with_required_groups);
        self.it.save(&mut draft, &Author { cluster, account: None })?;
        // A stored Workspace keeps its cluster, and what the files put in the named one would go astray.
        if let Some(named) = named.filter(|_| draft.kind.kind() == "Workspace")
            && draft.value["spec"]["cluster"].as_str().is_some_and(|own| own != named.as_str())
            && self.it.settings.lifecycle.require_cluster(&self.it.state, &named).is_ok()
        {
            let fault = [("spec.cluster", format!("\"{named}\" is taken"))];
            return Err(Status::invalid(draft.kind, draft.key.name(), fault).into());
        }
        Ok(())
    }
}

/// The cluster on this server that holds the objects of `path`.
pub fn locate(it: &Transaction<'_>, path: &WorkspacePath) -> Option<ClusterName> {
    let lifecycle = &it.settings.lifecycle;
    if let Ok(Found::Cluster(cluster, _)) = lifecycle.find(&it.state, path) {
        return Some(cluster);
    }
    // A mount has a cluster too, if it picks resources or was a plain workspace before.
    let key = ObjectKey::new(locate(it, &path.parent()?)?, None, path.base());
    let workspace = parse(it.state.find(Kind::named("Workspace").ok()?, &key)?).ok()?;
    lifecycle.cluster_of(&it.state, &workspace).ok()?
}

fn identify(
    it: &mut Transaction<'_>,
    cluster: &ClusterName,
    kind: &'static Kind,
    object: &Object,
) -> api::Result<(ObjectKey, JsonBuf)> {
    let (mut sent, namespace) = (object.json().to_owned(), object.namespace().unwrap_or("default"));
    let key = api::identify(kind, cluster, Some(namespace), None, &mut sent, &mut it.stamp)?;
    if let Some(namespace) = key.namespace() {
        it.ensure_namespace(cluster, namespace)?;
    }
    // A file that was saved from a server has that server's.
    for field in ["uid", "resourceVersion", "managedFields"] {
        sent.remove(&["metadata", field]);
    }
    Ok((key, sent))
}
