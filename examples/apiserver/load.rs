//! What a start puts in the store: root, and the objects of `-f`.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use kcp_core::api::{self, Part};
use kcp_core::json::JsonBuf;
use kcp_core::lifecycle::{Found, NewCluster};
use kcp_core::rbac::{REQUIRED_GROUPS_ANNOTATION, home_policy};
use kcp_core::{ClusterName, ObjectKey, ObjectMeta, Status, Verb, WorkspacePath, auth::User};
use kcp_examples::terminal;
use kcp_formats::manifest::{ManifestError, Object};
use kcp_registry::GlobalNamespace;
use serde::Deserialize;
use serde_json::json;

use crate::draft::{Draft, Old, parse};
use crate::kinds::{DISCOVERY, Kind};
use crate::store::{Author, Store, Transaction, exports};

const PLACE: &str = "metadata.annotations.kcp.io/cluster";

/// Makes root the first time, and gives each workspace the server's present URL.
pub fn prepare(it: &mut Transaction<'_>, url: &str, has_root: bool) -> api::Result<()> {
    if has_root {
        make_root(it)?;
    }
    let (before, clusters) = (it.state.clone(), Kind::named("LogicalCluster")?);
    let first =
        before.within(clusters, (None, None), None).next().map(|it| parse(it)).transpose()?;
    let Some(old) =
        first.as_ref().and_then(|it| Some(it["status"]["URL"].text().rsplit_once("/clusters/")?.0))
    else {
        return Ok(());
    };
    for (kind, field) in [(clusters, "status"), (Kind::named("Workspace")?, "spec")]
        .into_iter()
        .filter(|_| old != url)
    {
        for object in before.within(kind, (None, None), None) {
            let mut value = parse(object)?;
            if let Some(path) = value[field]["URL"]
                .text()
                .strip_prefix(old)
                .filter(|_| value["spec"]["mount"].is_null())
            {
                value.set(&[field, "URL"], format!("{url}{path}"));
                it.put(kind, &object.key, &mut value);
            }
        }
    }
    Ok(())
}

fn make_root(it: &mut Transaction<'_>) -> api::Result<()> {
    let puts = it.settings.lifecycle.create_root(&it.state, &mut it.stamp)?;
    if !puts.is_empty() {
        it.put_new(puts, None)?;
        it.ensure_namespace(&ClusterName::root(), GlobalNamespace::default().as_str())?;
        for object in home_policy(Default::default()) {
            it.ensure(Kind::named(object.kind())?, &ClusterName::root(), json!(object))?;
        }
    }
    Ok(())
}

/// An object of the files, with its place and kind.
type Placed<'a> = (WorkspacePath, &'static Kind, &'a Object);

enum Refusal {
    /// The object is sound, but cannot replace the stored one.
    Conflict(ManifestError),
    Other(ManifestError),
}

impl From<ManifestError> for Refusal {
    fn from(error: ManifestError) -> Self {
        Self::Other(error)
    }
}

/// Applies the objects, or none if one is bad. They may come in any order.
pub async fn load(store: &Store, objects: Vec<Object>) -> Result<()> {
    Ok(store.transact(false, move |it| load_in(it, &objects)).await?)
}

/// Tenants write the store, so an object that only the store keeps out must not stop the start.
fn load_in(it: &mut Transaction<'_>, objects: &[Object]) -> api::Result<()> {
    let objects = in_order(objects).map_err(Status::bad_request)?;
    let refused = put_all(it, &objects);
    if refused.is_empty() {
        return Ok(());
    }
    let mut empty = it.on_an_empty_store()?;
    if locate(it, &WorkspacePath::root()).is_some() {
        make_root(&mut empty)?;
    }
    let bad = HashSet::<_>::from_iter(put_all(&mut empty, &objects).into_iter().map(|(at, _)| at));
    let mut notes = String::new();
    for (at, refusal) in refused {
        match refusal {
            Refusal::Other(error) if bad.contains(&at) => {
                return Err(Status::bad_request(error).into());
            }
            Refusal::Conflict(error) | Refusal::Other(error) => {
                let error = error.to_string();
                notes +=
                    &format!("{}: skipped, because of what is stored\n", terminal::safe(&error));
            }
        }
    }
    eprint!("{notes}");
    Ok(())
}

/// Of two objects with one name, the later stands.
fn in_order(objects: &[Object]) -> Result<Vec<Placed<'_>>, ManifestError> {
    let (mut latest, mut skipped) = (BTreeMap::new(), HashSet::new());
    for (index, object) in objects.iter().enumerate() {
        let served = DISCOVERY
            .find_kind(object.api_version(), object.kind())
            .filter(|it| it.serves(&Verb::Update));
        match served.and_then(|resource| Kind::named(resource.kind()).ok()) {
            Some(kind) => {
                let namespace =
                    object.namespace().or(Some("default")).filter(|_| kind.is_namespaced());
                let name = Some(object.name()).filter(|name| !name.is_empty()).ok_or(index);
                let path = workspace_of(object)?;
                // A workspace comes before what is in it, and an export before its bindings.
                let order = (
                    kind.kind() != "Workspace",
                    kind.kind() == "APIBinding",
                    path.segments().count(),
                );
                latest.insert((order, path, kind.index, namespace, name), (kind, object));
            }
            None if skipped.insert(object.kind()) => {
                eprintln!(
                    "{}",
                    terminal::safe(&format!("{object}: skipped, with all others of its kind"))
                );
            }
            None => {}
        }
    }
    Ok(latest.into_iter().map(|((_, path, ..), (kind, object))| (path, kind, object)).collect())
}

