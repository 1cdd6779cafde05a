use std::{fmt, time::SystemTime};

use kcp_core::json::{Json, JsonBuf, Outlined};
use kcp_core::{Condition, Quoted, wire::null_as_default};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::{DEFAULT, Kind, Outcome, Reason, Van};

const CONFIGURED: &str = "Configured";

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

/// What to say in an object's status, with [`set_configured`](crate::Resource::set_configured).
///
/// ```
/// use std::time::SystemTime;
///
/// use kcp_core::{ClusterName, ObjectMeta};
/// use kcp_van::{Endpoint, Report, StatusType, Topology};
///
/// let mut listener = Endpoint::listener(ObjectMeta::namespaced("shop", "db"), "db");
/// let report = Report::of(Topology::new().select(&ClusterName::root(), &listener).outcome());
/// assert_eq!(report.status(), StatusType::Error);
///
/// assert!(listener.set_configured(&report, SystemTime::now()));
/// assert!(!listener.set_configured(&report, SystemTime::now()));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    status: StatusType,
    message: String,
}

impl Report {
    /// A report of your own, such as `Pending` while a router takes the configuration.
    pub fn new(status: StatusType, message: impl Into<String>) -> Self {
        let message = message.into();
        // Skupper's schema requires a message, and an empty one would not be written.
        Self { status, message: if message.is_empty() { status.to_string() } else { message } }
    }

    /// The report for an endpoint. An error's message starts with its [`Reason`].
    pub fn of(outcome: &Outcome) -> Self {
        match outcome {
            Ok(binding) => Self::new(StatusType::Ready, binding.to_string()),
            Err(error) => Self::new(StatusType::Error, format!("{}: {error}", error.reason())),
        }
    }

    /// The report for a VAN object: that it is ignored, invalid, or its namespace's default.
    /// Whether its network is there is reported on the endpoints.
    pub fn of_van(van: &Van) -> Self {
        match van.spec() {
            _ if van.metadata().name != DEFAULT => Self::new(
                StatusType::Error,
                "This VAN object is ignored: only the one named \"default\" counts. Create it under \
                 that name, or set spec.van on the endpoints",
            ),
            Err(error) => Self::new(StatusType::Error, format!("{}: {error}", Reason::InvalidVan)),
            Ok(spec) => Self::new(
                StatusType::Ready,
                format!(
                    "VAN {} is the default for this namespace while it has no Site",
                    Quoted(spec.name().as_str())
                ),
            ),
        }
    }

    /// Ready, Pending or Error.
    pub fn status(&self) -> StatusType {
        self.status
    }

    /// Why, for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// `status` with this report in it. Other controllers' conditions must not pass through our types:
    /// dropping an empty `message` from one would make the server refuse the whole status.
    pub(crate) fn write(
        &self,
        status: &Json,
        kind: Kind,
        generation: Option<i64>,
        now: SystemTime,
    ) -> JsonBuf {
        let mut fields = status.to_owned();
        for type_ in [CONFIGURED].into_iter().chain(kind.is_endpoint().then_some("Ready")) {
            let is_ours = |condition: &&Json| condition["type"] == type_;
            let conditions = || fields["conditions"].items();
            let old = conditions().find(is_ours).and_then(|old| Condition::read_outline(old).ok());
            let mut ours = Vec::from_iter(old);
            let mut new = Condition::new(type_, self.status == StatusType::Ready)
                .because(self.status.as_str(), &self.message);
            new.observed_generation = generation;
            new.set_in(&mut ours, now);
            let ours = JsonBuf::from(json!(ours));
            let before = conditions().take_while(|it| !is_ours(it));
            let after = conditions().skip_while(|it| !is_ours(it)).filter(|it| !is_ours(it));
            fields
                .set(&["conditions"], JsonBuf::from_iter(before.chain(ours.items()).chain(after)));
        }
        fields.set(&["status"], self.status.as_str());
        fields.set(&["message"], &*self.message);
        fields
    }
}
