//! Just enough of kcp's APIExport and APIBinding to give objects an identity.
//!
//! Every kind is served everywhere. A binding only says whose a workspace's resources are, so that
//! `/clusters/*/api/v1/services:IDENTITY` finds the objects of that export and no others.

use kcp_core::{ClusterName, Identity, ObjectKey, Quoted, WorkspacePath};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Object, State};
use crate::draft::{random_word, text};
use crate::errors::{self, Result};
use crate::kinds::{API_BINDING, API_EXPORT, KINDS, Kind};
use crate::schema::{self, Faults};

#[derive(Deserialize)]
struct Spec<T> {
    spec: T,
}

#[derive(Deserialize)]
struct Export {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    group: String,
    name: String,
}

#[derive(Deserialize)]
struct Binding {
    reference: Reference,
}

#[derive(Deserialize)]
struct Reference {
    export: ExportName,
}

#[derive(Deserialize)]
struct ExportName {
    /// With none, the binding's own workspace.
    path: Option<WorkspacePath>,
    name: String,
}

fn spec<T: serde::de::DeserializeOwned>(kind: &Kind, key: &ObjectKey, value: &Value) -> Result<T> {
    let mut faults = Faults::default();
    let object = schema::read::<Spec<T>>(value, &mut faults);
    object.map(|object| object.spec).ok_or_else(|| errors::invalid(kind, key.name(), &faults.0))
}

/// A new export gets the identity of a key that nobody knows.
pub(super) fn admit_export(key: &ObjectKey, value: &mut Value, old: Option<&Object>) -> Result<()> {
    spec::<Export>(&API_EXPORT, key, value)?;
    value["status"] = match old {
        Some(old) => old.value["status"].clone(),
        None => {
            let identity = Identity::from_key(random_word(64)?.as_bytes());
            json!({"identityHash": identity.map_err(errors::internal)?})
        }
    };
    Ok(())
}

impl State {
    /// Binds the resources that the export lists at this moment.
    pub(super) fn admit_binding(
        &self,
        key: &ObjectKey,
        value: &mut Value,
        old: Option<&Object>,
    ) -> Result<()> {
        if let Some(old) = old.filter(|old| old.value["spec"] == value["spec"]) {
            value["status"] = old.value["status"].clone();
            return Ok(());
        }
        let named = spec::<Binding>(&API_BINDING, key, value)?.reference.export;
        let export = self.export(key.cluster(), &named).ok_or_else(|| {
            let fault = format!("there is no APIExport {} to bind there", Quoted(&named.name));
            errors::invalid_field(&API_BINDING, key.name(), "spec.reference.export", fault)
        })?;
        let listed = spec::<Export>(&API_EXPORT, &export.key, &export.value)?.resources;
        let schema = json!({"identityHash": export.value["status"]["identityHash"]});
        let bound: Vec<_> = KINDS
            .iter()
            .filter(|kind| {
                listed.iter().any(|it| it.group == kind.group() && it.name == kind.resource)
            })
            .map(|kind| json!({"group": kind.group(), "resource": kind.resource, "schema": schema}))
            .collect();
        value["status"] = json!({"phase": "Bound", "boundResources": bound});
        Ok(())
    }

    /// An export in one user's home does not exist for the workspaces of another.
    fn export(&self, from: &ClusterName, named: &ExportName) -> Option<&Object> {
        let cluster = named.path.as_ref().map_or(Some(from.clone()), |path| self.locate(path))?;
        match (&self.tenant(from)?.owner, &self.tenant(&cluster)?.owner) {
            (Some(binder), Some(exporter)) if binder != exporter => None,
            _ => Some(self.find(&API_EXPORT, &ObjectKey::new(cluster, None, &named.name))?),
        }
    }

    /// Of several bindings for one resource, the first by name counts.
    pub(super) fn identity(&self, kind: &Kind, cluster: &ClusterName) -> Option<Identity> {
        self.within(&API_BINDING, cluster, None)
            .filter_map(|binding| binding.value["status"]["boundResources"].as_array())
            .flatten()
            .find(|bound| bound["resource"] == kind.resource && bound["group"] == kind.group())
            .and_then(|bound| text(&bound["schema"]["identityHash"]).parse().ok())
    }

    /// Stores again each object whose export has changed, so that watchers see it come or go.
    pub(super) fn rebind(&mut self, cluster: &ClusterName) {
        for kind in KINDS.iter().filter(|&kind| *kind != API_BINDING) {
            let identity = self.identity(kind, cluster);
            let stale = self.within(kind, cluster, None).filter(|it| it.identity != identity);
            for key in stale.map(|object| object.key.clone()).collect::<Vec<_>>() {
                if let Some(value) = self.find(kind, &key).map(|object| object.value.clone()) {
                    self.put(kind, key, value);
                }
            }
        }
    }
}
