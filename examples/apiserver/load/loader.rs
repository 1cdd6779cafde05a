//! Puts the objects of the files in place of the stored ones, whatever a tenant has done to those.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kcp_core::api::{self, Part};
use kcp_core::json::JsonBuf;
use kcp_core::lifecycle::NewCluster;
use kcp_core::rbac::REQUIRED_GROUPS_ANNOTATION;
use kcp_core::{ClusterName, ObjectKey, WorkspacePath, auth::User};
use kcp_formats::manifest::{ManifestError, Object};

use super::places::{Places, cluster_in};
use crate::draft::{Draft, Old};
use crate::kinds::Kind;
use crate::store::{Author, Transaction, exports};

pub const PLACE: &str = "metadata.annotations.kcp.io/cluster";

/// An object of the files.
pub struct Placed<'a> {
    /// Where it stands among all of them.
    pub index: usize,
    pub path: WorkspacePath,
    pub kind: &'static Kind,
    pub object: &'a Object,
}

/// What could not be put.
#[derive(Default)]
pub struct Skipped {
    /// Why, for each object, in the order of the load.
    pub errors: BTreeMap<usize, ManifestError>,
    /// The stored Workspaces that are in the way of the files' own.
    pub namesakes: Vec<ObjectKey>,
}

pub struct Loader<'t, 's> {
    it: &'t mut Transaction<'s>,
    places: Places,
    /// The index of what was put under each key, since two paths may lead to one cluster.
    indexes: HashMap<(usize, ObjectKey), usize>,
    skipped: Skipped,
}

impl<'t, 's> Loader<'t, 's> {
    /// `objects` start with the Workspaces.
    pub fn run(
        it: &'t mut Transaction<'s>,
        objects: &[Placed<'_>],
    ) -> Result<Skipped, ManifestError> {
        let (mut pending, others): (Vec<_>, Vec<_>) =
            objects.iter().enumerate().partition(|(_, it)| it.kind.kind() == "Workspace");
        let places = Places::new(pending.iter().map(|(_, it)| it.object.json()));
        // First, since each takes along what is below it.
        let mut before = places.clone();
        for (_, Placed { path, kind, object, .. }) in &pending {
            if let Some(parent) = before.locate(it, path) {
                let key = ObjectKey::new(parent, None, object.name());
                remaining(it, kind, &key).map_err(|status| object.error("", status))?;
            }
        }
        let mut loader = Self { it, places, indexes: HashMap::new(), skipped: Skipped::default() };
        for (_, Placed { path, object, .. }) in &pending {
            if let Some(parent) = loader.locate(path) {
                let key = ObjectKey::new(parent, None, object.name());
                let claimed = loader.places.claim(loader.it, key, object.json());
                claimed.map_err(|status| object.error("", status))?;
            }
        }
        // A path may start at a cluster's name, so each round makes at least one more level of the tree.
        loop {
            let waiting = pending.len();
            for (at, placed) in std::mem::take(&mut pending) {
                match loader.locate(&placed.path) {
                    Some(_) => loader.put(at, placed)?,
                    None => pending.push((at, placed)),
                }
            }
            if pending.len() == waiting {
                break;
            }
        }
        pending.into_iter().chain(others).try_for_each(|(at, placed)| loader.put(at, placed))?;
        Ok(loader.skipped)
    }

    fn locate(&mut self, path: &WorkspacePath) -> Option<ClusterName> {
        self.places.locate(self.it, path)
    }

    fn put(&mut self, at: usize, placed: &Placed<'_>) -> Result<(), ManifestError> {
        let &Placed { index, ref path, kind, object } = placed;
        let Some(cluster) = self.locate(path) else {
            let why = format_args!(
                "no Workspace in the files makes {path} on this server; one that a tenant made is \
                 reached only by its cluster's name"
            );
            self.skipped.errors.insert(at, object.error(PLACE, why));
            return Ok(());
        };
        let fault = |status| object.error("", status);
        let (key, sent) = identify(self.it, &cluster, kind, object).map_err(fault)?;
        if kind.kind() == "Workspace" && self.places.is_foreign(&key) {
            let why = "another Workspace has that name now: give its spec.cluster to take it";
            self.skipped.errors.insert(at, object.error("", why));
            self.skipped.namesakes.push(key);
            return Ok(());
        }
        let latest = self.indexes.entry((kind.index, key.clone())).or_default();
        *latest = index.max(*latest);
        if *latest > index {
            return Ok(());
        }
        let mut draft = self.draft(kind, key, sent).map_err(fault)?;
        if let Some(field) = draft.unknown_fields.first() {
            return Err(object.error(field, "unknown field"));
        }
        if let Some((path, name)) = exports::prepare(&mut draft).map_err(fault)? {
            let from = path.map_or(Some(cluster), |path| self.locate(&path));
            let export =
                ObjectKey::new(from.unwrap_or_else(ClusterName::system_admin), None, &name);
            if let Err(status) = self.it.state.bind(&mut draft, &export) {
                self.skipped.errors.insert(at, fault(status));
                // What is stored binds another export, which the files have taken away.
                return self.it.remove_at_once(kind, &draft.key).map_err(fault);
            }
        }
        self.save(draft, object).map_err(fault)
    }

    fn draft(&mut self, kind: &'static Kind, key: ObjectKey, sent: JsonBuf) -> api::Result<Draft> {
        let it = &mut *self.it;
        let part = match sent["status"].is_null() || kind.kind() == "Workspace" {
            true => Part::Main,
            false => Part::Whole,
        };
        if let Some(old) = remaining(it, kind, &key)? {
            let stored = Arc::clone(&old.stored);
            let mut update = |old, part| {
                Draft::new(kind, key.clone(), sent.clone(), Some(old), part, &mut it.stamp)
            };
            // The stored status may leave no room, or the stored object may be immutable.
            let updated = update(old, part).or_else(|_| update(Old::read(&stored)?, Part::Whole));
            if updated.is_ok() || kind.holds_others() {
                return updated;
            }
            it.remove_at_once(kind, &key)?;
        }
        Draft::new(kind, key, sent, None, part, &mut it.stamp)
    }

    fn save(&mut self, mut draft: Draft, object: &Object) -> api::Result<()> {
        let sent = object.json();
        let groups = sent["metadata"]["annotations"][REQUIRED_GROUPS_ANNOTATION].as_str();
        let new = NewCluster::new().owned_by(&User::new(crate::users::ADMIN));
        let new = cluster_in(sent).into_iter().fold(new, NewCluster::named);
        let cluster = groups.into_iter().fold(new, NewCluster::with_required_groups);
        self.it.save(&mut draft, &Author { cluster, account: None }).map(drop)
    }
}

/// The stored object, unless it is being deleted. Then this finishes the deletion.
fn remaining(
    it: &mut Transaction<'_>,
    kind: &'static Kind,
    key: &ObjectKey,
) -> api::Result<Option<Old>> {
    let mut old = it.state.find(kind, key).map(Old::read).transpose()?;
    if old.take_if(|old| old.value["metadata"]["deletionTimestamp"].is_string()).is_some() {
        it.remove_at_once(kind, key)?;
    }
    Ok(old)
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
