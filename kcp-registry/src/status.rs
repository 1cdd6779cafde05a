use std::time::SystemTime;

use kcp_core::wire::{UnknownFields, null_as_default};
use kcp_core::{Condition, ConditionStatus, Time};
use serde::{Deserialize, Serialize};

/// The one field that a Cluster's conditions have beyond the usual ones.
pub(crate) const HEARTBEAT: &str = "lastHeartbeatTime";

/// The `status` of a [`Cluster`](crate::Cluster).
///
/// ```
/// use kcp_core::{Condition, ConditionStatus};
/// use kcp_registry::ClusterStatus;
///
/// let (mut status, now) = (ClusterStatus::default(), std::time::SystemTime::now());
/// status.report(Condition::new(ClusterStatus::OK, false).because("Unreachable", "timed out"), now);
/// assert_eq!(status.ok().map(|ok| ok.status), Some(ConditionStatus::False));
/// assert_eq!(status.last_heartbeat(ClusterStatus::OK), Some(now.into()));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ClusterStatus {
    /// What controllers have reported.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl ClusterStatus {
    /// The type of the condition that says whether the cluster is reachable and usable.
    pub const OK: &str = "OK";

    /// The `OK` condition. Should there be several, one that is `False` wins.
    pub fn ok(&self) -> Option<&Condition> {
        let all = self.conditions.iter().filter(|condition| condition.type_ == Self::OK);
        all.min_by_key(|ok| ok.status != ConditionStatus::False)
    }

    /// When the condition of the given type was last reported: its `lastHeartbeatTime`.
    pub fn last_heartbeat(&self, type_: &str) -> Option<Time> {
        heartbeat(Condition::find(&self.conditions, type_)?)
    }

    /// Records what a probe found. The heartbeat becomes `now`, and so does the transition time if the
    /// status has changed. Fields that others added to the condition stay.
    pub fn report(&mut self, mut condition: Condition, now: SystemTime) {
        let mut first = true;
        // A stale twin would otherwise outvote every later report.
        self.conditions.retain(|old| old.type_ != condition.type_ || std::mem::take(&mut first));
        if let Some(old) = Condition::find(&self.conditions, &condition.type_) {
            let new = std::mem::replace(&mut condition.unknown, old.unknown.clone());
            condition.unknown.extend(new);
        }
        condition.unknown.insert(HEARTBEAT.into(), Time::from(now).to_string().into());
        condition.set_in(&mut self.conditions, now);
    }
}

pub(crate) fn heartbeat(condition: &Condition) -> Option<Time> {
    condition.unknown.get(HEARTBEAT)?.as_str()?.parse().ok()
}
