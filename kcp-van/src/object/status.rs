use std::fmt;

use kcp_core::{Condition, wire::null_as_default};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub(crate) const CONFIGURED: &str = "Configured";

/// The status of a Skupper object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(
    feature = "schemars",
    derive(schemars::JsonSchema),
    schemars(extend("x-kubernetes-preserve-unknown-fields" = true))
)]
#[serde(default)]
#[non_exhaustive]
pub struct SkupperStatus {
    /// Ready, Pending or Error. Any other word reads as `None`.
    #[serde(deserialize_with = "known_word")]
    pub status: Option<StatusType>,
    /// Why, for people.
    #[serde(deserialize_with = "null_as_default")]
    pub message: String,
    /// `Configured`, and whatever conditions other controllers have set.
    #[serde(deserialize_with = "null_as_default")]
    pub conditions: Vec<Condition>,
}

fn known_word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<StatusType>, D::Error> {
    Ok(StatusType::deserialize(Value::deserialize(deserializer)?).ok())
}

impl SkupperStatus {
    /// The `Configured` condition.
    pub fn configured(&self) -> Option<&Condition> {
        Condition::find(&self.conditions, CONFIGURED)
    }
}

/// The word in `status.status`, and the reason of the `Configured` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum StatusType {
    /// The object is in effect.
    Ready,
    /// The controller is still working on it.
    Pending,
    /// Someone has to create or mend something.
    Error,
}

impl StatusType {
    /// The word on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Pending => "Pending",
            Self::Error => "Error",
        }
    }
}

impl fmt::Display for StatusType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
