//! How large and how deep an object may be.

use http::StatusCode;

use super::Result;
use crate::{Status, json::Json};

/// How much deeper `managedFields` may be than their object: a list, an entry, and two to spare.
const MANAGED_DEPTH: usize = 4;

/// How much room a value takes.
///
/// [`identify`](super::identify) checks every object. Use this to stop sooner, while a patch or a
/// decoder is still building one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Roughly its length as JSON: its keys and strings, and two bytes for each value.
    pub size: usize,
    /// How many maps and lists are above its deepest value.
    pub depth: usize,
}

impl Extent {
    /// The limits of an object. The size leaves room for what a server adds to Kubernetes' largest
    /// request. Parsers give up at 128 levels, and lists, watches and tables add some.
    pub const MAX: Self = Self { size: 4 << 20, depth: 100 };

    /// Measures any value.
    pub fn of(value: &Json) -> Self {
        Self::without(value, Json::NULL)
    }

    /// Measures an object and its `managedFields` apart, and takes the greater. Those mirror the
    /// object, and what was accepted once must be accepted when it is written back.
    pub fn of_object(object: &Json) -> Self {
        let managed = &object["metadata"]["managedFields"];
        let (own, managed) = (Self::without(object, managed), Self::of_managed_fields(managed));
        Self { size: own.size.max(managed.size), depth: own.depth.max(managed.depth) }
    }

    /// Measures an object's `managedFields`, less the levels that they add to what they mirror.
    pub fn of_managed_fields(managed: &Json) -> Self {
        let Self { size, depth } = Self::of(managed);
        Self { size, depth: depth.saturating_sub(MANAGED_DEPTH) }
    }

    /// Gives 400 for what is deeper than [`MAX`](Self::MAX), and 413 for what is larger.
    pub fn check(self) -> Result<()> {
        let Self { size, depth } = Self::MAX;
        if self.depth > depth {
            let message = format_args!("an object may nest {depth} levels deep");
            return Err(Status::bad_request(message).into());
        }
        if self.size > size {
            let message = format!("an object may hold {} MiB", size >> 20);
            return Err(Status::failure(StatusCode::PAYLOAD_TOO_LARGE, message).into());
        }
        Ok(())
    }

    fn without(value: &Json, part: &Json) -> Self {
        let mut extent = Self { size: 2 + value.text().len(), depth: 0 };
        let inner = value.items().map(|item| ("", item)).chain(value.fields());
        for (key, inner) in inner.filter(|(_, inner)| !std::ptr::eq(*inner, part)) {
            let Self { size, depth } = Self::without(inner, part);
            extent.size += key.len() + size;
            extent.depth = extent.depth.max(depth + 1);
        }
        extent
    }
}
