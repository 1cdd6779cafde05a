//! Failures, worded as Kubernetes words them.

use http::StatusCode;
use kcp_core::{Quoted, Status};

use crate::kinds::Kind;

pub type Result<T, E = Box<Status>> = std::result::Result<T, E>;

pub fn failure(code: StatusCode, message: impl Into<String>) -> Box<Status> {
    Status::failure(code, message).into()
}

pub fn bad_request(message: impl ToString) -> Box<Status> {
    failure(StatusCode::BAD_REQUEST, message.to_string())
}

pub fn internal(error: impl ToString) -> Box<Status> {
    failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

pub fn no_such_resource() -> Box<Status> {
    failure(StatusCode::NOT_FOUND, "the server could not find the requested resource")
}

pub fn not_allowed() -> Box<Status> {
    let message = "the server does not allow this method on the requested resource";
    failure(StatusCode::METHOD_NOT_ALLOWED, message)
}

pub fn expired(message: String) -> Box<Status> {
    Status::failure(StatusCode::GONE, message).with_reason("Expired").into()
}

pub fn not_found(kind: &Kind, name: &str) -> Box<Status> {
    about(kind, name, StatusCode::NOT_FOUND, "not found").into()
}

pub fn already_exists(kind: &Kind, name: &str) -> Box<Status> {
    about(kind, name, StatusCode::CONFLICT, "already exists").with_reason("AlreadyExists").into()
}

pub fn forbidden(kind: &Kind, name: &str, why: &str) -> Box<Status> {
    about(kind, name, StatusCode::FORBIDDEN, &format!("is forbidden: {why}")).into()
}

pub fn conflict(kind: &Kind, name: &str, why: &str) -> Box<Status> {
    let message = format!("Operation cannot be fulfilled on {kind} {}: {why}", Quoted(name));
    Status::failure(StatusCode::CONFLICT, message)
        .with_object(kind.group(), kind.resource, name)
        .into()
}

/// A 422 with a cause for each field and its fault, which is what kubectl prints.
pub fn invalid(kind: &Kind, name: &str, faults: &[(String, String)]) -> Box<Status> {
    let all: Vec<_> = faults.iter().map(|(field, fault)| format!("{field}: {fault}")).collect();
    let message = format!("{} {} is invalid: {}", kind.name, Quoted(name), all.join(", "));
    let status = Status::failure(StatusCode::UNPROCESSABLE_ENTITY, message);
    let status = status.with_object(kind.group(), kind.name, name);
    let add = |status: Status, (field, fault)| status.with_cause(field, "FieldValueInvalid", fault);
    faults.iter().cloned().fold(status, add).into()
}

pub fn invalid_field(kind: &Kind, name: &str, field: &str, fault: impl ToString) -> Box<Status> {
    invalid(kind, name, &[(field.into(), fault.to_string())])
}

fn about(kind: &Kind, name: &str, code: StatusCode, what: &str) -> Status {
    let status = Status::failure(code, format!("{kind} {} {what}", Quoted(name)));
    status.with_object(kind.group(), kind.resource, name)
}
