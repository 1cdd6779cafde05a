use std::sync::LazyLock;

use serde_json::Value;

use super::{CaBundle, shorten};
use crate::json::{Json, Outline, Outlined, Reader};
use crate::{Condition, ConditionStatus, Quoted};

/// The longest URL of a target, in bytes. It has room for the longest workspace path.
const MAX_URL: usize = 8192;
/// The most conditions that are mirrored.
const MAX_CONDITIONS: usize = 16;

pub(super) const MOUNT_READY: &str = "WorkspaceMountReady";

/// What the object behind a mount says about its target.
///
/// Every Workspace that mounts the object gets a copy, so all but the shared [`CaBundle`] is bounded:
/// the URL to 8 KiB, past which the target is not ready, each text to 1 KiB, and the conditions to 16.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MountObject {
    pub(super) url: Option<String>,
    pub(super) ca_bundle: Option<CaBundle>,
    /// Why the target cannot be used.
    pub(super) fault: Option<String>,
    pub(super) conditions: Vec<Condition>,
}

impl MountObject {
    /// A target that is ready at `url`.
    pub fn ready(url: impl Into<String>) -> Self {
        let url = url.into();
        if url.len() > MAX_URL {
            return Self::not_ready(format!("its URL is longer than {MAX_URL} bytes"));
        }
        Self { url: Some(url), ca_bundle: None, fault: None, conditions: Vec::new() }
    }

    /// A target that cannot be used, and why.
    pub fn not_ready(why: impl Into<String>) -> Self {
        let fault = Some(shorten(&why.into()));
        Self { url: None, ca_bundle: None, fault, conditions: Vec::new() }
    }

    /// Adds the certificates that the target is verified with: PEM, in base 64.
    #[must_use]
    pub fn with_ca_bundle(mut self, ca_bundle: impl Into<String>) -> Self {
        self.ca_bundle = Some(ca_bundle.into().into());
        self
    }

    /// As [`from_json`](Self::from_json), from an object's text. One that is not JSON is not ready.
    pub fn parse(json: &[u8]) -> Self {
        static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
            Outline::of("status.URL status.phase status.caBundle")
                .with(["status", "conditions"], Condition::outline())
        });
        let object = Reader::new().only(&OUTLINE).parse(json);
        object.map_or_else(|_| Self::not_ready("it is malformed"), |it| Self::from_json(&it))
    }

    /// Reads `status.URL`, `status.phase`, `status.caBundle` and `status.conditions` of an object of
    /// any kind. It is ready if it has a URL and its phase is `Ready`.
    pub fn from_json(object: &Json) -> Self {
        let status = &object["status"];
        let text = |field: &str| status[field].as_str().filter(|text| !text.is_empty());
        let target =
            text("URL").map_or_else(|| Self::not_ready("it has no status.URL"), Self::ready);
        Self {
            url: target.url,
            ca_bundle: text("caBundle").map(Into::into),
            fault: match text("phase") {
                Some("Ready") => target.fault,
                Some(phase) => Some(format!("its phase is {}", Quoted(phase))),
                None => Some("it has no status.phase".to_owned()),
            },
            conditions: read_conditions(&status["conditions"]),
        }
    }
}

pub(super) fn is_workspace_condition(condition: &Condition) -> bool {
    condition.type_.starts_with("Workspace")
}

/// The conditions that the Workspace's own controllers write are neither copied nor dropped.
pub(super) fn is_mirrored(condition: &Condition) -> bool {
    const OWN: [&str; 4] =
        [MOUNT_READY, "WorkspaceScheduled", "WorkspaceInitialized", "WorkspaceContentDeleted"];
    is_workspace_condition(condition) && !OWN.contains(&condition.type_.as_str())
}

/// The first of each mirrored type. Those that fail are the last to be left out.
fn read_conditions(conditions: &Json) -> Vec<Condition> {
    let all = conditions.items();
    let all = all.filter_map(|condition| Condition::read_outline(condition).ok());
    let mut conditions = Vec::from_iter(all.filter(is_mirrored).map(bounded));
    conditions.sort_by(|a, b| a.type_.cmp(&b.type_));
    conditions.dedup_by(|later, first| later.type_ == first.type_);
    conditions.sort_by_key(|condition| condition.status != ConditionStatus::False);
    conditions.truncate(MAX_CONDITIONS);
    conditions.shrink_to_fit();
    conditions
}

fn bounded(source: Condition) -> Condition {
    let severity = source.unknown.get("severity").and_then(Value::as_str);
    Condition {
        last_transition_time: source.last_transition_time,
        unknown: severity
            .map(|it| ("severity".to_owned(), shorten(it).into()))
            .into_iter()
            .collect(),
        // Its `observedGeneration` counts the generations of the other object.
        ..Condition::new(shorten(&source.type_), source.status)
            .because(shorten(&source.reason), shorten(&source.message))
    }
}
