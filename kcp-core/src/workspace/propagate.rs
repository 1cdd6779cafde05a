use std::time::SystemTime;

use serde::Deserialize;
use serde_json::Value;

use super::{MountRef, Phase, Workspace, WorkspaceStatus};
use crate::{Condition, ConditionStatus, Quoted};

const MOUNT_READY: &str = "WorkspaceMountReady";

/// What the object behind a mount says about its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MountObject {
    url: Option<String>,
    ca_bundle: Option<String>,
    /// Why the target cannot be used.
    fault: Option<String>,
    conditions: Vec<Condition>,
}

impl MountObject {
    /// A target that is ready at `url`.
    pub fn ready(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ca_bundle: None, fault: None, conditions: Vec::new() }
    }

    /// A target that cannot be used, and why.
    pub fn not_ready(why: impl Into<String>) -> Self {
        Self { url: None, ca_bundle: None, fault: Some(why.into()), conditions: Vec::new() }
    }

    /// Adds the certificates that the target is verified with: PEM, in base 64.
    #[must_use]
    pub fn with_ca_bundle(mut self, ca_bundle: impl Into<String>) -> Self {
        self.ca_bundle = Some(ca_bundle.into());
        self
    }

    /// Reads `status.URL`, `status.phase`, `status.caBundle` and `status.conditions` of an object of
    /// any kind. It is ready if it has a URL and its phase is `Ready`.
    pub fn from_json(object: &Value) -> Self {
        let status = &object["status"];
        let text = |field: &str| status[field].as_str().filter(|text| !text.is_empty());
        let fault = match (text("phase"), text("URL")) {
            (Some("Ready"), Some(_)) => None,
            (Some("Ready"), None) => Some("it has no status.URL".to_owned()),
            (Some(phase), _) => Some(format!("its phase is {}", Quoted(phase))),
            (None, _) => Some("it has no status.phase".to_owned()),
        };
        let conditions = status["conditions"].as_array().into_iter().flatten();
        Self {
            url: text("URL").map(Into::into),
            ca_bundle: text("caBundle").map(Into::into),
            fault,
            conditions: conditions
                .filter_map(|condition| Condition::deserialize(condition).ok())
                .collect(),
        }
    }
}

impl Workspace {
    /// Brings a mounted Workspace in line with the object that `spec.mount.ref` names, which is
    /// `None` if it does not exist. Says whether anything changed; a second call changes nothing.
    ///
    /// It sets `spec.URL`, `spec.caBundle` and the `WorkspaceMountReady` condition, mirrors the object's
    /// other `Workspace*` conditions, and moves the phase between `Ready` and `Unavailable`: `Ready`
    /// while no `Workspace*` condition is `False`. A Workspace with no `ref` is left alone.
    ///
    /// ```
    /// use kcp_core::workspace::{MountObject, Phase, Workspace};
    ///
    /// let mut workspace: Workspace = serde_json::from_value(serde_json::json!({
    ///     "spec": {"mount": {"ref": {"apiVersion": "example.com/v1", "kind": "Edge", "name": "e"}}},
    /// }))?;
    /// let now = std::time::SystemTime::now();
    /// assert!(workspace.propagate_mount(Some(&MountObject::ready("https://edge.example.com")), now));
    /// assert_eq!(workspace.status.phase, Some(Phase::Ready));
    /// assert!(workspace.propagate_mount(None, now));
    /// assert_eq!(workspace.status.phase, Some(Phase::Unavailable));
    /// # Ok::<(), serde_json::Error>(())
    /// ```
    pub fn propagate_mount(&mut self, object: Option<&MountObject>, now: SystemTime) -> bool {
        let Some(reference) = self.spec.mount.as_ref().and_then(|mount| mount.reference.as_ref())
        else {
            return false;
        };
        let ready = mount_ready(reference, object);
        let before = self.clone();
        self.spec.url = object.and_then(|object| object.url.clone());
        self.spec.ca_bundle = object.and_then(|object| object.ca_bundle.clone());
        self.status.mirror(object.map_or(&[], |object| &object.conditions), now);
        ready.set_in(&mut self.status.conditions, now);
        if matches!(self.status.phase, None | Some(Phase::Ready | Phase::Unavailable)) {
            let fails = self.status.failing_condition().is_some();
            self.status.phase = Some(if fails { Phase::Unavailable } else { Phase::Ready });
        }
        *self != before
    }
}

fn mount_ready(reference: &MountRef, object: Option<&MountObject>) -> Condition {
    let named = format!("{} {}", reference.kind.escape_debug(), Quoted(&reference.name));
    let failed = Condition::new(MOUNT_READY, false);
    match object.map(|object| &object.fault) {
        None => failed.because("MountObjectNotFound", format!("{named} was not found")),
        Some(Some(fault)) => {
            failed.because("MountObjectNotReady", format!("{named} is not ready: {fault}"))
        }
        Some(None) => Condition::new(MOUNT_READY, true),
    }
}

fn is_workspace_condition(condition: &Condition) -> bool {
    condition.type_.starts_with("Workspace")
}

/// The conditions that the Workspace's own controllers write are neither copied nor dropped.
fn is_mirrored(condition: &Condition) -> bool {
    const OWN: [&str; 4] =
        [MOUNT_READY, "WorkspaceScheduled", "WorkspaceInitialized", "WorkspaceContentDeleted"];
    is_workspace_condition(condition) && !OWN.contains(&condition.type_.as_str())
}

impl WorkspaceStatus {
    /// The first `Workspace*` condition that is `False`.
    pub(crate) fn failing_condition(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| {
            is_workspace_condition(condition) && condition.status == ConditionStatus::False
        })
    }

    /// A copy whose source is gone is dropped, or it would keep the Workspace unavailable for ever.
    fn mirror(&mut self, source: &[Condition], now: SystemTime) {
        let mut wanted = std::collections::BTreeMap::new();
        for condition in source.iter().filter(|condition| is_mirrored(condition)) {
            wanted.entry(condition.type_.as_str()).or_insert(condition);
        }
        let copy_of = |source: &Condition, time| Condition {
            last_transition_time: source.last_transition_time.or(time).or(Some(now.into())),
            // It counts the generations of the other object.
            observed_generation: None,
            ..source.clone()
        };
        self.conditions.retain_mut(|own| {
            if !is_mirrored(own) {
                return true;
            }
            let Some(source) = wanted.remove(own.type_.as_str()) else {
                return false;
            };
            *own =
                copy_of(source, own.last_transition_time.filter(|_| own.status == source.status));
            true
        });
        self.conditions.extend(wanted.into_values().map(|source| copy_of(source, None)));
    }
}
