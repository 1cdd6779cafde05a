use std::fmt;

use serde::{Deserialize, Serialize};

use super::{API_VERSION, CLUSTER_ADMIN, GROUP};
use crate::text::open_enum;
use crate::wire::{empty_as_none, null_as_default};
use crate::{ObjectMeta, Quoted};

/// Gives subjects a role's rules within one namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RoleBinding {
    /// `rbac.authorization.k8s.io/v1`.
    pub api_version: String,
    /// `RoleBinding`.
    pub kind: String,
    /// Without a namespace it counts for nothing.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// A Role of its namespace, or a ClusterRole.
    #[serde(deserialize_with = "null_as_default")]
    pub role_ref: RoleRef,
    /// Who gets the rules.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<Subject>,
}

impl RoleBinding {
    /// Binds a role to subjects.
    pub fn new(
        namespace: impl Into<String>,
        name: impl Into<String>,
        role_ref: RoleRef,
        subjects: impl IntoIterator<Item = Subject>,
    ) -> Self {
        Self {
            metadata: ObjectMeta::namespaced(namespace, name),
            role_ref,
            subjects: Vec::from_iter(subjects),
            ..Self::default()
        }
    }
}

impl Default for RoleBinding {
    fn default() -> Self {
        Self {
            api_version: API_VERSION.into(),
            kind: "RoleBinding".into(),
            metadata: ObjectMeta::default(),
            role_ref: RoleRef::default(),
            subjects: Vec::new(),
        }
    }
}

/// Gives subjects a ClusterRole's rules in a whole logical cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterRoleBinding {
    /// `rbac.authorization.k8s.io/v1`.
    pub api_version: String,
    /// `ClusterRoleBinding`.
    pub kind: String,
    /// Its name.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// A ClusterRole.
    #[serde(deserialize_with = "null_as_default")]
    pub role_ref: RoleRef,
    /// Who gets the rules.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<Subject>,
}

impl ClusterRoleBinding {
    /// Binds a ClusterRole to subjects.
    pub fn new(
        name: impl Into<String>,
        cluster_role: impl Into<String>,
        subjects: impl IntoIterator<Item = Subject>,
    ) -> Self {
        Self {
            metadata: ObjectMeta::named(name),
            role_ref: RoleRef::cluster_role(cluster_role),
            subjects: Vec::from_iter(subjects),
            ..Self::default()
        }
    }

    /// `workspace-admin`, which makes a workspace's owner its `cluster-admin`.
    pub fn workspace_admin(owner: Subject) -> Self {
        Self::new("workspace-admin", CLUSTER_ADMIN, [owner])
    }
}

impl Default for ClusterRoleBinding {
    fn default() -> Self {
        Self {
            api_version: API_VERSION.into(),
            kind: "ClusterRoleBinding".into(),
            metadata: ObjectMeta::default(),
            role_ref: RoleRef::default(),
            subjects: Vec::new(),
        }
    }
}

/// The role that a binding gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RoleRef {
    /// `rbac.authorization.k8s.io`, or empty.
    #[serde(deserialize_with = "null_as_default")]
    pub api_group: String,
    /// `Role` or `ClusterRole`.
    #[serde(deserialize_with = "null_as_default")]
    pub kind: String,
    /// The role's name.
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
}

impl RoleRef {
    /// A Role in the binding's namespace.
    pub fn role(name: impl Into<String>) -> Self {
        Self { api_group: GROUP.into(), kind: "Role".into(), name: name.into() }
    }

    /// A ClusterRole.
    pub fn cluster_role(name: impl Into<String>) -> Self {
        Self { api_group: GROUP.into(), kind: "ClusterRole".into(), name: name.into() }
    }
}

open_enum! {
    /// What a [`Subject`] is. Any other kind matches nobody.
    SubjectKind {
        /// A user, by name.
        User = "User",
        /// Every member of a group.
        Group = "Group",
        /// A service account of the binding's own logical cluster.
        ServiceAccount = "ServiceAccount",
    }
}

/// One to whom a binding gives a role.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Subject {
    /// What it is.
    pub kind: SubjectKind,
    /// `rbac.authorization.k8s.io` for a user or a group, or empty.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "String::is_empty"
    )]
    pub api_group: String,
    /// Its name.
    #[serde(default, deserialize_with = "null_as_default")]
    pub name: String,
    /// A service account's namespace; with none, the RoleBinding's.
    #[serde(default, deserialize_with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

impl Subject {
    /// A user. One that a logical cluster issued goes by its
    /// [qualified](crate::auth::User::qualified) name in any other.
    pub fn user(name: impl Into<String>) -> Self {
        Self {
            kind: SubjectKind::User,
            api_group: GROUP.into(),
            name: name.into(),
            namespace: None,
        }
    }

    /// A group.
    pub fn group(name: impl Into<String>) -> Self {
        Self { kind: SubjectKind::Group, ..Self::user(name) }
    }

    /// A service account of the binding's own logical cluster.
    pub fn service_account(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            kind: SubjectKind::ServiceAccount,
            api_group: String::new(),
            name: name.into(),
            namespace: Some(namespace.into()),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.as_str().escape_debug(), Quoted(&self.name))?;
        match (&self.kind, &self.namespace) {
            (SubjectKind::ServiceAccount, Some(namespace)) => {
                write!(f, " of {}", Quoted(namespace))
            }
            _ => Ok(()),
        }
    }
}
