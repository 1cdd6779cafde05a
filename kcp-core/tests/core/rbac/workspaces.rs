//! What kcp adds around Kubernetes' RBAC.

use kcp_core::WatchEvent;
use kcp_core::auth::{Decision, Scope, User};
use kcp_core::rbac::{
    ADMINS, CLUSTER_ADMIN, ClusterRole, PolicyRule, RoleBinding, RoleRef, Subject, WORKSPACE_ACCESS,
};
use kcp_core::workspace::{LogicalCluster, WorkspaceRef};

use super::{bind, decide, engine, get, may, name, user};

const EVERYWHERE: &str = "system:admin";

#[test]
fn a_right_counts_only_for_one_who_may_enter() {
    let (mut writer, bob) = (engine(), user("bob"));
    bind(&mut writer, "a", "view", Subject::user("bob"));
    let local = RoleRef::cluster_role(WORKSPACE_ACCESS);
    writer.insert(&name("a"), RoleBinding::new("shop", "enter", local, [Subject::user("bob")]));
    bind(&mut writer, "b", WORKSPACE_ACCESS, Subject::user("bob"));
    assert!(!may(&writer, &bob, "a", "list pods") && !may(&writer, &bob, "a", "get /api"));
    assert!(!may(&writer, &bob, "b", "list pods") && may(&writer, &bob, "b", "get /api"));
    bind(&mut writer, "a", WORKSPACE_ACCESS, Subject::user("bob"));
    assert!(may(&writer, &bob, "a", "list pods") && !may(&writer, &bob, "a", "get /metrics"));
}

#[test]
fn only_masters_enter_a_system_cluster_or_one_with_no_logical_cluster() {
    let (mut writer, admin) = (engine(), user("root").with_groups([ADMINS]));
    writer.apply(WatchEvent::Apply(name("system:x"), LogicalCluster::local()));
    bind(&mut writer, "gone", CLUSTER_ADMIN, Subject::user("root"));
    assert!(may(&writer, &admin, "a", "delete pods"));
    for cluster in ["gone", "unknown", "system:x", EVERYWHERE] {
        assert!(!may(&writer, &admin, cluster, "list pods"), "{cluster}");
        assert!(may(&writer, &user("x").with_groups([User::MASTERS]), cluster, "list pods"));
    }
}

#[test]
fn required_groups_come_before_any_binding() {
    let mut writer = engine();
    let mut cluster = LogicalCluster::local();
    cluster
        .metadata
        .annotations
        .insert("authorization.kcp.io/required-groups".into(), "x,y;z".into());
    writer.apply(WatchEvent::Apply(name("a"), cluster));
    bind(&mut writer, "a", CLUSTER_ADMIN, Subject::group(User::AUTHENTICATED));
    for (groups, enters) in
        [(&["y", "x"][..], true), (&["z"], true), (&[ADMINS], true), (&["x"], false), (&[], false)]
    {
        let decision = decide(
            &writer,
            &user("bob").with_groups(groups.to_vec()),
            Scope::Cluster(&name("a")),
            "list pods",
        );
        assert_eq!(
            (decision == Decision::Allow, matches!(decision, Decision::Deny(_))),
            (enters, !enters)
        );
    }
    let robot =
        User::for_service_account(name("a"), "shop", "robot").with_groups([User::AUTHENTICATED]);
    assert!(may(&writer, &robot, "a", "list pods"));
    let minted = user("bob").with_groups(["z", ADMINS]).with_origin(name("b"));
    assert!(!may(&writer, &minted, "a", "list pods"));
}

#[test]
fn a_service_account_enters_its_own_cluster_and_is_a_stranger_in_any_other() {
    let mut writer = engine();
    let robot = |cluster| User::for_service_account(name(cluster), "shop", "robot");
    for cluster in ["a", EVERYWHERE] {
        bind(&mut writer, cluster, "view", Subject::service_account("shop", "robot"));
    }
    bind(&mut writer, "a", WORKSPACE_ACCESS, Subject::group("system:serviceaccounts"));
    assert!(may(&writer, &robot("a"), "a", "list pods"));
    assert!(
        !may(&writer, &robot("b"), "a", "list pods")
            && !may(&writer, &robot("b"), "b", "list pods")
    );

    let qualified = || Subject::user("system:kcp:serviceaccount:b:shop:robot");
    bind(&mut writer, "a", "view", qualified());
    assert!(!may(&writer, &robot("b"), "a", "list pods"), "it does not enter freely");
    bind(&mut writer, "a", WORKSPACE_ACCESS, qualified());
    assert!(may(&writer, &robot("b"), "a", "list pods"));
}

