use std::str::FromStr;

use smol_str::{SmolStr, format_smolstr};

use super::{ClusterName, Fault, NameError, check_segment, check_shape, is_label_byte};
use crate::text::string_type;

/// Where a workspace is in the tree, such as `root:org:team`: DNS labels joined by `:`.
///
/// A path is what a client types. It must be [resolved](crate::resolve) to a [`ClusterName`] before
/// it keys storage or decides access, because several paths may lead to one cluster.
///
/// ```
/// use kcp_core::WorkspacePath;
///
/// let team = WorkspacePath::root().join("org")?.join("team")?;
/// assert_eq!(team, "root:org:team");
/// assert!(team.starts_with(&"root:org".parse()?));
/// assert!(!team.starts_with(&"root:o".parse()?));
/// # Ok::<(), kcp_core::NameError>(())
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkspacePath(pub(super) SmolStr);

const WHAT: &str = "workspace path";

impl WorkspacePath {
    /// The longest path, in bytes.
    pub const MAX_LEN: usize = 4096;

    /// `root`.
    pub const fn root() -> Self {
        Self(SmolStr::new_inline("root"))
    }

    /// The path as text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The segments, outermost first.
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.0.split(':')
    }

    /// The last segment.
    pub fn base(&self) -> &str {
        self.segments().next_back().unwrap_or_default()
    }

    /// The path without its last segment. One segment has no parent, nor has a `system:` name.
    pub fn parent(&self) -> Option<Self> {
        let (parent, _) = self.0.rsplit_once(':')?;
        (!self.is_system()).then(|| Self(parent.into()))
    }

    /// The path of the child named `segment`. `system` and the names under it have no children.
    pub fn join(&self, segment: &str) -> Result<Self, NameError> {
        if self.is_system() || self.0 == "system" {
            return Err(NameError::new(WHAT, self.as_str(), Fault::System));
        }
        super::check_dns_label(segment)?;
        let joined = format_smolstr!("{self}:{segment}");
        check_len(WHAT, &joined)?;
        Ok(Self(joined))
    }

    /// Whether this is `prefix` or lies below it. Only whole segments match.
    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0
            .strip_prefix(prefix.as_str())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    }

    /// The cluster name that this path spells, if it is one segment or a `system:` name.
    pub fn to_name(&self) -> Option<ClusterName> {
        let (name, below) = self.split_start();
        below.is_empty().then_some(name)
    }

    /// The name that it starts with, and the segments that follow, still joined by `:`.
    #[inline]
    pub fn split_start(&self) -> (ClusterName, &str) {
        if let Some(below) = self.0.strip_prefix("root:") {
            return (ClusterName::root(), below);
        }
        match self.0.bytes().position(|byte| byte == b':') {
            Some(end) if !self.is_system() => {
                (ClusterName(self.0[..end].into()), &self.0[end + 1..])
            }
            _ => (ClusterName(self.0.clone()), ""),
        }
    }

    #[inline]
    fn is_system(&self) -> bool {
        self.0.starts_with("system:")
    }

    #[inline]
    pub(super) fn parse_as(what: &str, text: &str) -> Result<Self, NameError> {
        check_len(what, text)?;
        let mut rest = text.as_bytes();
        for index in 0.. {
            let end = rest.iter().position(|&byte| !is_label_byte(byte)).unwrap_or(rest.len());
            match (check_shape(&rest[..end]), &rest[end..]) {
                (Ok(()), []) => break,
                (Ok(()), [b':', after @ ..]) => rest = after,
                _ => {
                    let segment = text.split(':').nth(index).unwrap_or_default();
                    let fault = check_segment(segment).err().unwrap_or(Fault::Empty);
                    return Err(NameError::in_segment(what, text, index, segment, fault));
                }
            }
        }
        Ok(Self(text.into()))
    }
}

#[inline]
fn check_len(what: &str, text: &str) -> Result<(), NameError> {
    if text.len() > WorkspacePath::MAX_LEN {
        return Err(NameError::new(what, text, Fault::PathTooLong(text.len())));
    }
    Ok(())
}

impl FromStr for WorkspacePath {
    type Err = NameError;

    #[inline]
    fn from_str(text: &str) -> Result<Self, NameError> {
        Self::parse_as(WHAT, text)
    }
}

/// A cluster's own name is a path that leads to it.
impl From<ClusterName> for WorkspacePath {
    fn from(name: ClusterName) -> Self {
        Self(name.0)
    }
}

string_type!(WorkspacePath);
