//! What `-f` does to a store that tenants have written since the last start.

use std::fs;

use kcp_examples::testing::{example, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::*;

const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";

fn object(version: &str, kind: &str, name: &str, place: &str) -> Value {
    let metadata = json!({"name": name, "annotations": {"kcp.io/cluster": place}});
    json!({"apiVersion": version, "kind": kind, "metadata": metadata})
}

fn map(name: &str, place: &str) -> Value {
    object("v1", "ConfigMap", name, place)
}

fn admin_binding(user: &str, place: &str) -> Value {
    let mut binding = object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "b", place);
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": "cluster-admin"});
    binding["subjects"] = json!([{"kind": "User", "name": user}]);
    binding
}

fn named_cluster(name: &str, cluster: &str) -> Value {
    workspace(name, json!({"cluster": cluster}))
}

fn write(dir: &TempDir, objects: &[Value]) -> String {
    let file = dir.path().join("objects.json");
    fs::write(&file, list(objects)).unwrap();
    file.to_str().unwrap().into()
}

fn start(dir: &TempDir, objects: &[Value]) -> Server {
    Server::start_in(dir.path(), &["-f", &write(dir, objects)])
}

fn refusal(dir: &TempDir, objects: &[Value]) -> String {
    let mut command = example("apiserver");
    command.args(["--listen", "127.0.0.1:0", "-f", &write(dir, objects), "--dir"]).arg(dir.path());
    run(&mut command, "").failure()
}

/// Leaves an object as being deleted.
async fn hold(caller: &Caller, path: &str) {
    caller.patch(path, MERGE, json!({"metadata": {"finalizers": ["example.com/keep"]}})).await.ok();
    caller.delete(path).await.ok();
}

async fn remake(caller: &Caller, workspace: &str) {
    caller.delete(&format!("{WORKSPACES}/{workspace}")).await.ok();
    caller.workspace(workspace).await;
}

#[tokio::test]
async fn the_files_replace_what_is_immutable_or_full() {
    let dir = TempDir::new().unwrap();
    let mut site = object("skupper.io/v2alpha1", "Site", "full", "root");
    site["spec"] = json!({"serviceAccount": "x".repeat(1 << 20)});
    let mut objects = [map("frozen", "root"), site];
    let server = start(&dir, &objects);
    let (admin, frozen, full) =
        (server.admin("root"), format!("{MAPS}/frozen"), format!("{SITES}/full"));
    admin.patch(&frozen, MERGE, json!({"immutable": true, "data": {"a": "b"}})).await.ok();
    admin.patch(&full, MERGE, json!({"spec": null})).await.ok();
    for field in ["a", "b"] {
        let status = json!({"status": {field: "x".repeat(1_800_000)}});
        admin.patch(&format!("{full}/status"), MERGE, status).await.ok();
    }
    drop(server);

    objects[0]["date"] = json!({"a": "b"});
    assert!(refusal(&dir, &objects).contains("date: unknown field"));
    let kept = Server::start_in(dir.path(), &[]).admin("root").get(&frozen).await.ok();
    assert_eq!(kept["data"], json!({"a": "b"}));

    objects[0] = map("frozen", "root");
    let server = start(&dir, &objects);
    assert_eq!(server.admin("root").get(&frozen).await.ok()["data"], Value::Null);
    assert!(server.admin("root").get(&full).await.ok()["spec"] == objects[1]["spec"]);
}

#[tokio::test]
async fn a_right_that_the_files_take_away_is_gone_though_its_binding_is_held_or_its_workspace_a_mount()
 {
    let dir = TempDir::new().unwrap();
    Server::start_in(dir.path(), &[]).admin("root").workspace("team").await;
    let binding = |user| [admin_binding(user, "root:team")];
    let (server, team) = (start(&dir, &binding("alice")), format!("{WORKSPACES}/team"));
    hold(&server.caller("alice", "root:team"), &format!("{BINDINGS}/b")).await;
    let link = json!({"spec": {"URL": "/clusters/root", "mount": {"type": "LogicalCluster"}}});
    server.admin("root").patch(&team, MERGE, link).await.ok();
    drop(server);

    let server = start(&dir, &binding("bob"));
    server.admin("root").patch(&team, MERGE, json!({"spec": {"mount": null}})).await.ok();
    assert_eq!(server.caller("alice", "root:team").get(MAPS).await.code, 403);
    server.caller("bob", "root:team").get(MAPS).await.ok();
}

