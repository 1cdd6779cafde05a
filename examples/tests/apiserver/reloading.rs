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
    let binding = |user: &str| {
        let mut it = object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "b", "root:team");
        it["roleRef"] = json!({"kind": "ClusterRole", "name": "cluster-admin"});
        it["subjects"] = json!([{"kind": "User", "name": user}]);
        [it]
    };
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
    let objects = [
        workspace("team", json!({"cluster": "first"})),
        map("plain", "root:team"),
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
    assert_eq!(server.admin("root").names("/api/v1/namespaces/shop/configmaps").await, ["inner"]);
}

#[tokio::test]
async fn what_belongs_in_a_removed_cluster_is_skipped_and_never_goes_to_another_workspace() {
    let dir = TempDir::new().unwrap();
    let named = |name, cluster| workspace(name, json!({"cluster": cluster}));
    let objects = [named("a", "first"), named("b", "second"), map("secret", "first")];
    let server = start(&dir, &objects);
    server.admin("root").delete(&format!("{WORKSPACES}/a")).await.ok();
    server.admin("root").workspace("a").await;
    drop(server);

    let server = start(&dir, &objects);
    assert!(server.process().wait_for("skipped").contains("\"secret\""));
    assert!(server.admin("root:a").names(MAPS).await.is_empty());
    drop(server);

    // Whether or not the Workspace that claims b's cluster is stored.
    for name in ["a", "new"] {
        let error = refusal(&dir, &[named(name, "second"), map("secret", "second")]);
        assert!(error.contains("\"second\" is taken"), "{error}");
    }
    let error = refusal(&dir, &[named("a", "first"), map("secret", "first"), map("x", "typo")]);
    assert!(error.contains("typo") && !error.contains("skipped"), "{error}");
}
