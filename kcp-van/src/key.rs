use std::fmt;

use kcp_core::{ClusterName, ObjectKey};

use crate::{DEFAULT, Kind};

/// Names one object among all kinds and tenants. A Listener and a Connector often share a name.
///
/// Keys sort by cluster, namespace, name and kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceKey {
    object: ObjectKey,
    kind: Kind,
}

impl ResourceKey {
    /// A key from its parts. A missing namespace is `default`, and a cluster-scoped kind has none.
    pub fn new(kind: Kind, cluster: ClusterName, namespace: Option<&str>, name: &str) -> Self {
        let namespace = kind.is_namespaced().then(|| namespace_or_default(namespace));
        Self { object: ObjectKey::new(cluster, namespace, name), kind }
    }

    /// The kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The cluster, namespace and name.
    pub fn object(&self) -> &ObjectKey {
        &self.object
    }
}

impl fmt::Display for ResourceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.object)
    }
}

pub(crate) fn namespace_or_default(namespace: Option<&str>) -> &str {
    namespace.filter(|namespace| !namespace.is_empty()).unwrap_or(DEFAULT)
}

impl AsRef<ObjectKey> for ResourceKey {
    fn as_ref(&self) -> &ObjectKey {
        self.object()
    }
}
