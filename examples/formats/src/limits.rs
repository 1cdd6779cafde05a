//! How large and how deep an object may be.

use http::StatusCode;
pub use kcp_core::api::MAX_DEPTH;
use kcp_core::json::Json;

use super::{Result, bad_request, failure};

/// The largest object. It leaves room for what a server adds to the largest request.
pub const MAX_SIZE: usize = 4 << 20;

/// The levels above the root of a field set: `metadata.managedFields[0].fieldsV1`.
const MANAGED_DEPTH: usize = 4;

/// Refuses an object past [`MAX_SIZE`] or [`MAX_DEPTH`]. Its `managedFields` are measured apart, so
/// that an object which was accepted once can always be written back.
pub fn check_limits(object: &Json) -> Result<()> {
    let managed = &object["metadata"]["managedFields"];
    Measure::without(object, managed).check()?;
    check_managed_fields(managed)
}

pub(super) fn check_managed_fields(managed: &Json) -> Result<()> {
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

    pub(super) fn of(value: &Json) -> Self {
        Self::without(value, Json::NULL)
    }

    fn without(value: &Json, part: &Json) -> Self {
        let mut measure = Self { size: Self::NODE + value.text().len(), depth: 0 };
        let inner = value.items().map(|item| ("", item)).chain(value.fields());
        for (key, inner) in inner.filter(|(_, inner)| !std::ptr::eq(*inner, part)) {
            let Self { size, depth } = Self::without(inner, part);
            measure.size += key.len() + size;
            measure.depth = measure.depth.max(depth + 1);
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
