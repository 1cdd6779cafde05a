use std::fmt;

use smol_str::SmolStr;

use super::ObjectMeta;
use crate::ClusterName;

/// Names one object of a known kind among all tenants.
///
/// Namespace and name alone are not enough on a wildcard watch, where two tenants' `default/x`
/// would overwrite each other. Keys sort by cluster, namespace and name, and print as kcp's
/// `cluster|namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    cluster: ClusterName,
    namespace: SmolStr,
    name: SmolStr,
}

impl ObjectKey {
    /// A key from its parts. An empty namespace is the same as none.
    pub fn new(cluster: ClusterName, namespace: Option<&str>, name: &str) -> Self {
        Self { cluster, namespace: namespace.unwrap_or_default().into(), name: name.into() }
    }

    /// The key of an object in `cluster`. Its annotations are not read.
    pub fn of(cluster: ClusterName, metadata: &ObjectMeta) -> Self {
        Self::new(cluster, metadata.namespace.as_deref(), &metadata.name)
    }

    /// The logical cluster.
    pub fn cluster(&self) -> &ClusterName {
        &self.cluster
    }

    /// The namespace, if the kind is namespaced.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl AsRef<Self> for ObjectKey {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{}|{namespace}/{}", self.cluster, self.name),
            None => write!(f, "{}|{}", self.cluster, self.name),
        }
    }
}
