//! How large and how deep an object may be.

use std::io;

use http::StatusCode;

use super::Result;
use crate::{Status, json::Json};

/// How much deeper `managedFields` may be than their object: a list, an entry, and two to spare.
const MANAGED_DEPTH: usize = 4;

/// How much room a value takes.
///
/// [`prepare_create`](super::prepare_create) and [`prepare_update`](super::prepare_update) check every
/// object. Use this to stop sooner, while a patch or a decoder is still building one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Its length as JSON, in bytes.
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
        Self { size: size(value), depth: depth(value, Json::NULL) }
    }

    /// Measures an object and its `managedFields` apart, and takes the greater. Those mirror the
    /// object, and what was accepted once must be accepted when it is written back.
    pub fn of_object(object: &Json) -> Self {
        let managed = &object["metadata"]["managedFields"];
        let apart = Self::of_managed_fields(managed);
        let size = size(object) - if managed.is_null() { 0 } else { apart.size };
        Self { size: size.max(apart.size), depth: depth(object, managed).max(apart.depth) }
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
}

fn size(value: &Json) -> usize {
    struct Count(usize);

    impl io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut count = Count(0);
    serde_json::to_writer(&mut count, value).map_or(usize::MAX, |()| count.0)
}

/// How deep `value` nests, leaving out its part `apart`.
fn depth(value: &Json, apart: &Json) -> usize {
    let inner = value.items().chain(value.fields().map(|(_, value)| value));
    inner.filter(|it| !std::ptr::eq(*it, apart)).map(|it| depth(it, apart) + 1).max().unwrap_or(0)
}
