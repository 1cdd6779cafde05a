use std::{fmt, str::FromStr};

use kcp_core::{NameError, Quoted, check_dns_label};
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

/// The name of a VAN: a DNS label, so it never holds a `/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VanName(SmolStr);

impl VanName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for VanName {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        check_dns_label(text).map(|()| Self(text.into()))
    }
}

impl fmt::Display for VanName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Serialize for VanName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// What a router calls one of an endpoint's routing keys.
///
/// A Site's key may hold a `/` and so print like a VAN's address. The two never compare equal, and
/// for that reason only a [`VanAddress`] can be parsed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Address {
    /// The bare routing key, on a dedicated Site.
    Site(String),
    /// `<van>/<key>`, on a MultiTenantSite.
    Van(VanAddress),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Site(key) => f.write_str(key),
            Self::Van(address) => address.fmt(f),
        }
    }
}

/// A routing key inside a VAN, written `<van>/<key>`.
///
/// ```
/// let address: kcp_van::VanAddress = "engteam/db/primary".parse()?;
/// assert_eq!((address.van().as_str(), address.key()), ("engteam", "db/primary"));
/// # Ok::<(), kcp_van::AddressError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VanAddress {
    van: VanName,
    key: SmolStr,
}

impl VanAddress {
    /// The caller has checked that `key` is not empty.
    pub(crate) fn new(van: VanName, key: &str) -> Self {
        Self { van, key: key.into() }
    }

    /// The VAN.
    pub fn van(&self) -> &VanName {
        &self.van
    }

    /// The routing key, which is never empty.
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl FromStr for VanAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let error = |cause: &dyn fmt::Display| AddressError(format!("{}: {cause}", Quoted(text)));
        match text.split_once('/') {
            None | Some((_, "")) => Err(error(&"it is not of the form <van>/<key>")),
            Some((van, key)) => Ok(Self::new(van.parse().map_err(|cause| error(&cause))?, key)),
        }
    }
}

impl fmt::Display for VanAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.van, self.key)
    }
}

/// Text that is not a [`VanAddress`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid VAN address {0}")]
pub struct AddressError(String);
