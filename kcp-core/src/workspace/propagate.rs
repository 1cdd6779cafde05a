use std::collections::BTreeMap;
use std::time::SystemTime;

use super::mount_object::{MOUNT_READY, is_mirrored, is_workspace_condition};
use super::{MountObject, MountRef, Phase, Workspace, WorkspaceStatus, shorten};
use crate::{Condition, ConditionStatus, Quoted};

impl Workspace {
    /// Brings a mounted Workspace in line with the object that `spec.mount.ref` names, which is
    /// `None` if it does not exist. Says whether anything changed; a second call changes nothing.
    ///
    /// It sets `spec.URL`, `spec.caBundle` and the `WorkspaceMountReady` condition, and mirrors the
    /// object's other `Workspace*` conditions. The phase becomes `Ready` while no `Workspace*` condition
    /// is `False`, and else goes from `Ready` to `Unavailable`. A Workspace with no `ref` is left alone.
    ///
    /// `spec.URL` is never unset, because kcp refuses that. A mount whose `WorkspaceMountReady` is
    /// `False` leads nowhere all the same.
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
        let Some(reference) = self.mount_ref() else {
            return false;
        };
        let ready = mount_ready(reference, object);
        let before = (self.spec.url.clone(), self.spec.ca_bundle.clone(), self.status.clone());
        self.spec.url = object.and_then(|object| object.url.clone()).or(self.spec.url.take());
        self.spec.ca_bundle = object.and_then(|object| object.ca_bundle.clone());
        self.status.mirror(object.map_or(&[], |object| &object.conditions), now);
        ready.set_in(&mut self.status.conditions, now);

        let picks = self.spec.mount.as_ref().is_some_and(|mount| mount.resources.is_some());
        let awaits_cluster = picks && self.spec.cluster.is_none();
        let fails = self.status.failing_condition().is_some();
        match self.status.phase {
            Some(Phase::Scheduling) if fails || awaits_cluster => {}
            None | Some(Phase::Scheduling | Phase::Ready | Phase::Unavailable) => {
                self.status.phase = Some(if fails { Phase::Unavailable } else { Phase::Ready });
            }
            Some(_) => {}
        }
        (&self.spec.url, &self.spec.ca_bundle, &self.status) != (&before.0, &before.1, &before.2)
    }

    /// Whether the object that its `ref` names is known to be missing or not ready.
    pub(crate) fn has_lost_its_mount(&self) -> bool {
        let ready = Condition::find(&self.status.conditions, MOUNT_READY);
        self.mount_ref().is_some() && ready.is_some_and(|it| it.status == ConditionStatus::False)
    }
}

fn mount_ready(reference: &MountRef, object: Option<&MountObject>) -> Condition {
    let named = format!("{} {}", shorten(&reference.kind).escape_debug(), Quoted(&reference.name));
    let failed = Condition::new(MOUNT_READY, false);
    match object.map(|object| &object.fault) {
        None => failed.because("MountObjectNotFound", format!("{named} was not found")),
        Some(Some(fault)) => {
            failed.because("MountObjectNotReady", format!("{named} is not ready: {fault}"))
        }
        Some(None) => Condition::new(MOUNT_READY, true),
    }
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
        let mut wanted = BTreeMap::from_iter(source.iter().map(|it| (it.type_.as_str(), it)));
        let copy_of = |source: &Condition, time| Condition {
            last_transition_time: source.last_transition_time.or(time).or(Some(now.into())),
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