#[tokio::test]
async fn a_workspace_or_namespace_that_is_being_deleted_is_made_anew_however_large() {
    let dir = TempDir::new().unwrap();
    let mut inner = map("inner", "root");
    inner["metadata"]["namespace"] = "shop".into();
    let mut export = object("apis.kcp.io/v1alpha2", "APIExport", "maps", "root");
    export["spec"] = json!({"resources": [{"name": "configmaps"}]});
    let mut binding = object("apis.kcp.io/v1alpha2", "APIBinding", "maps", "first");
    binding["spec"] = json!({"reference": {"export": {"path": "root", "name": "maps"}}});
    let objects = [
        workspace("team", json!({"cluster": "first"})),
        object("tenancy.kcp.io/v1alpha1", "Workspace", "kid", "first"),
        map("plain", "root:team"),
        export,
        binding,
        inner,
        object("v1", "Namespace", "shop", "root"),
    ];
    let server = start(&dir, &objects);
    for name in ["a", "b"] {
        let large = json!({"metadata": {"name": name}, "data": {"a": "x".repeat(1_000_000)}});
        server.admin("first").post(MAPS, large).await.ok();
    }
    hold(&server.admin("root"), &format!("{WORKSPACES}/team")).await;
    hold(&server.admin("root"), "/api/v1/namespaces/shop").await;
    drop(server);

    let server = start(&dir, &objects);
    assert_eq!(server.admin("root:team").names(MAPS).await, ["plain"]);
    assert_eq!(server.admin("root:team").names(WORKSPACES).await, ["kid"]);
    let export = server.admin("root").get("/apis/apis.kcp.io/v1alpha2/apiexports/maps").await.ok();
    let bound = format!("{ALL_MAPS}:{}", text(&export["status"]["identityHash"]));
    assert_eq!(server.admin("*").names(&bound).await, ["plain"]);
    assert_eq!(server.admin("root").names("/api/v1/namespaces/shop/configmaps").await, ["inner"]);
}

#[tokio::test]
async fn nothing_of_the_files_goes_into_a_workspace_that_a_tenant_has_made_in_place_of_theirs() {
    let dir = TempDir::new().unwrap();
    let server = Server::start_in(dir.path(), &[]);
    let two = json!({"metadata": {"name": "two"}, "spec": {"baseURL": "https://two.test"}});
    server.admin("root").post("/apis/core.kcp.io/v1alpha1/shards", two).await.ok();
    drop(server);
    let objects = [
        admin_binding("alice", "root"),
        named_cluster("a", "first"),
        named_cluster("b", "second"),
        workspace("c", json!({})),
        workspace("far", json!({"location": {"selector": {"matchLabels": {"name": "two"}}}})),
        map("by-name", "first"),
        map("by-path", "root:a"),
        map("unnamed", "root:c"),
    ];
    let server = start(&dir, &objects);
    for name in ["a", "c"] {
        remake(&server.caller("alice", "root"), name).await;
    }
    drop(server);

    let server = start(&dir, &objects);
    for (name, place) in [("by-name", "root:a"), ("by-path", "root:a"), ("unnamed", "root:c")] {
        assert!(server.process().wait_for(name).starts_with("skipped"));
        assert!(server.admin(place).names(MAPS).await.is_empty());
    }
    drop(server);

    for (objects, words) in [
        ([named_cluster("a", "second"), map("x", "second")], "is taken"),
        ([named_cluster("new", "second"), map("x", "second")], "is taken"),
        ([named_cluster("a", "third"), named_cluster("new", "third")], "is taken"),
        ([named_cluster("a", "first"), map("x", "typo")], "typo"),
    ] {
        let error = refusal(&dir, &objects);
        assert!(error.contains(words) && !error.contains("skipped"), "{error}");
    }
}

#[tokio::test]
async fn a_path_passes_no_workspace_that_a_tenant_made_but_a_home() {
    let dir = TempDir::new().unwrap();
    let server = start(&dir, &[admin_binding("alice", "root")]);
    let team = server.caller("alice", "root").workspace("team").await;
    let home = server.home("alice").await;
    server.at_home("alice").await.make(MAPS, "own").await;
    drop(server);
    assert!(refusal(&dir, &[map("x", "root:team")]).contains("only by its cluster's name"));

    let mut kid = named_cluster("kid", "first");
    kid["metadata"]["annotations"] = json!({"kcp.io/cluster": home});
    let objects = [map("x", &team), map("x", &home), kid, map("x", "first")];
    let server = start(&dir, &objects);
    assert_eq!(server.admin("root:team").names(MAPS).await, ["x"]);
    let alice = server.at_home("alice").await;
    assert_eq!(alice.names(MAPS).await, ["own", "x"]);
    remake(&alice, "kid").await;
    drop(server);
    assert!(start(&dir, &objects).admin(&format!("{home}:kid")).names(MAPS).await.is_empty());
}

