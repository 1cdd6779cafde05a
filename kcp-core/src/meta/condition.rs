use std::sync::LazyLock;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Time;
use crate::json::{Outline, Outlined};
use crate::wire::{UnknownFields, null_as_default};

/// One entry of `status.conditions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// What the condition is about, such as `Ready`.
    #[serde(rename = "type")]
    pub type_: String,
    /// Whether it holds.
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: ConditionStatus,
    /// Why, in one CamelCase word.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "String::is_empty"
    )]
    pub reason: String,
    /// Why, for people.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "String::is_empty"
    )]
    pub message: String,
    /// When the status last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
    /// The generation of the object that was judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// Whether a [`Condition`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum ConditionStatus {
    /// It holds.
    True,
    /// It does not.
    False,
    /// Nobody knows yet.
    #[default]
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// Also reads a boolean, which is what YAML makes of an unquoted `status: True`.
impl<'de> Deserialize<'de> for ConditionStatus {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        match (value.as_bool(), value.as_str()) {
            (Some(true), _) | (_, Some("True")) => Ok(Self::True),
            (Some(false), _) | (_, Some("False")) => Ok(Self::False),
            (_, Some("Unknown" | "")) => Ok(Self::Unknown),
            (_, text) => Err(serde::de::Error::custom(format_args!(
                "a condition's status is True, False or Unknown, not {}",
                crate::Quoted(text.unwrap_or(&value.to_string()))
            ))),
        }
    }
}

impl Condition {
    /// A condition with no reason, message or time.
    pub fn new(type_: impl Into<String>, status: impl Into<ConditionStatus>) -> Self {
        Self { type_: type_.into(), status: status.into(), ..Self::default() }
    }

    /// Adds the reason and the message.
    #[must_use]
    pub fn because(mut self, reason: impl Into<String>, message: impl Into<String>) -> Self {
        (self.reason, self.message) = (reason.into(), message.into());
        self
    }

    /// The condition of the given type.
    pub fn find<'a>(conditions: &'a [Self], type_: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// Puts this condition in the place of the one of its type, and says whether anything changed.
    ///
    /// The transition time becomes `now` only if the status changes.
    pub fn set_in(mut self, conditions: &mut Vec<Self>, now: SystemTime) -> bool {
        self.last_transition_time = Some(now.into());
        let Some(old) = conditions.iter_mut().find(|old| old.type_ == self.type_) else {
            conditions.push(self);
            return true;
        };
        if old.status == self.status {
            self.last_transition_time = old.last_transition_time.or(self.last_transition_time);
        }
        let changed = *old != self;
        *old = self;
        changed
    }
}

impl Outlined for Condition {
    fn outline() -> &'static Outline {
        static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
            Outline::of("type status reason message lastTransitionTime observedGeneration")
                .with(["severity"], Outline::SCALAR)
        });
        &OUTLINE
    }
}
