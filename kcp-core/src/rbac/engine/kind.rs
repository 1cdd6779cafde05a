//! The five kinds that the engine reads.

use std::sync::LazyLock;

use super::entry::{BindingEntry, ClusterEntry, Entry, Name, RoleEntry};
use crate::ObjectMeta;
use crate::json::{Outline, Outlined, Reader};
use crate::rbac::{ClusterRole, ClusterRoleBinding, GROUP, Role, RoleBinding};
use crate::workspace::LogicalCluster;

/// A kind that the engine reads: one of the four of RBAC or [`LogicalCluster`], or a reference to one.
///
/// It is only a bound: it cannot be implemented, and its hidden members are not part of the API.
pub trait Watched: Sealed {}

impl<T: Sealed> Watched for T {}

// What this trait names is `pub` only for that reason; the modules are private.
pub trait Sealed {
    #[doc(hidden)]
    const KIND: Kind;

    #[doc(hidden)]
    fn metadata(&self) -> &ObjectMeta;

    #[doc(hidden)]
    fn entry(&self, name: Name) -> Entry;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Role,
    ClusterRole,
    RoleBinding,
    ClusterRoleBinding,
    LogicalCluster,
}

impl Kind {
    pub(super) fn of_resource(group: &str, resource: &str) -> Option<Self> {
        match (group, resource) {
            (GROUP, "roles") => Some(Self::Role),
            (GROUP, "clusterroles") => Some(Self::ClusterRole),
            (GROUP, "rolebindings") => Some(Self::RoleBinding),
            (GROUP, "clusterrolebindings") => Some(Self::ClusterRoleBinding),
            ("core.kcp.io", "logicalclusters") => Some(Self::LogicalCluster),
            _ => None,
        }
    }

    pub(super) fn is_namespaced(self) -> bool {
        matches!(self, Self::Role | Self::RoleBinding)
    }

    /// `None` for an object that counts for nothing. A RoleBinding that lacks its namespace must not
    /// pass for a ClusterRoleBinding.
    pub(super) fn name(self, namespace: Option<&str>, name: &str) -> Option<Name> {
        let namespace = match self.is_namespaced() {
            true => namespace.filter(|namespace| !namespace.is_empty())?,
            false => "",
        };
        (self != Self::LogicalCluster || name == "cluster")
            .then(|| Name { namespace: namespace.into(), name: name.into() })
    }
}

macro_rules! watched {
    ($($kind:ident => $entry:expr,)*) => {$(
        impl Sealed for $kind {
            const KIND: Kind = Kind::$kind;

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn entry(&self, name: Name) -> Entry {
                let entry: fn(&Self, Name) -> Entry = $entry;
                entry(self, name)
            }
        }
    )*};
}

watched! {
    Role => |role, name| Entry::Role(RoleEntry::new(name, &role.rules).into()),
    ClusterRole => |role, name| Entry::Role(RoleEntry::of_cluster_role(name, role).into()),
    RoleBinding => |it, name| Entry::Binding(BindingEntry::new(name, &it.role_ref, &it.subjects).into()),
    ClusterRoleBinding => |it, name| Entry::Binding(BindingEntry::new(name, &it.role_ref, &it.subjects).into()),
    LogicalCluster => |cluster, _| Entry::Cluster(ClusterEntry::new(cluster)),
}

impl<T: Sealed> Sealed for &T {
    const KIND: Kind = T::KIND;

    fn metadata(&self) -> &ObjectMeta {
        T::metadata(self)
    }

    fn entry(&self, name: Name) -> Entry {
        T::entry(self, name)
    }
}

/// Reads what the engine needs of any of the five kinds.
pub(super) static READER: LazyLock<Reader<'static>> =
    LazyLock::new(|| Reader::new().only(&OUTLINE));

static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
    Outline::of("rules aggregationRule roleRef subjects").with([], LogicalCluster::outline())
});
