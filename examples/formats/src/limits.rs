//! How large and how deep an object may be.

use http::StatusCode;
pub use kcp_core::api::MAX_DEPTH;
use serde_json::Value;

use super::{Result, bad_request, failure};

/// The largest object. It leaves room for what a server adds to the largest request.
pub const MAX_SIZE: usize = 4 << 20;

/// The levels above the root of a field set: `metadata.managedFields[0].fieldsV1`.
const MANAGED_DEPTH: usize = 4;

/// Refuses an object past [`MAX_SIZE`] or [`MAX_DEPTH`]. Its `managedFields` are measured apart, so
/// that an object which was accepted once can always be written back.
pub fn check_limits(object: &Value) -> Result<()> {
    let managed = &object["metadata"]["managedFields"];
    Measure::without(object, managed).check()?;
    check_managed_fields(managed)
}

pub(super) fn check_managed_fields(managed: &Value) -> Result<()> {
    let Measure { size, depth } = Measure::of(managed);
    Measure { size, depth: depth.saturating_sub(MANAGED_DEPTH) }.check()
}

/// Roughly how long a value is as JSON, and how deep it nests.
pub(super) struct Measure {
    pub(super) size: usize,
    pub(super) depth: usize,
}

impl Measure {
    /// What each value counts for, beside its text and its keys.
    pub(super) const NODE: usize = 2;

    pub(super) fn of(value: &Value) -> Self {
        Self::without(value, &Value::Null)
    }

    fn without(value: &Value, part: &Value) -> Self {
        let mut measure = Self { size: 0, depth: 0 };
        let mut pending = vec![(value, 0)];
        while let Some((value, depth)) = pending.pop() {
            measure.depth = measure.depth.max(depth);
            measure.size += Self::NODE;
            match value {
                _ if std::ptr::eq(value, part) => {}
                Value::String(text) => measure.size += text.len(),
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
                Value::Object(fields) => {
                    measure.size += fields.keys().map(String::len).sum::<usize>();
                    pending.extend(fields.values().map(|field| (field, depth + 1)));
                }
                _ => {}
            }
        }
        measure
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.depth > MAX_DEPTH {
            return Err(bad_request(format_args!("an object may nest {MAX_DEPTH} levels deep")));
        }
        if self.size > MAX_SIZE {
            let message = format_args!("an object may hold {} MiB", MAX_SIZE >> 20);
            return Err(failure(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        Ok(())
    }
}
