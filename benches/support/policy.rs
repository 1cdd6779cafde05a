//! A workspace's roles and bindings.

use kcp_core::auth::User;
use kcp_core::rbac::{
    ClusterRoleBinding, PolicyRule, RbacWriter, Role, RoleBinding, RoleRef, Subject,
    WORKSPACE_ACCESS,
};
use kcp_core::{ClusterName, WatchEvent, workspace::LogicalCluster};

/// A user in five groups, of which [`share`] names two.
pub fn member() -> User {
    let groups = ["engineering", "oncall", "staff", "shop-developers", User::AUTHENTICATED];
    User::new("alice").with_groups(groups)
}

/// Gives `cluster` that many bindings. One lets [`member`] enter, one lets it read Deployments in
/// `shop`, and the rest are for other users and groups there.
pub fn share(writer: &mut RbacWriter, cluster: &ClusterName, bindings: usize) {
    writer.apply(WatchEvent::Apply(cluster.clone(), LogicalCluster::local()));
    let read =
        |group, resource| PolicyRule::resources(&["get", "list", "watch"], &[group], &[resource]);
    let rules = [read("", "pods"), read("", "services"), read("apps", "deployments")];
    writer.insert(cluster, Role::new("shop", "reader", rules));
    let staff = [Subject::group("staff")];
    writer.insert(cluster, ClusterRoleBinding::new("staff", WORKSPACE_ACCESS, staff));
    for number in 1..bindings {
        let subject = match number {
            1 => Subject::group("shop-developers"),
            _ if number % 2 == 0 => Subject::group(format!("team-{number}")),
            _ => Subject::user(format!("user-{number}")),
        };
        let name = format!("readers-{number}");
        writer.insert(cluster, RoleBinding::new("shop", name, RoleRef::role("reader"), [subject]));
    }
}
