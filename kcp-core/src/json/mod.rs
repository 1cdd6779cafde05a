//! JSON that a tenant wrote, held in about as much memory as its text.
//!
//! A [`serde_json::Value`] takes 80 times the text of a list of tiny maps, so one legal request can
//! cost a server hundreds of megabytes. A [`JsonBuf`] is one buffer, whatever its shape, and a
//! [`Json`] is a part of one, as `str` is of `String`.
//!
//! ```
//! use kcp_core::json::JsonBuf;
//!
//! let mut widget = JsonBuf::parse(br#"{"spec": {"size": 3, "parts": ["lid"]}}"#)?;
//! assert_eq!(widget["spec"]["parts"][0], "lid");
//! assert!(widget["no"]["such"]["field"].is_null());
//!
//! widget.set(&["metadata", "name"], "w");
//! widget.remove(&["spec", "parts"]);
//! assert_eq!(widget.to_string(), r#"{"metadata":{"name":"w"},"spec":{"size":3}}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! To find a field is to step over those before it, and to [set](JsonBuf::set) one copies the
//! buffer. So in a loop over a tenant's map, walk two maps side by side with [`Json::join`], and
//! collect the result, or push it to a [`Map`] or a [`List`].
//!
//! Both types work with serde. A type that keeps its unknown fields would build a `Value` of them
//! after all: read its [`Outlined`] fields alone.

mod build;
mod convert;
mod de;
mod outline;
mod outlined;
mod packed;
mod read;
mod value;
mod words;

pub use build::{JsonBuf, List, Map};
pub use outline::Outline;
pub use outlined::Outlined;
pub use read::Reader;
pub use value::{Json, Kind};
pub use words::Words;
