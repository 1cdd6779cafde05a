//! What a start puts in the store: root, and the objects of `-f`.

mod loader;
mod places;

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use kcp_core::{ClusterName, ObjectMeta, Status, Verb, WorkspacePath, api, rbac::home_policy};
use kcp_examples::terminal;
use kcp_formats::manifest::{ManifestError, Object};
use kcp_registry::GlobalNamespace;
use serde::Deserialize;
use serde_json::json;

use self::loader::{Loader, PLACE, Placed};
use crate::draft::parse;
use crate::kinds::{DISCOVERY, Kind};
use crate::store::{Store, Transaction};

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

/// Applies the objects, or none if one is bad. They may come in any order.
pub async fn load(store: &Store, objects: Vec<Object>) -> Result<()> {
    Ok(store.transact(false, move |it| load_in(it, &objects)).await?)
}

/// A tenant can make a Workspace anew, with another cluster. That must not stop the start, so an
/// object whose place is missing is an error only if it would be so without such namesakes.
fn load_in(it: &mut Transaction<'_>, objects: &[Object]) -> api::Result<()> {
    let objects = in_order(objects).map_err(Status::bad_request)?;
    let skipped = Loader::run(it, &objects).map_err(Status::bad_request)?;
    if skipped.errors.is_empty() {
        return Ok(());
    }
    let mut trial = it.trial()?;
    for namesake in &skipped.namesakes {
        trial.remove_at_once(Kind::named("Workspace")?, namesake)?;
    }
    let always = Loader::run(&mut trial, &objects).map_err(Status::bad_request)?;
    if let Some((_, error)) = skipped.errors.iter().find(|(at, _)| always.errors.contains_key(at)) {
        return Err(Status::bad_request(error).into());
    }
    for error in skipped.errors.values() {
        eprintln!("{}", terminal::safe(&format!("skipped, since the tree was changed: {error}")));
    }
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
                // Each needs the ones before it, and the other objects take their identity from a binding.
                let first = ["Workspace", "Namespace", "APIExport", "APIBinding"];
                let rank = first.iter().take_while(|&&it| it != kind.kind()).count();
                let key =
                    (rank, path.segments().count(), path.clone(), kind.index, namespace, name);
                latest.insert(key, Placed { index, path, kind, object });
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
    Ok(latest.into_values().collect())
}

/// These are the operator's own files, so the annotation is trusted. It may be a path or a name.
fn workspace_of(object: &Object) -> Result<WorkspacePath, ManifestError> {
    let named = &object.json()["metadata"]["annotations"][ObjectMeta::CLUSTER_ANNOTATION];
    let path = Option::deserialize(named).map_err(|cause| object.error(PLACE, cause))?;
    Ok(path.unwrap_or_else(WorkspacePath::root))
}
