use std::collections::HashSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::StatusCode;
use kcp_core::{
    Condition, ObjectMeta, Quoted, Status, StatusCause, check_dns_label, check_dns_subdomain,
    check_label_key, check_label_value,
};

use crate::status::{HEARTBEAT, heartbeat};
use crate::{Cluster, endpoint};

pub(crate) const CA_BUNDLE: &str = "spec.kubernetesApiEndpoints.caBundle";

/// Every bad field of a [`Cluster`]. It converts to the 422 [`Status`] that a server should send.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ValidationError(Box<Status>);

impl ValidationError {
    /// What is wrong, field by field.
    pub fn causes(&self) -> &[StatusCause] {
        self.0.details.as_ref().map_or(&[], |details| &details.causes)
    }
}

impl From<ValidationError> for Status {
    fn from(error: ValidationError) -> Self {
        *error.0
    }
}

/// Gathers bad fields, so that all are named at once.
#[derive(Default)]
pub(crate) struct Faults(Vec<(String, &'static str, String)>);

impl Faults {
    pub(crate) fn invalid(&mut self, field: impl Into<String>, message: impl ToString) {
        self.0.push((field.into(), "FieldValueInvalid", message.to_string()));
    }

    pub(crate) fn required(&mut self, field: impl Into<String>) {
        self.0.push((field.into(), "FieldValueRequired", "is required".into()));
    }

    pub(crate) fn expect_word(&mut self, field: &str, found: &str, expected: &str) {
        if found != expected {
            self.invalid(field, format_args!("{} must be {expected:?}", Quoted(found)));
        }
    }

    pub(crate) fn expect_name(&mut self, field: &str, name: &str) {
        if name.is_empty() {
            self.required(field);
        } else if let Err(error) = check_dns_subdomain(name) {
            self.invalid(field, error);
        }
    }

    /// The namespace may be left out.
    pub(crate) fn expect_namespace(&mut self, field: &str, namespace: &str) {
        if let (false, Err(error)) = (namespace.is_empty(), check_dns_label(namespace)) {
            self.invalid(field, error);
        }
    }

    /// Each as `field: message`; `None` if there is none.
    pub(crate) fn summary(&self) -> Option<String> {
        let each = self.0.iter().map(|(field, _, message)| format!("{field}: {message}"));
        (!self.0.is_empty()).then(|| each.collect::<Vec<_>>().join("; "))
    }

    pub(crate) fn into_status(self, group: &str, kind: &str, name: &str) -> Option<Status> {
        let message = format!("{kind} {} is invalid: {}", Quoted(name), self.summary()?);
        let status = Status::failure(StatusCode::UNPROCESSABLE_ENTITY, message);
        let add = |status: Status, (field, reason, why)| status.with_cause(field, reason, why);
        Some(self.0.into_iter().fold(status.with_object(group, kind, name), add))
    }

    pub(crate) fn about(self, cluster: &Cluster) -> Result<(), ValidationError> {
        let status = self.into_status(Cluster::GROUP, Cluster::KIND, cluster.name());
        status.map_or(Ok(()), |status| Err(ValidationError(Box::new(status))))
    }
}

impl Cluster {
    /// Checks the whole object, and names every bad field at once.
    ///
    /// A server that supports `generateName` calls this after it has chosen the name.
    ///
    /// ```
    /// let cluster = kcp_registry::Cluster::new("team-a", "Prod").with_endpoint("10.0.0.0/33", "");
    /// assert_eq!(cluster.validate().map_err(|error| error.causes().len()), Err(3));
    /// ```
    pub fn validate(&self) -> Result<(), ValidationError> {
        let mut faults = Faults::default();
        faults.expect_word("apiVersion", &self.api_version, Self::API_VERSION);
        faults.expect_word("kind", &self.kind, Self::KIND);
        check_metadata(&self.metadata, &mut faults);
        endpoint::read(self, &mut faults);
        read_ca_bundle(self, &mut faults);
        let auth = &self.spec.auth_info;
        for (field, reference) in [
            ("spec.authInfo.user.namespace", &auth.user),
            ("spec.authInfo.controller.namespace", &auth.controller),
        ] {
            if let Some(reference) = reference {
                faults.expect_namespace(field, &reference.namespace);
            }
        }
        check_conditions(&self.status.conditions, &mut faults);
        faults.about(self)
    }
}

fn check_metadata(metadata: &ObjectMeta, faults: &mut Faults) {
    faults.expect_name("metadata.name", &metadata.name);
    faults.expect_namespace("metadata.namespace", metadata.namespace.as_deref().unwrap_or(""));
    for (key, value) in &metadata.labels {
        for error in check_label_key(key).err().into_iter().chain(check_label_value(value).err()) {
            faults.invalid(format!("metadata.labels[{}]", Quoted(key)), error);
        }
    }
}

/// The bundle on one line, if there is a valid one. It is never shown: people paste keys there.
pub(crate) fn read_ca_bundle(cluster: &Cluster, faults: &mut Faults) -> Option<String> {
    let written = &cluster.spec.kubernetes_api_endpoints.ca_bundle;
    // `base64` on the command line wraps its output.
    let text: String = written.split_ascii_whitespace().collect();
    if STANDARD.decode(&text).is_ok() {
        return Some(text).filter(|text| !text.is_empty());
    }
    let hint = if text.starts_with("-----") { ", but is plain PEM" } else { "" };
    faults.invalid(CA_BUNDLE, format_args!("must be base 64{hint}"));
    None
}

fn check_conditions(conditions: &[Condition], faults: &mut Faults) {
    let mut seen = HashSet::new();
    for (index, condition) in conditions.iter().enumerate() {
        let field = |name| format!("status.conditions[{index}].{name}");
        if condition.type_.is_empty() {
            faults.required(field("type"));
        } else if !seen.insert(&condition.type_) {
            faults.invalid(field("type"), format_args!("{} is repeated", Quoted(&condition.type_)));
        }
        // Go writes `null` for a time that was never set.
        let written = condition.unknown.get(HEARTBEAT).is_some_and(|time| !time.is_null());
        if written && heartbeat(condition).is_none() {
            faults.invalid(field(HEARTBEAT), "must be a time such as \"2026-01-31T12:00:00Z\"");
        }
    }
}