/// Stores what it can. Gives the index of each other object, with causes before their effects.
fn put_all(it: &mut Transaction<'_>, objects: &[Placed<'_>]) -> Vec<(usize, Refusal)> {
    let (mut pending, others): (Vec<_>, Vec<_>) =
        objects.iter().enumerate().partition(|(_, (_, kind, _))| kind.kind() == "Workspace");
    let mut refused = Vec::new();
    let mut place = |it: &mut Transaction<'_>, (at, placed)| {
        refused.extend(it.attempt(|it| put(it, placed)).err().map(|refusal| (at, refusal)));
    };
    // A path may start at a cluster's name, so each round makes at least one more level of the tree.
    loop {
        let waiting = pending.len();
        for entry @ (_, (path, ..)) in std::mem::take(&mut pending) {
            match locate(it, path) {
                Some(_) => place(it, entry),
                None => pending.push(entry),
            }
        }
        if pending.len() == waiting {
            break;
        }
    }
    pending.into_iter().chain(others).for_each(|entry| place(it, entry));
    refused
}

fn locate(it: &Transaction<'_>, path: &WorkspacePath) -> Option<ClusterName> {
    match it.settings.lifecycle.find(&it.state, path) {
        Ok(Found::Cluster(cluster, _)) => Some(cluster),
        // A Workspace that picks resources from a mount has a cluster too.
        _ => {
            let key = ObjectKey::new(locate(it, &path.parent()?)?, None, path.base());
            let spec = parse(it.state.find(Kind::named("Workspace").ok()?, &key)?).ok()?["spec"]
                .to_owned();
            spec["cluster"]
                .text()
                .parse()
                .ok()
                .filter(|_| spec["mount"].is_null() || spec["mount"]["resources"].is_array())
        }
    }
}

/// These are the operator's own files, so the annotation is trusted. It may be a path or a name.
fn workspace_of(object: &Object) -> Result<WorkspacePath, ManifestError> {
    let named = &object.json()["metadata"]["annotations"][ObjectMeta::CLUSTER_ANNOTATION];
    let path = Option::deserialize(named).map_err(|cause| object.error(PLACE, cause))?;
    Ok(path.unwrap_or_else(WorkspacePath::root))
}

fn put(it: &mut Transaction<'_>, (path, kind, object): &Placed<'_>) -> Result<(), Refusal> {
    let cluster = locate(it, path).ok_or_else(|| {
        object.error(PLACE, format_args!("no Workspace in the files makes {path} on this server"))
    })?;
    let fault = |status| object.error("", status);
    let (key, sent) = identify(it, &cluster, kind, object).map_err(fault)?;
    let part = match sent["status"].is_null() || kind.kind() == "Workspace" {
        true => Part::Main,
        false => Part::Whole,
    };
    let alone = Draft::new(kind, key.clone(), sent.clone(), None, part, &mut it.stamp);
    let alone = alone.map_err(fault)?;
    if let Some(field) = alone.unknown_fields.first() {
        return Err(object.error(field, "unknown field").into());
    }
    let draft = match it.state.find(kind, &key).map(Old::read).transpose().map_err(fault)? {
        None => alone,
        // Its finalizers are not the file's to drop.
        Some(old) if old.value["metadata"]["deletionTimestamp"].is_string() => {
            return Err(Refusal::Conflict(object.error("", "it is being deleted")));
        }
        old => Draft::new(kind, key, sent, old, part, &mut it.stamp)
            .map_err(|status| Refusal::Conflict(fault(status)))?,
    };
    Ok(save(it, draft, object).map_err(fault)?)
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

fn save(it: &mut Transaction<'_>, mut draft: Draft, object: &Object) -> api::Result<()> {
    if let Some((path, name)) = exports::prepare(&mut draft)? {
        let from = path.map_or(Some(draft.key.cluster().clone()), |path| locate(it, &path));
        it.state.bind(
            &mut draft,
            &ObjectKey::new(from.unwrap_or_else(ClusterName::system_admin), None, &name),
        )?;
    }
    let (sent, mut new) =
        (object.json(), NewCluster::new().owned_by(&User::new(crate::users::ADMIN)));
    new = sent["spec"]["cluster"].text().parse().into_iter().fold(new, NewCluster::named);
    let groups = sent["metadata"]["annotations"][REQUIRED_GROUPS_ANNOTATION].as_str();
    let author = Author {
        cluster: groups.into_iter().fold(new, NewCluster::with_required_groups),
        account: None,
    };
    it.save(&mut draft, &author).map(drop)
}
