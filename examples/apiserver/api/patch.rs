//! The four kinds of patch.

use http::StatusCode;
use json_patch::PatchOperation;
use serde_json::Value;

use super::{protobuf, request::Payload, strategic};
use crate::draft::Measure;
use crate::errors::{self, Result, bad_request};

/// The most operations in a JSON patch, as in Kubernetes.
const MAX_OPERATIONS: usize = 10_000;

pub enum Patch {
    Json(Vec<PatchOperation>),
    Merge(Value),
    Strategic(Value),
    /// Server-side apply, without field managers: it creates the object or merges into it, so it
    /// never conflicts, and never removes a field that was left out.
    Apply(Value),
}

impl Patch {
    pub fn new(payload: &Payload) -> Result<Self> {
        Ok(match payload.media_type.as_str() {
            "application/json-patch+json" => {
                let operations: Vec<_> = serde_json::from_value(payload.json()?)
                    .map_err(|error| bad_request(format_args!("invalid JSON patch: {error}")))?;
                if operations.len() > MAX_OPERATIONS {
                    let message = format!("a JSON patch may hold {MAX_OPERATIONS} operations");
                    return Err(errors::failure(StatusCode::PAYLOAD_TOO_LARGE, message));
                }
                Self::Json(operations)
            }
            "application/merge-patch+json" => Self::Merge(payload.json()?),
            "application/strategic-merge-patch+json" => Self::Strategic(payload.json()?),
            "application/apply-patch+yaml" => Self::Apply(payload.yaml()?),
            protobuf::MEDIA_TYPE => return Err(protobuf::unsupported()),
            _ => return Err(payload.unsupported("a JSON, merge, strategic merge or apply patch")),
        })
    }

    pub fn apply(&self, mut object: Value) -> Result<Value> {
        match self {
            Self::Json(operations) => apply_operations(&mut object, operations)?,
            Self::Merge(patch) => json_patch::merge(&mut object, patch),
            Self::Strategic(patch) | Self::Apply(patch) => strategic::merge(&mut object, patch)?,
        }
        Ok(object)
    }
}

/// Each step is measured before it is taken: a few dozen copies could otherwise fill the memory, and
/// a few hundred additions overflow the stack.
fn apply_operations(object: &mut Value, operations: &[PatchOperation]) -> Result<()> {
    let mut written = 0;
    for (index, operation) in operations.iter().enumerate() {
        let value = match operation {
            PatchOperation::Add(add) => Some(&add.value),
            PatchOperation::Replace(replace) => Some(&replace.value),
            PatchOperation::Copy(copy) => object.pointer(copy.from.as_str()),
            PatchOperation::Move(moved) => object.pointer(moved.from.as_str()),
            PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
        };
        if let Some(Measure { size, depth }) = value.map(Measure::of) {
            written += size;
            Measure { size: written, depth: depth + operation.path().count() }.check()?;
        }
        json_patch::patch_unsafe(object, std::slice::from_ref(operation)).map_err(|error| {
            let path = kcp_core::Quoted(operation.path().as_str());
            let message = format!("operation {index} of the patch, at {path}: {}", error.kind);
            errors::failure(StatusCode::UNPROCESSABLE_ENTITY, message)
        })?;
    }
    Ok(())
}
