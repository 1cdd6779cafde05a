//! Kubernetes' role-based access control, in every logical cluster.
//!
//! The objects are always here. The feature `rbac` adds the engine: an `RbacWriter` takes watch events,
//! and its `Rbac` readers are [`Authorizer`](crate::auth::Authorizer)s that never wait for it.

mod binding;
#[cfg(feature = "rbac")]
mod engine;
mod object;
mod policy;
mod role;
mod rule;

pub use binding::{ClusterRoleBinding, RoleBinding, RoleRef, Subject, SubjectKind};
#[cfg(feature = "rbac")]
pub use engine::{Explanation, Permission, Rbac, RbacWriter, Rules, Step, Watched};
pub use object::Object;
pub use policy::{bootstrap_policy, home_policy};
pub use role::{AggregationRule, ClusterRole, LabelRequirement, Role, RoleSelector};
pub use rule::PolicyRule;

/// The API group of roles and bindings.
pub const GROUP: &str = "rbac.authorization.k8s.io";

/// Their `apiVersion`.
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// The built-in ClusterRole that allows everything, entry included.
pub const CLUSTER_ADMIN: &str = "cluster-admin";

/// The built-in ClusterRole that allows entry to a workspace, and nothing else.
pub const WORKSPACE_ACCESS: &str = "system:kcp:workspace:access";

/// The group of those who administer every workspace. Unlike `system:masters`, it has its rights by
/// a binding, and a front proxy passes it on.
pub const ADMINS: &str = "system:kcp:admin";

/// The cluster whose roles and bindings apply in every other.
pub const SERVER_WIDE: crate::ClusterName = crate::ClusterName::system_admin();

/// The annotation of a LogicalCluster that lists the groups that a user needs to enter it: `;` is
/// "or" and `,` is "and".
pub const REQUIRED_GROUPS_ANNOTATION: &str = "authorization.kcp.io/required-groups";