#[test]
fn a_name_that_a_tenant_can_mint_earns_nothing_server_wide() {
    let mut writer = engine();
    bind(&mut writer, EVERYWHERE, CLUSTER_ADMIN, Subject::user("ops"));
    let ops = || user("ops").with_groups([User::MASTERS, ADMINS]);
    for confined in [ops().with_scope(&name("a")), ops().with_origin(name("a"))] {
        assert!(
            !may(&writer, &confined, "a", "list pods")
                && !may(&writer, &confined, "b", "list pods")
        );
        assert_ne!(decide(&writer, &confined, Scope::Wildcard, "list pods"), Decision::Allow);
    }
    let scoped = user("ops").with_scope(&name("a"));
    for cluster in ["a", "b"] {
        bind(&mut writer, cluster, WORKSPACE_ACCESS, Subject::user("ops"));
    }
    assert!(may(&writer, &scoped, "a", "get /api") && !may(&writer, &scoped, "a", "list pods"));
    assert!(matches!(
        decide(&writer, &scoped, Scope::Cluster(&name("b")), "get /api"),
        Decision::Deny(_)
    ));
}

#[test]
fn the_wildcard_needs_a_server_wide_grant() {
    let (mut writer, bob) = (engine(), user("bob"));
    ["a", "b"]
        .into_iter()
        .for_each(|it| bind(&mut writer, it, CLUSTER_ADMIN, Subject::user("bob")));
    assert_eq!(decide(&writer, &bob, Scope::Wildcard, "get /api"), Decision::NoOpinion);
    bind(&mut writer, EVERYWHERE, "view", Subject::user("bob"));
    assert_eq!(decide(&writer, &bob, Scope::Wildcard, "list pods"), Decision::Allow);
    assert_eq!(decide(&writer, &bob, Scope::Wildcard, "list secrets"), Decision::NoOpinion);
}

#[test]
fn no_tenants_role_changes_what_a_server_wide_binding_gives() {
    let (mut writer, bob) = (engine(), user("bob"));
    bind(&mut writer, "a", WORKSPACE_ACCESS, Subject::user("bob"));
    bind(&mut writer, EVERYWHERE, "view", Subject::user("bob"));
    let secrets = || [get(&["secrets"])];
    writer.insert(&name("a"), ClusterRole::new("system:discovery", secrets()));
    let more = ClusterRole::new("more", secrets());
    writer
        .insert(&name("a"), more.with_label("rbac.authorization.k8s.io/aggregate-to-view", "true"));
    assert!(may(&writer, &bob, "a", "get /api") && !may(&writer, &bob, "a", "get secrets"));
}

#[test]
fn a_workspaces_own_rules_only_delegate_to_a_mount() {
    let (mut writer, edge) = (engine(), WorkspaceRef::new(name("a"), "edge"));
    bind(&mut writer, "a", CLUSTER_ADMIN, Subject::user("alice"));
    let through =
        |writer: &_, caller, line| decide(writer, &user(caller), Scope::Mount(&edge), line);
    assert_eq!(through(&writer, "alice", "list pods"), Decision::Delegate);
    assert_eq!(through(&writer, "alice", "get /api"), Decision::Delegate);
    assert_eq!(through(&writer, "bob", "list pods"), Decision::NoOpinion);
    bind(&mut writer, EVERYWHERE, "view", Subject::user("alice"));
    assert_eq!(through(&writer, "alice", "list pods"), Decision::Allow);
    assert_eq!(through(&writer, "alice", "delete pods"), Decision::Delegate);
}

#[test]
fn entry_takes_the_verb_access_on_the_root_path_and_no_half_of_that() {
    for (verb, path, enters) in
        [("access", "/", true), ("get", "/", false), ("access", "/api", false)]
    {
        let mut writer = engine();
        let door = ClusterRole::new("door", [PolicyRule::non_resource(&[verb], &[path])]);
        writer.insert(&name("a"), door);
        ["door", "view"]
            .into_iter()
            .for_each(|it| bind(&mut writer, "a", it, Subject::user("bob")));
        assert_eq!(may(&writer, &user("bob"), "a", "list pods"), enters, "{verb} {path}");
    }
}
