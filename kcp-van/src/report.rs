use std::time::SystemTime;

use kcp_core::json::{Json, JsonBuf, Outlined};
use kcp_core::{Condition, Quoted};
use serde_json::json;

use crate::object::CONFIGURED;
use crate::{DEFAULT, Outcome, Reason, Resource, StatusType, Van};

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
}

impl<S> Resource<S> {
    /// Sets `status`, `message`, the `Configured` condition and an endpoint's `Ready`, and says
    /// whether that changed anything. Write the object's status to the server only if it did.
    ///
    /// Other fields and conditions stay as they are. The transition time becomes `now` only if the
    /// condition turns from true to false or back.
    pub fn set_configured(&mut self, report: &Report, now: SystemTime) -> bool {
        // Other controllers' conditions must not pass through our types: dropping an empty `message`
        // from one would make the server refuse the whole status.
        let mut fields = self.raw_status().to_owned();
        for type_ in [CONFIGURED].into_iter().chain(self.kind().is_endpoint().then_some("Ready")) {
            let is_ours = |condition: &&Json| condition["type"] == type_;
            let conditions = || fields["conditions"].items();
            let old = conditions().find(is_ours).and_then(|old| Condition::read_outline(old).ok());
            let mut ours = Vec::from_iter(old);
            let mut new = Condition::new(type_, report.status == StatusType::Ready)
                .because(report.status.as_str(), &report.message);
            new.observed_generation = self.metadata().generation;
            new.set_in(&mut ours, now);
            let ours = JsonBuf::from(json!(ours));
            let before = conditions().take_while(|it| !is_ours(it));
            let after = conditions().skip_while(|it| !is_ours(it)).filter(|it| !is_ours(it));
            fields
                .set(&["conditions"], JsonBuf::from_iter(before.chain(ours.items()).chain(after)));
        }
        fields.set(&["status"], report.status.as_str());
        fields.set(&["message"], &*report.message);
        self.set_raw_status(fields)
    }
}
