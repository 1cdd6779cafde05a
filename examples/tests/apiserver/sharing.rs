//! Tenants give rights, and take them back.

use http::Request;
use serde_json::{Value, json};

use crate::common::*;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

fn binding(name: &str, role: &str, subject: Value) -> Value {
    let role =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
    json!({"metadata": {"name": name}, "roleRef": role, "subjects": [subject]})
}

/// Lets `subject` enter, and gives it `rules`.
async fn share(owner: &Caller, subject: Value, rules: Value) {
    let mut rules = rules.as_array().unwrap().clone();
    rules.push(json!({"nonResourceURLs": ["/"], "verbs": ["access"]}));
    owner
        .post(
            &format!("{RBAC}/clusterroles"),
            json!({"metadata": {"name": "guest"}, "rules": rules}),
        )
        .await
        .ok();
    owner
        .post(&format!("{RBAC}/clusterrolebindings"), binding("guest", "guest", subject))
        .await
        .ok();
}

fn bob() -> Value {
    json!({"kind": "User", "name": "bob"})
}

fn rule(group: &str, resource: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
}

/// A server, alice at home, and bob in her home with `rules`.
async fn visit(flags: &[&str], rules: Value) -> (Server, Caller, Caller) {
    let server = Server::start(flags);
    let alice = server.at_home("alice").await;
    share(&alice, bob(), rules).await;
    let guest = server.caller("bob", &server.home("alice").await);
    (server, alice, guest)
}

#[tokio::test]
async fn a_silent_watch_ends_with_its_share_and_not_before() {
    let (_server, alice, guest) =
        visit(&[], json!([rule("", "configmaps", &["list", "watch"])])).await;
    let mut watch = guest.watch(MAPS, "").await;
    alice
        .post(
            &format!("{RBAC}/clusterrolebindings"),
            binding("other", "view", json!({"kind": "Group", "name": "x"})),
        )
        .await
        .ok();
    alice.make(MAPS, "shared").await;
    assert_eq!(watch.summary().await, "ADDED shared");
    alice.delete(&format!("{RBAC}/clusterrolebindings/guest")).await.ok();
    assert_eq!(watch.next().await, None);
    guest.get(MAPS).await.fails(403, "does not exist, or does not allow this");
}

#[tokio::test]
async fn nobody_grants_more_than_they_hold() {
    let rules = json!([
        rule("rbac.authorization.k8s.io", "*", &["create"]),
        rule("", "configmaps", &["get"])
    ]);
    let (_server, _, guest) = visit(&[], rules).await;
    let role =
        |resource| json!({"metadata": {"name": resource}, "rules": [rule("", resource, &["get"])]});
    guest.post(&format!("{RBAC}/clusterroles"), role("configmaps")).await.ok();
    guest.post(&format!("{RBAC}/clusterroles"), role("secrets")).await.fails(403, "secrets");
    guest
        .post(&format!("{RBAC}/clusterrolebindings"), binding("more", "cluster-admin", bob()))
        .await
        .fails(403, "bob");
}

#[tokio::test]
async fn an_apply_that_creates_needs_create_and_a_ref_needs_get() {
    let rules = json!([
        rule("", "configmaps", &["patch"]),
        rule("tenancy.kcp.io", "workspaces", &["create"])
    ]);
    let (_server, alice, guest) = visit(&[], rules).await;
    let (path, map) =
        (format!("{MAPS}/a?fieldManager=bob"), json!({"apiVersion": "v1", "kind": "ConfigMap"}));
    guest
        .patch(&path, "application/apply-patch+yaml", map.clone())
        .await
        .fails(403, "cannot create");
    alice.make(MAPS, "a").await;
    guest.patch(&path, "application/apply-patch+yaml", map).await.ok();

    let reference =
        json!({"apiVersion": "mounts.example.com/v1alpha1", "kind": "MountTarget", "name": "t"});
    let mount = with_spec("m", json!({"mount": {"ref": reference}}));
    guest.post(WORKSPACES, mount.clone()).await.fails(403, "cannot get");
    alice.post(WORKSPACES, mount).await.ok();
}

