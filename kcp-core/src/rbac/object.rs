use serde::Serialize;

use super::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};

/// An object of any of the four RBAC kinds. It serializes as that object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Object {
    /// A Role.
    Role(Role),
    /// A ClusterRole.
    ClusterRole(ClusterRole),
    /// A RoleBinding.
    RoleBinding(RoleBinding),
    /// A ClusterRoleBinding.
    ClusterRoleBinding(ClusterRoleBinding),
}

macro_rules! objects {
    ($($kind:ident = $resource:literal,)*) => {
        impl Object {
            /// The kind, such as `RoleBinding`.
            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$kind(_) => stringify!($kind),)*
                }
            }

            /// The resource that holds it, such as `rolebindings`.
            pub fn resource(&self) -> &'static str {
                match self {
                    $(Self::$kind(_) => $resource,)*
                }
            }
        }

        $(impl From<$kind> for Object {
            fn from(object: $kind) -> Self {
                Self::$kind(object)
            }
        })*
    };
}

objects! {
    Role = "roles",
    ClusterRole = "clusterroles",
    RoleBinding = "rolebindings",
    ClusterRoleBinding = "clusterrolebindings",
}
