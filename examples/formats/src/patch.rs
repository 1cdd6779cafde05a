//! The four kinds of patch.

use http::StatusCode;
use json_patch::PatchOperation;
use kcp_core::{Quoted, json::Reader};
use serde_json::Value;

use super::limits::Measure;
use super::{Result, Writer, apply, bad_request, check_limits, failure, strategic};
use crate::manifest;

/// The most operations in a JSON patch, as in Kubernetes.
const MAX_OPERATIONS: usize = 10_000;

/// The most list items that a JSON patch may push aside, over all of its operations.
const MAX_SHIFTED: usize = MAX_OPERATIONS * MAX_OPERATIONS;

/// The body of a PATCH.
pub struct Patch(Format);

enum Format {
    Json(Vec<PatchOperation>),
    Merge(Value),
    Strategic(Value),
    Apply { config: Value, force: bool },
}

impl Patch {
    /// `media_type` is in lower case, without parameters. `force` is the query parameter.
    pub fn parse(media_type: &str, body: &[u8], force: bool) -> Result<Self> {
        let json = || match Reader::WHOLE.parse(body) {
            Ok(parsed) => Ok(parsed.value),
            Err(error) => Err(bad_request(format_args!("the body is not JSON: {error}"))),
        };
        let format = match media_type {
            "application/json-patch+json" => Format::Json(operations(json()?)?),
            "application/merge-patch+json" => Format::Merge(json()?),
            "application/strategic-merge-patch+json" => Format::Strategic(json()?),
            "application/apply-patch+yaml" => Format::Apply { config: config(body)?, force },
            _ => {
                let message = format_args!(
                    "the body's type is {}: send a JSON, merge, strategic merge or apply patch",
                    Quoted(media_type)
                );
                return Err(failure(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
            }
        };
        if force && !matches!(format, Format::Apply { .. }) {
            return Err(failure(
                StatusCode::UNPROCESSABLE_ENTITY,
                "only an apply patch takes force",
            ));
        }
        Ok(Self(format))
    }

    /// Whether it is a server-side apply, which may create its object.
    pub fn is_apply(&self) -> bool {
        matches!(self.0, Format::Apply { .. })
    }

    /// The patched object. `live` is null where an apply creates it.
    ///
    /// An apply writes `metadata.managedFields`, and a conflict gives 409. After any other patch,
    /// call [`record_update`](super::record_update).
    pub fn apply(&self, mut live: Value, writer: &Writer<'_>) -> Result<Value> {
        match &self.0 {
            Format::Json(operations) => apply_operations(&mut live, operations)?,
            Format::Merge(patch) => json_patch::merge(&mut live, patch),
            Format::Strategic(patch) => strategic::merge(&mut live, patch)?,
            Format::Apply { config, force } => return apply::apply(live, config, writer, *force),
        }
        Ok(live)
    }
}

/// Leaves the content out: it may be a Secret's.
impl std::fmt::Debug for Patch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Patch").field("is_apply", &self.is_apply()).finish_non_exhaustive()
    }
}

fn config(body: &[u8]) -> Result<Value> {
    let objects = manifest::parse("the body", body).map_err(bad_request)?;
    let [object] = objects.try_into().map_err(|_| bad_request("the body must be one object"))?;
    check_limits(object.value())?;
    Ok(object.into_value())
}

fn operations(patch: Value) -> Result<Vec<PatchOperation>> {
    if patch.as_array().is_some_and(|operations| operations.len() > MAX_OPERATIONS) {
        let message = format_args!("a JSON patch may hold {MAX_OPERATIONS} operations");
        return Err(failure(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    serde_json::from_value(patch)
        .map_err(|error| bad_request(format_args!("invalid JSON patch: {error}")))
}

/// Each step is measured before it is taken: a few dozen copies could otherwise fill the memory, and
/// a few hundred additions overflow the stack.
fn apply_operations(object: &mut Value, operations: &[PatchOperation]) -> Result<()> {
    let (mut written, mut shifted) = (0, 0);
    for (index, operation) in operations.iter().enumerate() {
        let path = operation.path();
        let behind = |path: &str| items_behind(object, path).unwrap_or(0);
        let (value, shifts) = match operation {
            PatchOperation::Add(add) => (Some(&add.value), behind(path.as_str())),
            PatchOperation::Replace(replace) => (Some(&replace.value), 0),
            PatchOperation::Copy(copy) => {
                (object.pointer(copy.from.as_str()), behind(path.as_str()))
            }
            PatchOperation::Move(moved) => {
                let from = moved.from.as_str();
                (object.pointer(from), behind(from) + behind(path.as_str()))
            }
            PatchOperation::Remove(_) => (None, behind(path.as_str())),
            PatchOperation::Test(_) => (None, 0),
        };
        if let Some(Measure { size, depth }) = value.map(Measure::of) {
            written += size;
            Measure { size: written, depth: depth + path.count() }.check()?;
        }
        shifted += shifts;
        if shifted > MAX_SHIFTED {
            let message = "the patch edits a long list too often: replace the list whole";
            return Err(failure(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        json_patch::patch_unsafe(object, std::slice::from_ref(operation)).map_err(|error| {
            let path = Quoted(path.as_str());
            let message = format!("operation {index} of the patch, at {path}: {}", error.kind);
            failure(StatusCode::UNPROCESSABLE_ENTITY, message)
        })?;
    }
    Ok(())
}

/// How many items follow the one at `pointer`, if it is in a list.
fn items_behind(object: &Value, pointer: &str) -> Option<usize> {
    let (list, index) = pointer.rsplit_once('/')?;
    object.pointer(list)?.as_array()?.len().checked_sub(index.parse().ok()?)
}
