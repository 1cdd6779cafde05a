use std::str::FromStr;

use smol_str::SmolStr;

use super::{Fault, NameError, WorkspacePath};
use crate::text::string_type;

/// A logical cluster's own name, such as `root`, `kvdk2spgmbix` or `system:admin`: the unit of
/// isolation, and the key for storage.
///
/// It is one path segment, or any path that starts with `system:`. A clone never allocates.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterName(pub(super) SmolStr);

impl ClusterName {
    /// `root`, the top of the workspace tree.
    pub const fn root() -> Self {
        Self(SmolStr::new_inline("root"))
    }

    /// `system:system-crds`, where kcp keeps the CRDs that its own wildcard watches need.
    pub const fn system_crds() -> Self {
        Self(SmolStr::new_inline("system:system-crds"))
    }

    /// `system:admin`, whose roles and bindings apply in every cluster.
    pub const fn system_admin() -> Self {
        Self(SmolStr::new_inline("system:admin"))
    }

    /// Takes a whole path as a name, as kcp did up to v0.10.
    ///
    /// This is only for a host that resolves with [`PathIsName`](crate::resolve::PathIsName). Such a
    /// name does not parse or deserialize as a `ClusterName`: read it as a path, and call this.
    pub fn path_is_name(path: WorkspacePath) -> Self {
        Self(path.0)
    }

    /// Takes text that the caller has built from lower-case letters and digits alone.
    pub(crate) fn from_alphanumeric(text: SmolStr) -> Self {
        Self(text)
    }

    /// The name as text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ClusterName {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        const WHAT: &str = "logical cluster name";
        WorkspacePath::parse_as(WHAT, text)?
            .to_name()
            .ok_or_else(|| NameError::new(WHAT, text, Fault::NotAName))
    }
}

string_type!(ClusterName);
