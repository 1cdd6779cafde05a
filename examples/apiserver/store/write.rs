//! What create, update and delete do to any kind.

use std::{sync::Arc, time::SystemTime};

use http::StatusCode;
use kcp_core::{ClusterName, ObjectKey, ObjectMeta, Time};
use serde_json::{Value, json};

use super::{Object, State};
use crate::draft::{Draft, set, text};
use crate::errors::{self, Result};
use crate::kinds::{API_BINDING, API_EXPORT, KINDS, Kind, NAMESPACE, StatusRule, WORKSPACE};

/// Who writes, and whether for real.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Client,
    /// Makes every check and gives the answer, but changes nothing.
    DryRun,
    /// The server itself, or its operator's files. A status is kept, and so is a Workspace's
    /// `spec.cluster` if that name is free.
    Trusted,
}

/// What an update is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Main,
    Status,
}

/// The metadata that no client sets.
const SERVER_FIELDS: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

impl State {
    pub fn create(
        &mut self,
        cluster: &ClusterName,
        draft: Draft,
        mode: Mode,
    ) -> Result<Arc<Object>> {
        let (kind, key) = (draft.kind, key_of(cluster, &draft));
        // The workspace may have been deleted since the request was routed.
        self.tenant(cluster)
            .ok_or_else(|| errors::failure(StatusCode::NOT_FOUND, "the workspace was deleted"))?;
        if let Some(namespace) = key.namespace() {
            self.get(&NAMESPACE, &ObjectKey::new(cluster.clone(), None, namespace))?;
        }
        if self.find(kind, &key).is_some() {
            return Err(errors::already_exists(kind, key.name()));
        }
        let mut value = draft.value;
        if kind.status == StatusRule::Subresource && mode != Mode::Trusted {
            set(&mut value, "status", Value::Null);
            (kind.complete)(&mut value, &mut Default::default());
        }
        let metadata = &mut value["metadata"];
        SERVER_FIELDS.iter().for_each(|field| set(metadata, field, Value::Null));
        stamp(metadata, cluster)?;
        if kind.status != StatusRule::Plain {
            metadata["generation"] = 1.into();
        }
        self.admit(kind, &key, &mut value, None, mode)?;
        Ok(self.finish(kind, key, value, mode))
    }

    /// A draft that has a `resourceVersion` or a `uid` replaces only that version of that object.
    pub fn update(
        &mut self,
        cluster: &ClusterName,
        draft: Draft,
        part: Part,
        mode: Mode,
    ) -> Result<Arc<Object>> {
        let (kind, key) = (draft.kind, key_of(cluster, &draft));
        let old = self.get(kind, &key)?;
        check_preconditions(kind, &old, &draft.value["metadata"])?;
        let (mut value, status) = match (part, kind.status) {
            (Part::Status, _) => (old.value.clone(), Some(draft.value["status"].clone())),
            (Part::Main, StatusRule::Subresource) if mode != Mode::Trusted => {
                (draft.value, Some(old.value["status"].clone()))
            }
            (Part::Main, _) => (draft.value, None),
        };
        if let Some(status) = status {
            set(&mut value, "status", status);
        }
        let metadata = &mut value["metadata"];
        for field in SERVER_FIELDS {
            set(metadata, field, old.value["metadata"][field].clone());
        }
        metadata["annotations"][ObjectMeta::CLUSTER_ANNOTATION] = cluster.as_str().into();
        check_immutable(kind, &old, &value)?;
        self.admit(kind, &key, &mut value, Some(&old), mode)?;
        if value == old.value {
            return Ok(old);
        }
        if value["spec"] != old.value["spec"] {
            next_generation(&mut value);
        }
        let metadata = &value["metadata"];
        if metadata["deletionTimestamp"].is_string() && metadata["finalizers"].is_null() {
            self.destroy(kind, &old, mode);
            return Ok(self.object(kind, key, value));
        }
        Ok(self.finish(kind, key, value, mode))
    }

    /// An object that has finalizers is only marked, and goes with the last of them.
    pub fn delete(
        &mut self,
        kind: &'static Kind,
        key: &ObjectKey,
        preconditions: &Value,
        mode: Mode,
    ) -> Result<Arc<Object>> {
        let old = self.get(kind, key)?;
        check_preconditions(kind, &old, preconditions)?;
        if *kind == NAMESPACE && key.name() == "default" {
            return Err(errors::forbidden(kind, key.name(), "this namespace may not be deleted"));
        }
        let metadata = &old.value["metadata"];
        if metadata["finalizers"].is_null() {
            self.destroy(kind, &old, mode);
        } else if metadata["deletionTimestamp"].is_null() {
            let mut value = old.value.clone();
            value["metadata"]["deletionTimestamp"] = now();
            next_generation(&mut value);
            return Ok(self.finish(kind, key.clone(), value, mode));
        }
        Ok(old)
    }