#[tokio::test]
async fn a_right_to_impersonate_that_a_workspace_gave_ends_at_its_border() {
    let (server, alice, _) =
        visit(&["--allow-impersonation"], json!([rule("", "configmaps", &["list"])])).await;
    let acting = |path, user, group: &str| {
        let request = Request::get(path).header("impersonate-user", user);
        request.header("impersonate-group", group).body(Vec::new()).unwrap()
    };
    alice.request(acting(MAPS, "bob", "a")).await.ok();
    for group in ["a", "system:masters", "system:kcp:admin"] {
        assert_eq!(alice.request(acting(SITES, "bob", group)).await.code, 403, "{group}");
    }
    let bobs = server.home("bob").await;
    server.at_home("bob").await.make(MAPS, "secret").await;
    let link = json!({"URL": format!("/clusters/{bobs}"), "mount": {"type": "LogicalCluster"}});
    alice.post(WORKSPACES, with_spec("link", link)).await.ok();
    for path in [bobs, format!("{}:link", server.home("alice").await)] {
        assert_eq!(server.caller("alice", &path).request(acting(MAPS, "bob", "a")).await.code, 403);
    }
}

#[tokio::test]
async fn a_service_account_is_routed_home_confined_there_and_ends_with_its_object() {
    const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";
    let server = Server::start(&[]);
    let (alice, bob) = (server.at_home("alice").await, server.at_home("bob").await);
    let robot = json!({"kind": "ServiceAccount", "namespace": "default", "name": "robot"});
    for (owner, name) in [(&alice, "hers"), (&bob, "his")] {
        owner.make(ACCOUNTS, "robot").await;
        owner.make(MAPS, name).await;
        share(owner, robot.clone(), json!([rule("", "configmaps", &["list", "watch"])])).await;
    }
    let issued = alice.post(&format!("{ACCOUNTS}/robot/token"), json!({})).await.ok();
    let token = text(&issued["status"]["token"]);
    let at_home = Caller::new(&server, token);
    let mut watch = at_home.watch(MAPS, "").await;
    assert_eq!(watch.summary().await, "ADDED hers");
    Caller::new(&server.at(&server.home("bob").await), token).get(MAPS).await.fails(403, "robot");
    alice.delete(&format!("{ACCOUNTS}/robot")).await.ok();
    assert_eq!(watch.next().await, None);
    at_home.get(MAPS).await.fails(401, "Unauthorized");
}

#[tokio::test]
async fn a_workspace_with_picked_resources_has_one_content_by_path_and_by_name() {
    let (server, admin) = root();
    let spec = json!({"URL": "https://picked.example", "mount": {"resources": [{"resource": "configmaps"}]}});
    let made = admin.post(WORKSPACES, with_spec("mixed", spec)).await.ok();
    assert_eq!(made["spec"]["type"], json!({"name": "organization", "path": "root"}));
    // No target is allowed, so the picked resource goes nowhere. It must not be served here instead.
    for workspace in ["root:mixed", text(&made["spec"]["cluster"])] {
        let inside = server.admin(workspace);
        inside.post(MAPS, named("a")).await.fails(503, "picked.example");
        inside.get(SITES).await.ok();
    }
}

#[tokio::test]
async fn only_a_homes_owner_is_admin_of_what_others_make_below_it() {
    let (server, admin) = root();
    let all = || json!([rule("*", "*", &["*"])]);
    share(&admin, json!({"kind": "User", "name": "alice"}), all()).await;
    server.caller("alice", "root").workspace("team").await;
    for (parent, code) in [(server.home("alice").await, 200), ("root:team".into(), 403)] {
        share(&server.caller("alice", &parent), bob(), all()).await;
        let made = server.caller("bob", &parent).workspace("secret").await;
        assert_eq!(server.caller("alice", &made).get(MAPS).await.code, code, "{parent}");
    }
}
