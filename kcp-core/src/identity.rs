use std::str::FromStr;

use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use crate::text::{Quoted, string_type};

/// Tells apart the API exports that serve the same resource, as in `widgets:5d1c…`.
///
/// Any non-empty text is an identity. kcp derives one from the export's secret key.
///
/// ```
/// use kcp_core::Identity;
///
/// let (resource, identity) = Identity::split("widgets:abc")?;
/// assert_eq!((resource, identity), ("widgets", Some("abc".parse()?)));
/// # Ok::<(), kcp_core::IdentityError>(())
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity(SmolStr);

/// An identity or a key that cannot be used. The message never holds a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct IdentityError(Box<str>);

impl IdentityError {
    #[cold]
    pub(crate) fn in_resource(resource: &str, fault: &str) -> Self {
        Self(format!("invalid resource {}: {fault}", Quoted(resource)).into())
    }
}

impl Identity {
    /// The identity hash of an export: the SHA-256 of its key, in lower-case hex. This is a stored
    /// format, and will not change.
    pub fn from_key(key: &[u8]) -> Result<Self, IdentityError> {
        if key.is_empty() {
            return Err(IdentityError("an export's identity key cannot be empty".into()));
        }
        let hex = Sha256::digest(key)
            .into_iter()
            .flat_map(|byte| [byte >> 4, byte & 0xf])
            .filter_map(|nibble| char::from_digit(nibble.into(), 16));
        Ok(Self(hex.collect()))
    }

    /// Splits `resource:identity` at its first colon. Neither side of a colon may be empty.
    pub fn split(resource: &str) -> Result<(&str, Option<Self>), IdentityError> {
        match resource.split_once(':') {
            None => Ok((resource, None)),
            Some(("", _)) => {
                Err(IdentityError::in_resource(resource, "no resource comes before ':'"))
            }
            Some((_, "")) => Err(IdentityError::in_resource(resource, "no identity follows ':'")),
            Some((resource, identity)) => Ok((resource, Some(Self(identity.into())))),
        }
    }

    /// The identity as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Identity {
    type Err = IdentityError;

    fn from_str(text: &str) -> Result<Self, IdentityError> {
        if text.is_empty() {
            return Err(IdentityError("an identity cannot be empty".into()));
        }
        Ok(Self(text.into()))
    }
}

string_type!(Identity);
