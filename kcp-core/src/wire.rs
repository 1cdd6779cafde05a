//! Serde helpers for Kubernetes objects, which Go writes and people edit.
//!
//! ```
//! use kcp_core::wire::{self, UnknownFields};
//!
//! #[derive(serde::Deserialize)]
//! struct Widget {
//!     #[serde(default, deserialize_with = "wire::null_as_default")]
//!     colours: Vec<String>,
//!     #[serde(flatten)]
//!     unknown: UnknownFields,
//! }
//!
//! let widget: Widget = serde_json::from_str(r#"{"colours": null, "size": 3}"#)?;
//! assert!(widget.colours.is_empty());
//! assert_eq!(widget.unknown["size"], 3);
//! # Ok::<(), serde_json::Error>(())
//! ```

use std::{fmt::Display, str::FromStr};

use serde::{Deserialize, Deserializer, de::Error};

/// The fields of an object that its type does not name. They are written back as they came.
pub type UnknownFields = serde_json::Map<String, serde_json::Value>;

/// For `deserialize_with`: reads `null`, which is what YAML makes of a bare `spec:`, as the default.
pub fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// For `skip_serializing_if`: Go's `omitempty`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// For `deserialize_with`: Go cannot tell an empty string from an absent one.
pub(crate) fn empty_as_none<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    let text = Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(D::Error::custom)).transpose()
}
