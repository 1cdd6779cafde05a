//! What is wrong with an object, field by field.

use http::StatusCode;
use kcp_core::{Quoted, Status, StatusCause, check_dns_label, check_dns_subdomain};

use crate::Cluster;

/// The most faults that are named. A small object can have very many.
const MAX_CAUSES: usize = 100;
const MAX_IN_SUMMARY: usize = 16;

/// The bad fields of a [`Cluster`], up to a hundred. It converts to the 422 [`Status`] that a server should send.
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
pub(crate) struct Faults {
    first: Vec<(String, &'static str, String)>,
    count: usize,
}

impl Faults {
    fn add(&mut self, field: impl Into<String>, reason: &'static str, message: impl ToString) {
        self.count += 1;
        if self.count <= MAX_CAUSES {
            self.first.push((field.into(), reason, message.to_string()));
        }
    }

    pub(crate) fn invalid(&mut self, field: impl Into<String>, message: impl ToString) {
        self.add(field, "FieldValueInvalid", message);
    }

    pub(crate) fn required(&mut self, field: impl Into<String>) {
        self.add(field, "FieldValueRequired", "is required");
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

    /// The first few as `field: message`; `None` if there is none.
    pub(crate) fn summary(&self) -> Option<String> {
        let shown = self.first.iter().take(MAX_IN_SUMMARY);
        let each = shown.map(|(field, _, message)| format!("{field}: {message}"));
        let more = self.count.checked_sub(MAX_IN_SUMMARY).filter(|&more| more > 0);
        let all = Vec::from_iter(each.chain(more.map(|more| format!("and {more} more"))));
        (self.count > 0).then(|| all.join("; "))
    }

    pub(crate) fn into_status(self, group: &str, kind: &str, name: &str) -> Option<Status> {
        let message = format!("{kind} {} is invalid: {}", Quoted(name), self.summary()?);
        let status = Status::failure(StatusCode::UNPROCESSABLE_ENTITY, message);
        let add = |status: Status, (field, reason, why)| status.with_cause(field, reason, why);
        Some(self.first.into_iter().fold(status.with_object(group, kind, name), add))
    }

    pub(crate) fn about(self, cluster: &Cluster) -> Result<(), ValidationError> {
        let status = self.into_status(Cluster::GROUP, Cluster::KIND, cluster.name());
        status.map_or(Ok(()), |status| Err(ValidationError(Box::new(status))))
    }
}
