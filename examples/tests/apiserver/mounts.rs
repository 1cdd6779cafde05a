//! What the store does for mounts. How requests pass through them is tested with the proxy.

use serde_json::{Value, json};

use crate::common::*;

const TARGETS: &str = "/apis/mounts.example.com/v1alpha1/mounttargets";

fn mount_of(api_version: &str, kind: &str, name: &str) -> Value {
    let reference = json!({"apiVersion": api_version, "kind": kind, "name": name});
    with_spec("m", json!({"mount": {"type": "LogicalCluster", "ref": reference}}))
}

async fn state(caller: &Caller) -> Value {
    let status = caller.get(&format!("{WORKSPACES}/m")).await.ok()["status"].take();
    json!([status["phase"], status["conditions"][0]["reason"]])
}

#[tokio::test]
async fn a_mount_follows_the_object_that_it_names() {
    let (server, admin) = root();
    admin.make(MAPS, "in-root").await;
    admin.post(WORKSPACES, mount_of("mounts.example.com/v1alpha1", "MountTarget", "t")).await.ok();
    let ready =
        json!({"metadata": {"name": "t"}, "status": {"phase": "Ready", "URL": "/clusters/root"}});
    server.admin(&admin.workspace("other").await).post(TARGETS, ready.clone()).await.ok();
    assert_eq!(state(&admin).await, json!(["Unavailable", "MountObjectNotFound"]));

    let inside = server.admin("root:m");
    admin.post(TARGETS, ready).await.ok();
    assert_eq!(inside.names(MAPS).await, ["in-root"]);

    let down = json!({"status": {"phase": "Connecting"}});
    admin.patch(&format!("{TARGETS}/t/status"), MERGE, down).await.ok();
    assert_eq!(state(&admin).await, json!(["Unavailable", "MountObjectNotReady"]));
    inside.get(MAPS).await.fails(503, "Connecting");

    admin.delete(&format!("{TARGETS}/t")).await.ok();
    inside.get(MAPS).await.fails(503, "not found");
    admin.patch(&format!("{WORKSPACES}/m"), MERGE, json!({"spec": {"mount": null}})).await.ok();
    assert_eq!(state(&admin).await, json!(["Ready", null]));
    assert!(inside.names(MAPS).await.is_empty());
}

#[tokio::test]
async fn a_mount_of_an_unknown_kind_or_of_itself_is_not_ready() {
    let (_server, admin) = root();
    for (api_version, kind) in [("nothing/v1", "Thing"), ("tenancy.kcp.io/v1alpha1", "Workspace")] {
        admin.post(WORKSPACES, mount_of(api_version, kind, "m")).await.ok();
        assert_eq!(state(&admin).await, json!(["Unavailable", "MountObjectNotFound"]));
        admin.delete(&format!("{WORKSPACES}/m")).await.ok();
    }
}

#[tokio::test]
async fn the_registry_admits_a_mount_however_it_is_written() {
    let (_server, admin) = root();
    let mut mount = mount_of("clusterregistry.k8s.io/v1alpha1", "Cluster", "c");
    mount["spec"]["mount"]["ref"]["path"] = "root:other".into();
    admin.post(WORKSPACES, mount.clone()).await.fails(422, "spec.mount.ref.path");
    admin.workspace("m").await;
    let path = format!("{WORKSPACES}/m");
    admin.put(&path, mount.clone()).await.fails(422, "spec.mount.ref.path");
    admin.patch(&path, MERGE, mount).await.fails(422, "spec.mount.ref.path");
}

#[tokio::test]
async fn a_workspace_that_was_a_mount_for_a_while_keeps_its_data() {
    let (server, admin) = root();
    admin.workspace("m").await;
    let (inside, path) = (server.admin("root:m"), format!("{WORKSPACES}/m"));
    inside.make(MAPS, "own").await;
    let link = json!({"URL": "/clusters/root", "mount": {"type": "LogicalCluster"}});
    admin.put(&path, with_spec("m", link)).await.ok();
    assert!(inside.names(MAPS).await.is_empty());
    admin.put(&path, named("m")).await.ok();
    assert_eq!(inside.names(MAPS).await, ["own"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_owner_may_use_a_target_only_if_it_is_told_who_calls() {
    let backends = [echo().await, echo().await];
    let [open, beside] = backends.each_ref().map(|it| it.url());
    let [first, second] = backends.each_ref().map(|it| it.file("ca.crt"));
    let blind = format!("{beside}/blind");
    let trust = ["--allow-target", "127.0.0.1", "--target-ca", &first, "--target-ca", &second];
    let server = Server::start(&[&trust[..], &["--target-no-identity", &blind]].concat());

    let (alice, home) = (server.at_home("alice").await, server.home("alice").await);
    for (name, spec, codes) in [
        ("open", json!({"URL": open, "mount": {}}), [200, 200, 403]),
        ("blind", json!({"URL": blind, "mount": {}}), [200, 403, 403]),
        ("beside", json!({"URL": format!("{beside}/api"), "mount": {}}), [200, 403, 403]),
        ("moved", json!({"URL": "/clusters/root", "mount": {"type": "Redirect"}}), [301, 301, 403]),
    ] {
        alice.post(WORKSPACES, with_spec(name, spec)).await.ok();
        for (user, code) in ["admin", "alice", "bob"].into_iter().zip(codes) {
            let reply = server.caller(user, &format!("{home}:{name}")).get(MAPS).await;
            assert_eq!(reply.code, code, "{user} in {name}: {}", reply.body);
        }
    }
}
