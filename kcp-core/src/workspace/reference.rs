use std::fmt;

use smol_str::SmolStr;

use crate::ClusterName;

/// Names a Workspace object: the cluster that holds it, and its name there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkspaceRef {
    parent: ClusterName,
    name: SmolStr,
}

impl WorkspaceRef {
    /// The Workspace called `name` in `parent`.
    pub fn new(parent: ClusterName, name: &str) -> Self {
        Self { parent, name: name.into() }
    }

    /// The cluster that holds the object.
    pub fn parent(&self) -> &ClusterName {
        &self.parent
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for WorkspaceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.parent, self.name)
    }
}
