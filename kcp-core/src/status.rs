use std::fmt::Display;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Response, StatusCode};
use serde::{Deserialize, Serialize};

use crate::Quoted;
use crate::discovery::ApiResource;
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

    /// The HTTP status code: its own, or 500 if that is not one.
    pub fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// Renders it, with a `Retry-After` header if it asks for a retry.
    ///
    /// ```
    /// let response = kcp_core::Status::no_such_resource().into_response::<bytes::Bytes>();
    /// assert_eq!(response.status(), 404);
    /// ```
    pub fn into_response<B: From<Bytes>>(self) -> Response<B> {
        // It has only string keys, so it always serializes.
        let json = Bytes::from(serde_json::to_vec(&self).unwrap_or_default());
        let mut response = Response::new(json.into());
        *response.status_mut() = self.status_code();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Some(seconds) = self.details.and_then(|details| details.retry_after_seconds) {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        response
    }
}

/// The everyday failures, with the reasons and details that clients match on.
impl Status {
    /// 400: the request cannot be read.
    pub fn bad_request(cause: impl Display) -> Self {
        Self::failure(StatusCode::BAD_REQUEST, cause.to_string())
    }

    /// 403: an admission check refuses the object.
    pub fn forbidden(resource: &ApiResource, name: &str, why: impl Display) -> Self {
        Self::about(StatusCode::FORBIDDEN, resource, name, format_args!("is forbidden: {why}"))
    }

    /// 404: the object does not exist.
    pub fn not_found(resource: &ApiResource, name: &str) -> Self {
        Self::about(StatusCode::NOT_FOUND, resource, name, "not found")
    }

    /// 404: the server has nothing at this path.
    pub fn no_such_resource() -> Self {
        Self::failure(StatusCode::NOT_FOUND, "the server could not find the requested resource")
    }

    /// 405: the resource does not serve this verb.
    pub fn method_not_allowed() -> Self {
        let message = "the server does not allow this method on the requested resource";
        Self::failure(StatusCode::METHOD_NOT_ALLOWED, message)
    }

    /// 409: the name is taken.
    pub fn already_exists(resource: &ApiResource, name: &str) -> Self {
        Self::about(StatusCode::CONFLICT, resource, name, "already exists")
            .with_reason("AlreadyExists")
    }

    /// 409: the object is not the one that the client read.
    pub fn conflict(resource: &ApiResource, name: &str, why: impl Display) -> Self {
        let message =
            format!("Operation cannot be fulfilled on {resource} {}: {why}", Quoted(name));
        Self::failure(StatusCode::CONFLICT, message).with_object(
            resource.group(),
            resource.plural(),
            name,
        )
    }

    /// 410: the version is no longer kept, so the client must list again.
    pub fn expired(cause: impl Display) -> Self {
        Self::failure(StatusCode::GONE, cause.to_string()).with_reason("Expired")
    }

    /// 415: the body's `Content-Type` is `sent`, and not one of `supported`.
    pub fn unsupported_media_type(sent: &str, supported: &str) -> Self {
        let message = format!("the body's type is {}: send {supported}", Quoted(sent));
        Self::failure(StatusCode::UNSUPPORTED_MEDIA_TYPE, message)
    }

    /// 422, with a cause for each field and its fault, which is what kubectl prints.
    pub fn invalid(
        resource: &ApiResource,
        name: &str,
        faults: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) -> Self {
        let message = format!("{} {} is invalid", resource.kind(), Quoted(name));
        let status = Self::failure(StatusCode::UNPROCESSABLE_ENTITY, message);
        let status = status.with_object(resource.group(), resource.kind(), name);
        faults.into_iter().enumerate().fold(status, |mut status, (index, (field, fault))| {
            status.message += &format!("{} {field}: {fault}", if index == 0 { ':' } else { ',' });
            status.with_cause(field.to_string(), "FieldValueInvalid", fault.to_string())
        })
    }

    /// 500. The client reads `cause`.
    pub fn internal(cause: impl Display) -> Self {
        Self::failure(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }

    fn about(code: StatusCode, resource: &ApiResource, name: &str, what: impl Display) -> Self {
        let status = Self::failure(code, format!("{resource} {} {what}", Quoted(name)));
        status.with_object(resource.group(), resource.plural(), name)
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
