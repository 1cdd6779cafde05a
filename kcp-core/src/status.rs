use http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::wire::{UnknownFields, null_as_default};

/// The object with which a Kubernetes API reports a failure.
///
/// ```
/// let status = kcp_core::Status::failure(http::StatusCode::NOT_FOUND, "no such widget");
/// assert_eq!((status.reason.as_str(), status.code), ("NotFound", 404));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(default, rename_all = "camelCase")]
#[error("{message}")]
#[non_exhaustive]
pub struct Status {
    /// `Status`.
    pub kind: String,
    /// `v1`.
    pub api_version: String,
    /// List metadata; usually empty.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: UnknownFields,
    /// `Failure` or `Success`.
    pub status: String,
    /// What happened, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What happened, in one CamelCase word that clients match on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The object concerned, and when to retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<StatusDetails>,
    /// The HTTP status code.
    pub code: u16,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The `details` of a [`Status`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct StatusDetails {
    /// The object's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its API group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// Its kind or, for most reasons, its resource.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// What is wrong, field by field.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<StatusCause>,
    /// How long the client should wait before it tries again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// One cause of a [`Status`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StatusCause {
    /// Such as `FieldValueInvalid`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What is wrong, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Such as `spec.ports[0].name`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl Status {
    /// A failure, with the reason that Kubernetes gives for `code`.
    pub fn failure(code: StatusCode, message: impl Into<String>) -> Self {
        Self {
            kind: "Status".into(),
            api_version: "v1".into(),
            status: "Failure".into(),
            message: message.into(),
            reason: reason_for(code).into(),
            code: code.as_u16(),
            ..Self::default()
        }
    }

    /// Replaces the reason, as for `AlreadyExists`, which shares its code with `Conflict`.
    #[must_use]
    pub fn with_reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = reason.into();
        self
    }

    /// Names the object concerned.
    #[must_use]
    pub fn with_object(mut self, group: &str, kind: &str, name: &str) -> Self {
        let details = self.details.get_or_insert_default();
        (details.group, details.kind, details.name) = (group.into(), kind.into(), name.into());
        self
    }

    /// Adds what is wrong with one field.
    #[must_use]
    pub fn with_cause(
        mut self,
        field: impl Into<String>,
        reason: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        self.details.get_or_insert_default().causes.push(StatusCause {
            reason: reason.into(),
            message: message.into(),
            field: field.into(),
            ..StatusCause::default()
        });
        self
    }

    /// Asks the client to try again. kubectl then does so silently, whatever the verb.
    #[must_use]
    pub fn with_retry_after(mut self, seconds: u32) -> Self {
        self.details.get_or_insert_default().retry_after_seconds = Some(seconds);
        self
    }
}

fn reason_for(code: StatusCode) -> &'static str {
    match code.as_u16() {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        405 => "MethodNotAllowed",
        406 => "NotAcceptable",
        409 => "Conflict",
        410 => "Gone",
        413 => "RequestEntityTooLarge",
        415 => "UnsupportedMediaType",
        422 => "Invalid",
        429 => "TooManyRequests",
        502 => "BadGateway",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        508 => "LoopDetected",
        500.. => "InternalError",
        _ => "",
    }
}
