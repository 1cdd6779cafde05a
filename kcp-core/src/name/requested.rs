use std::str::FromStr;

use super::{NameError, WorkspacePath};
use crate::text::string_type;

/// What a client may put after `/clusters/`: a path, or the wildcard `*`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum RequestedCluster {
    /// One workspace, not yet resolved.
    Path(WorkspacePath),
    /// Every logical cluster at once, for lists and watches.
    Wildcard,
}

impl RequestedCluster {
    /// The path, or `*`.
    #[inline]
    pub fn as_str(&self) -> &str {
        match self {
            Self::Path(path) => path.as_str(),
            Self::Wildcard => "*",
        }
    }

    /// The path, unless this is the wildcard.
    #[inline]
    pub fn as_path(&self) -> Option<&WorkspacePath> {
        match self {
            Self::Path(path) => Some(path),
            Self::Wildcard => None,
        }
    }
}

impl FromStr for RequestedCluster {
    type Err = NameError;

    #[inline]
    fn from_str(text: &str) -> Result<Self, NameError> {
        match text {
            "*" => Ok(Self::Wildcard),
            _ => text.parse().map(Self::Path),
        }
    }
}

impl From<super::ClusterName> for RequestedCluster {
    fn from(cluster: super::ClusterName) -> Self {
        Self::Path(cluster.into())
    }
}

impl From<WorkspacePath> for RequestedCluster {
    fn from(path: WorkspacePath) -> Self {
        Self::Path(path)
    }
}

string_type!(RequestedCluster);
