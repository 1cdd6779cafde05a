//! Kubernetes' role-based access control, in every logical cluster.

mod binding;
mod object;
mod role;
mod rule;

pub use binding::{ClusterRoleBinding, RoleBinding, RoleRef, Subject, SubjectKind};
pub use object::Object;
pub use role::{AggregationRule, ClusterRole, LabelRequirement, Role, RoleSelector};
pub use rule::PolicyRule;

/// The API group of roles and bindings.
pub const GROUP: &str = "rbac.authorization.k8s.io";

/// Their `apiVersion`.
pub const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// The built-in ClusterRole that allows everything, entry included.
pub const CLUSTER_ADMIN: &str = "cluster-admin";

/// The built-in ClusterRole that allows entry to a workspace, and nothing else.
pub const WORKSPACE_ACCESS: &str = "system:kcp:workspace:access";
