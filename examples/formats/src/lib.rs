//! What Kubernetes users write with, as functions over JSON: [`manifest`] files, [`protobuf`], the
//! four kinds of [`Patch`], and the field managers of server-side apply.
//!
//! ```
//! use kcp_formats::{Patch, Writer};
//! use kcp_core::json::Json;
//! use serde_json::json;
//!
//! let writer =
//!     Writer { manager: "ci", subresource: None, has_status: false, time: "2030-01-01T00:00:00Z" };
//! let apply = |live: &Json, data: &str| {
//!     let yaml = format!("{{apiVersion: v1, kind: ConfigMap, data: {data}}}");
//!     Patch::parse("application/apply-patch+yaml", yaml.as_bytes(), false)?.apply(live, &writer)
//! };
//! let created = apply(Json::NULL, "{a: one, b: two}")?;
//! assert_eq!(apply(&created, "{a: one}")?["data"], json!({"a": "one"}));
//! # Ok::<(), Box<kcp_core::Status>>(())
//! ```

mod apply;
mod difference;
mod fields;
mod managers;
pub mod manifest;
mod operations;
mod patch;
pub mod protobuf;
mod schema;
mod strategic;
pub mod text;

use http::StatusCode;
use kcp_core::{Status, json::JsonBuf};

pub use managers::{Writer, is_unchanged, manager_name, record_update};
pub use patch::Patch;

type Result<T> = std::result::Result<T, Box<Status>>;

/// A request's body in JSON.
pub fn parse_json(body: &[u8]) -> Result<JsonBuf> {
    JsonBuf::parse(body).map_err(|error| bad_request(format_args!("the body is not JSON: {error}")))
}

fn failure(code: StatusCode, message: impl ToString) -> Box<Status> {
    Status::failure(code, message.to_string()).into()
}

fn bad_request(message: impl ToString) -> Box<Status> {
    failure(StatusCode::BAD_REQUEST, message)
}
