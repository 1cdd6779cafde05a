use std::fmt;

use kcp_core::{ClusterName, auth::User};

/// Rights in one workspace, for you to give or take back. Which rights is your choice: the more, the
/// more is checked. A workspace has at most one share at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    pub(super) cluster: ClusterName,
    pub(super) user: User,
    pub(super) group: Option<String>,
}

impl Share {
    /// The logical cluster in which the rights hold.
    pub fn cluster(&self) -> &ClusterName {
        &self.cluster
    }

    /// Who is to have them.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// The user's group through which they are to come. If you cannot grant to groups, ignore it.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.group {
            Some(group) => write!(f, "group {group:?} in {}", self.cluster),
            None => write!(f, "user {:?} in {}", self.user.name(), self.cluster),
        }
    }
}
