//! Puts the objects of `-f` in the store.

use std::collections::HashSet;

use kcp_core::{ClusterName, ObjectKey, ObjectMeta, WorkspacePath};
use kcp_examples::manifest::{ManifestError, Object};
use kcp_examples::terminal;
use serde::Deserialize;
use serde_json::Value;

use crate::draft::{Draft, set};
use crate::errors::Result;
use crate::kinds::{API_BINDING, Kind, WORKSPACE};
use crate::store::{Mode, Part, State};

const PLACE: &str = "metadata.annotations.kcp.io/cluster";

/// Objects may come in any order. Of two with one name, the later stands.
pub fn load(state: &mut State, objects: Vec<Object>) -> Result<(), ManifestError> {
    let (mut workspaces, mut others, mut skipped) = (Vec::new(), Vec::new(), HashSet::new());
    for object in objects {
        match Kind::by_name(object.api_version(), object.kind()).filter(|kind| kind.is_writable()) {
            Some(kind) if *kind == WORKSPACE => workspaces.push((workspace_of(&object)?, object)),
            Some(kind) => others.push((kind, object)),
            None if skipped.insert(object.kind().to_owned()) => {
                let note = format!("{object}: skipped, with all others of its kind");
                eprintln!("{}", terminal::safe(&note));
            }
            None => {}
        }
    }
    // Each round makes at least one more level of the tree.
    while let Some((path, object)) = workspaces.first().cloned() {
        let waiting = workspaces.len();
        for (path, object) in std::mem::take(&mut workspaces) {
            match state.locate(&path) {
                Some(cluster) => put(state, &cluster, &WORKSPACE, &object)?,
                None => workspaces.push((path, object)),
            }
        }
        if workspaces.len() == waiting {
            return Err(no_workspace(&object, &path));
        }
    }
    // A binding needs its export.
    others.sort_by_key(|(kind, _)| **kind == API_BINDING);
    for (kind, object) in others {
        let path = workspace_of(&object)?;
        let cluster = state.locate(&path).ok_or_else(|| no_workspace(&object, &path))?;
        put(state, &cluster, kind, &object)?;
    }
    Ok(())
}

/// These are the operator's own files, so the annotation is trusted. It may be a path or a name.
fn workspace_of(object: &Object) -> Result<WorkspacePath, ManifestError> {
    let named = &object.value()["metadata"]["annotations"][ObjectMeta::CLUSTER_ANNOTATION];
    let path = Option::deserialize(named).map_err(|cause| object.error(PLACE, cause))?;
    Ok(path.unwrap_or_else(WorkspacePath::root))
}

fn no_workspace(object: &Object, path: &WorkspacePath) -> ManifestError {
    object.error(PLACE, format_args!("no Workspace in the files makes {path} on this server"))
}

fn put(
    state: &mut State,
    cluster: &ClusterName,
    kind: &'static Kind,
    object: &Object,
) -> Result<(), ManifestError> {
    let namespace = object.namespace().unwrap_or("default");
    let draft = Draft::new(kind, Some(namespace), object.value().clone());
    let draft = draft.map_err(|status| object.error("", status))?;
    if let Some(field) = draft.unknown_fields.first() {
        return Err(object.error(field, "unknown field"));
    }
    create_or_replace(state, cluster, draft).map_err(|status| object.error("", status))
}

fn create_or_replace(state: &mut State, cluster: &ClusterName, mut draft: Draft) -> Result<()> {
    if let Some(namespace) = draft.namespace() {
        state.ensure_namespace(cluster, namespace)?;
    }
    // A file that was saved from a server has that server's.
    for field in ["uid", "resourceVersion"] {
        set(&mut draft.value["metadata"], field, Value::Null);
    }
    match state.find(draft.kind, &ObjectKey::new(cluster.clone(), draft.namespace(), draft.name()))
    {
        Some(_) => state.update(cluster, draft, Part::Main, Mode::Trusted).map(drop),
        None => state.create(cluster, draft, Mode::Trusted).map(drop),
    }
}
