//! The tree of workspaces, and the wildcard.

use serde_json::json;

use crate::common::*;

#[tokio::test]
async fn nested_workspaces_are_isolated_and_reachable_by_path_and_by_name() {
    let (server, admin) = root();
    let made = admin.make(WORKSPACES, "org").await;
    assert_eq!(made["spec"]["URL"], format!("{}/clusters/root:org", server.url()));
    assert_eq!(made["status"]["phase"], "Ready");
    let team = server.admin("root:org").workspace("team").await;
    for (path, name) in [("root", "r"), ("root:org", "o"), ("root:org:team", "t")] {
        server.admin(path).make(MAPS, name).await;
    }
    for (path, name) in [("root", "r"), ("root:org", "o"), ("root:org:team", "t"), (&team, "t")] {
        assert_eq!(server.admin(path).names(ALL_MAPS).await, [name], "{path}");
    }
    server.admin("root:team").post(MAPS, named("x")).await.fails(403, "root:team");
}

#[tokio::test]
async fn deleting_a_workspace_removes_its_subtree_and_its_data() {
    let (server, admin) = root();
    admin.workspace("org").await;
    admin.workspace("other").await;
    let team = server.admin("root:org").workspace("team").await;
    server.admin("root:other").make(MAPS, "kept").await;
    server.admin("root:org:team").make(MAPS, "lost").await;
    let all = server.admin("*");
    let mut watch = all.watch(ALL_MAPS, "fieldSelector=metadata.name%3Dlost").await;

    admin.delete(&format!("{WORKSPACES}/org")).await.ok();
    assert_eq!([watch.summary().await, watch.summary().await], ["ADDED lost", "DELETED lost"]);
    assert_eq!(all.names(ALL_MAPS).await, ["kept"]);
    assert_eq!(all.names(WORKSPACES).await, ["other"]);
    assert_eq!(all.names("/apis/core.kcp.io/v1alpha1/logicalclusters").await.len(), 2);
    admin.workspace("org").await;
    for path in ["root:org:team", &team] {
        server.admin(path).get(MAPS).await.fails(403, path);
    }
}

#[tokio::test]
async fn the_wildcard_lists_and_watches_all_tenants_for_admin_only() {
    let (server, admin) = root();
    let mut clusters = [admin.workspace("a").await, admin.workspace("b").await];
    let all = server.admin("*");
    let mut watch = all.watch(ALL_MAPS, "").await;
    for own in &clusters {
        server.admin(own).make(MAPS, "same").await;
        assert_eq!(cluster(&watch.next().await.unwrap()["object"]), own);
    }
    clusters.sort();
    let list = all.get(MAPS).await.ok();
    assert_eq!(list["items"].as_array().unwrap().iter().map(cluster).collect::<Vec<_>>(), clusters);

    server.caller("alice", "*").get(ALL_MAPS).await.fails(403, "alice");
    for reply in [
        all.get(&format!("{MAPS}/same")).await,
        all.post(MAPS, named("x")).await,
        all.delete(MAPS).await,
        all.delete("/api/v1/watch/configmaps").await,
    ] {
        reply.fails(405, "");
    }
    assert_eq!(all.names(ALL_MAPS).await, ["same", "same"]);
}

#[tokio::test]
async fn an_identity_selects_the_objects_of_one_export() {
    let (server, admin) = root();
    let (exports, bindings) =
        ("/apis/apis.kcp.io/v1alpha2/apiexports", "/apis/apis.kcp.io/v1alpha2/apibindings");
    let export = |name| with_spec(name, json!({"resources": [{"name": "configmaps"}]}));
    let bind = |path: &str, name| {
        with_spec("b", json!({"reference": {"export": {"path": path, "name": name}}}))
    };
    let mut paths = Vec::new();
    for name in ["red", "blue"] {
        let identity =
            admin.post(exports, export(name)).await.ok()["status"]["identityHash"].take();
        paths.push(format!("{ALL_MAPS}:{}", text(&identity)));
        let tenant = server.admin(&admin.workspace(name).await);
        tenant.make(MAPS, name).await;
        tenant.post(bindings, bind("root", name)).await.ok();
    }
    admin.make(MAPS, "unbound").await;

    let all = server.admin("*");
    assert_eq!([all.names(&paths[0]).await, all.names(&paths[1]).await], [["red"], ["blue"]]);
    assert!(all.names(&format!("{ALL_MAPS}:unknown")).await.is_empty());
    assert_eq!(all.names(ALL_MAPS).await.len(), 3);

    let mut watch = all.watch(&paths[0], "").await;
    server.admin("root:blue").make(MAPS, "unseen").await;
    server.admin("root:red").delete(&format!("{bindings}/b")).await.ok();
    assert_eq!([watch.summary().await, watch.summary().await], ["ADDED red", "DELETED red"]);

    server.at_home("alice").await.post(exports, export("private")).await.ok();
    let (bob, home) = (server.at_home("bob").await, server.home("alice").await);
    let closed = bob.post(bindings, bind(&home, "private")).await;
    assert_eq!(closed.body, bob.post(bindings, bind("root:nowhere", "private")).await.body);
    closed.fails(403, "cannot bind");
}