    /// Makes a namespace, unless it exists.
    pub fn ensure_namespace(&mut self, cluster: &ClusterName, name: &str) -> Result<()> {
        if self.find(&NAMESPACE, &ObjectKey::new(cluster.clone(), None, name)).is_none() {
            let draft = Draft::new(&NAMESPACE, None, json!({"metadata": {"name": name}}))?;
            self.create(cluster, draft, Mode::Trusted)?;
        }
        Ok(())
    }

    /// Overwrites the fields of a kind that belong to the server. Nothing fails after this.
    fn admit(
        &mut self,
        kind: &Kind,
        key: &ObjectKey,
        value: &mut Value,
        old: Option<&Object>,
        mode: Mode,
    ) -> Result<()> {
        if *kind == WORKSPACE {
            self.admit_workspace(key, value, old, mode)
        } else if *kind == API_EXPORT {
            super::exports::admit_export(key, value, old)
        } else if *kind == API_BINDING {
            self.admit_binding(key, value, old)
        } else {
            Ok(())
        }
    }

    fn finish(
        &mut self,
        kind: &'static Kind,
        key: ObjectKey,
        value: Value,
        mode: Mode,
    ) -> Arc<Object> {
        match mode {
            Mode::DryRun => self.object(kind, key, value),
            Mode::Client | Mode::Trusted => self.put(kind, key, value),
        }
    }

    /// Removes an object and all that it holds, whatever their finalizers.
    fn destroy(&mut self, kind: &'static Kind, object: &Object, mode: Mode) {
        if mode == Mode::DryRun {
            return;
        }
        self.remove(kind, &object.key);
        if *kind == NAMESPACE {
            self.clear(object.key.cluster(), Some(object.key.name()));
        } else if *kind == WORKSPACE {
            self.remove_subtree(object);
        }
    }

    /// Removes the objects of a cluster, or of one of its namespaces.
    pub(super) fn clear(&mut self, cluster: &ClusterName, namespace: Option<&str>) {
        for kind in KINDS {
            for object in self.within(kind, cluster, namespace).cloned().collect::<Vec<_>>() {
                self.remove(kind, &object.key);
            }
        }
    }
}

fn key_of(cluster: &ClusterName, draft: &Draft) -> ObjectKey {
    ObjectKey::new(cluster.clone(), draft.namespace(), draft.name())
}

fn now() -> Value {
    Time::from(SystemTime::now()).to_string().into()
}

/// Gives a new object its identifier, its time and its cluster.
fn stamp(metadata: &mut Value, cluster: &ClusterName) -> Result<()> {
    let mut bits = [0; 16];
    getrandom::fill(&mut bits).map_err(errors::internal)?;
    let hex = format!("{:032x}", u128::from_be_bytes(bits));
    let groups = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
    metadata["uid"] = groups.join("-").into();
    metadata["creationTimestamp"] = now();
    metadata["annotations"][ObjectMeta::CLUSTER_ANNOTATION] = cluster.as_str().into();
    Ok(())
}

pub(super) fn next_generation(value: &mut Value) {
    if let Some(generation) = value["metadata"]["generation"].as_u64() {
        value["metadata"]["generation"] = (generation + 1).into();
    }
}

fn check_preconditions(kind: &Kind, stored: &Object, expected: &Value) -> Result<()> {
    let differs = |field| {
        !text(&expected[field]).is_empty() && expected[field] != stored.value["metadata"][field]
    };
    let why = if differs("uid") {
        "the object was deleted and made again: its UID is not the one in the request"
    } else if differs("resourceVersion") {
        "the object has been modified; please apply your changes to the latest version and try again"
    } else {
        return Ok(());
    };
    Err(errors::conflict(kind, stored.key.name(), why))
}

/// ConfigMaps and Secrets can be frozen.
fn check_immutable(kind: &Kind, old: &Object, new: &Value) -> Result<()> {
    let changed = ["immutable", "data", "binaryData"].into_iter().find(|&f| old.value[f] != new[f]);
    match changed.filter(|_| kind.group().is_empty() && old.value["immutable"] == true) {
        Some(field) => {
            let fault = "field is immutable when `immutable` is set";
            Err(errors::invalid_field(kind, old.key.name(), field, fault))
        }
        None => Ok(()),
    }
}