#[tokio::test]
async fn a_tenants_namesake_keeps_even_what_is_being_deleted_in_it() {
    let dir = TempDir::new().unwrap();
    let kid = object("tenancy.kcp.io/v1alpha1", "Workspace", "kid", "root:a");
    let objects = [admin_binding("alice", "root"), workspace("a", json!({})), kid];
    let server = start(&dir, &objects);
    remake(&server.caller("alice", "root"), "a").await;
    server.caller("alice", "root:a").workspace("kid").await;
    server.caller("alice", "root:a:kid").make(MAPS, "mine").await;
    hold(&server.caller("alice", "root:a"), &format!("{WORKSPACES}/kid")).await;
    drop(server);
    assert_eq!(start(&dir, &objects).caller("alice", "root:a:kid").names(MAPS).await, ["mine"]);
}

#[tokio::test]
async fn no_tenant_makes_a_namesake_that_passes_for_the_admins() {
    let dir = TempDir::new().unwrap();
    let mut objects = [admin_binding("alice", "root"), named_cluster("users", "homes")];
    objects[0]["subjects"] =
        ["alice", "admin"].map(|it| json!({"kind": "User", "name": it})).into();
    let server =
        Server::start_in(dir.path(), &["--allow-impersonation", "-f", &write(&dir, &objects)]);
    let (alice, body) = (server.caller("alice", "root"), named("c").to_string().into_bytes());
    let as_admin = http::Request::post(WORKSPACES).header("impersonate-user", "admin");
    let as_admin = as_admin.header("content-type", "application/json").body(body).unwrap();
    alice.request(as_admin).await.fails(403, "admin's own");

    // The server makes it anew for her home.
    alice.delete(&format!("{WORKSPACES}/users")).await.ok();
    server.at_home("alice").await.make(MAPS, "mine").await;
    drop(server);
    let mut closed = workspace("users", json!({}));
    closed["metadata"]["annotations"] = json!({"authorization.kcp.io/required-groups": "staff"});
    for users in [named_cluster("users", "homes"), closed] {
        assert_eq!(start(&dir, &[users]).at_home("alice").await.names(MAPS).await, ["mine"]);
    }
}

#[tokio::test]
async fn a_change_that_a_stored_workspace_cannot_take_stops_the_start() {
    let dir = TempDir::new().unwrap();
    drop(start(&dir, &[workspace("team", json!({}))]));
    let mut closed = workspace("team", json!({}));
    closed["metadata"]["annotations"] = json!({"authorization.kcp.io/required-groups": "staff"});
    let link =
        workspace("team", json!({"URL": "/clusters/root", "mount": {"type": "LogicalCluster"}}));
    for (team, place, words) in [
        (named_cluster("team", "first"), "first", "spec.cluster"),
        (closed, "root:team", "required-groups"),
        (link, "root:team", "makes root:team"),
    ] {
        let error = refusal(&dir, &[team, map("x", place)]);
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_later_of_two_namesakes_stands_by_whichever_path_each_is_placed() {
    for [earlier, later] in [["root:team", "first"], ["first", "root:team"]] {
        let (dir, team) = (TempDir::new().unwrap(), named_cluster("team", "first"));
        let server =
            start(&dir, &[team, admin_binding("alice", earlier), admin_binding("bob", later)]);
        assert_eq!(server.caller("alice", "first").get(MAPS).await.code, 403);
        server.caller("bob", "first").get(MAPS).await.ok();
    }
}

#[tokio::test]
async fn a_tenants_namesake_that_goes_with_its_parent_keeps_nothing_of_the_files_out() {
    let dir = TempDir::new().unwrap();
    let kid = object("tenancy.kcp.io/v1alpha1", "Workspace", "kid", "first");
    let objects = [named_cluster("team", "first"), admin_binding("alice", "first"), kid];
    let server = start(&dir, &objects);
    remake(&server.caller("alice", "first"), "kid").await;
    hold(&server.admin("root"), &format!("{WORKSPACES}/team")).await;
    drop(server);
    assert_eq!(start(&dir, &objects).admin("first").names(WORKSPACES).await, ["kid"]);
}
