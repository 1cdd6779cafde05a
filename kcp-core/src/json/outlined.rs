use serde::de::DeserializeOwned;

use super::{Json, Outline, Reader};

/// A type that can be read without its [unknown fields](crate::wire::UnknownFields), so that the
/// shape of what a tenant put there costs no memory. Such a value is for looking at: to store it
/// would lose them.
///
/// ```
/// use kcp_core::{json::Outlined, workspace::Workspace};
///
/// let workspace = Workspace::parse_outline(br#"{"spec": {"cluster": "c1", "maps": [{"a": 1}]}}"#)?;
/// assert_eq!(workspace.spec.cluster, Some("c1".parse()?));
/// assert!(workspace.spec.unknown.is_empty());
/// # Ok::<(), kcp_core::BoxError>(())
/// ```
pub trait Outlined: DeserializeOwned {
    /// The fields that the type names, and any others that the rules about it read.
    fn outline() -> &'static Outline;

    /// Reads them from a value.
    fn read_outline(object: &Json) -> serde_json::Result<Self> {
        Self::deserialize(&*Reader::new().only(Self::outline()).read(object)?)
    }

    /// Reads them from a text, in which the other fields may be of any depth.
    fn parse_outline(json: &[u8]) -> serde_json::Result<Self> {
        Self::deserialize(&*Reader::new().only(Self::outline()).parse(json)?)
    }
}
