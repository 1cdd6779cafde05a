//! The registry as the `apiserver` program serves it, through kube-rs.

use std::pin::pin;

use crate::common::*;
use crate::registry::common::{API, GLOBAL, health, manual_manifests};
use futures_util::TryStreamExt;
use kcp_core::{ClusterName, WatchEvent};
use kcp_examples::testing::DEADLINE;
use kcp_registry::{Catalog, Cluster};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::runtime::watcher;
use serde_json::json;

fn clusters(namespace: &str) -> String {
    format!("{API}/namespaces/{namespace}/clusters")
}

fn api(client: &Caller, namespace: &str) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk(Cluster::GROUP, Cluster::VERSION, Cluster::KIND);
    Api::namespaced_with(client.0.clone(), namespace, &ApiResource::from_gvk(&kind))
}

fn typed(object: DynamicObject) -> Cluster {
    serde_json::from_value(json!(object)).unwrap()
}

async fn register(client: &Caller, cluster: Cluster) -> Cluster {
    let object = serde_json::from_value(json!(cluster)).unwrap();
    typed(api(client, cluster.namespace()).create(&Default::default(), &object).await.unwrap())
}

#[tokio::test]
async fn alice_reads_the_global_namespace_but_cannot_write_it_or_read_another() {
    let (server, admin) = root();
    let alice = server.caller("alice", "root");
    let shared = register(&admin, Cluster::new(GLOBAL, "prod").with_label("env", "prod")).await;
    register(&admin, Cluster::new(GLOBAL, "dev")).await;
    register(&admin, Cluster::new("default", "prod")).await;

    assert_eq!(typed(api(&alice, GLOBAL).get("prod").await.unwrap()), shared);
    let listed = api(&alice, GLOBAL).list(&ListParams::default().labels("env=prod")).await.unwrap();
    assert_eq!(listed.into_iter().map(typed).collect::<Vec<_>>(), std::slice::from_ref(&shared));

    let (global, other, body) = (clusters(GLOBAL), clusters("default"), json!(shared));
    for (method, uri) in [
        ("POST", global.clone()),
        ("DELETE", global.clone()),
        ("PUT", format!("{global}/prod")),
        ("PATCH", format!("{global}/prod")),
        ("PATCH", format!("{global}/prod/status")),
        ("DELETE", format!("{global}/prod")),
        ("GET", other.clone()),
        ("GET", format!("{other}/prod")),
        ("GET", format!("{other}?watch=1&timeoutSeconds=1")),
        ("GET", format!("{API}/clusters")),
        ("GET", format!("{API}/clusters?fieldSelector=metadata.namespace%3D{GLOBAL}")),
        ("GET", format!("/api/v1/namespaces/{GLOBAL}/configmaps")),
    ] {
        let type_ = if method == "PATCH" { MERGE } else { "application/json" };
        let body = if method == "GET" { String::new() } else { body.to_string() };
        assert_eq!(alice.send(method, &uri, type_, body).await.code, 403, "{method} {uri}");
    }
    let everywhere = server.caller("alice", "*");
    assert_eq!(everywhere.get(&global).await.code, 403);

    assert_eq!(admin.names(&format!("{API}/clusters")).await.len(), 3);
}

#[tokio::test]
async fn alices_watch_keeps_a_catalog_current() {
    let (server, admin) = root();
    let alice = server.caller("alice", "root");
    register(&admin, Cluster::new(GLOBAL, "old")).await;

    let mut events = pin!(watcher(api(&alice, GLOBAL), watcher::Config::default()));
    let (mut catalog, root) = (Catalog::new(), ClusterName::root);
    let mut names_after_a_change = async || {
        loop {
            let event = tokio::time::timeout(DEADLINE, events.try_next()).await.unwrap().unwrap();
            let changed = catalog.apply(match event.unwrap() {
                watcher::Event::Apply(object) => WatchEvent::Apply(root(), typed(object)),
                watcher::Event::Delete(object) => WatchEvent::Delete(root(), typed(object)),
                watcher::Event::Init => WatchEvent::RelistStart,
                watcher::Event::InitApply(object) => WatchEvent::RelistApply(root(), typed(object)),
                watcher::Event::InitDone => WatchEvent::RelistDone,
            });
            if !changed.is_empty() {
                return catalog
                    .view(&root(), "alice")
                    .iter()
                    .map(Cluster::name)
                    .collect::<String>();
            }
        }
    };
    assert_eq!(names_after_a_change().await, "old");
    api(&admin, GLOBAL).delete("old", &Default::default()).await.unwrap();
    assert_eq!(names_after_a_change().await, "");
    register(&admin, Cluster::new(GLOBAL, "new")).await;
    assert_eq!(names_after_a_change().await, "new");
}

#[tokio::test]
async fn unknown_fields_are_stored_and_bad_ones_are_all_named() {
    let (_server, admin) = root();
    let mut cluster = Cluster::new("default", "prod").with_endpoint("0.0.0.0", "api.example");
    cluster.spec.unknown.insert("region".into(), json!("eu"));
    assert_eq!(register(&admin, cluster.clone()).await.spec, cluster.spec);

    let bad = Cluster::new("default", "bad").with_endpoint("10.0.0.0/33", "").with_ca_bundle("?");
    let Reply { code, body: status, .. } = admin.post(&clusters("default"), json!(bad)).await;
    assert_eq!(code, 422);
    let causes = status["details"]["causes"].as_array().unwrap().iter();
    let fields: Vec<_> =
        causes.filter_map(|cause| cause["field"].as_str()?.rsplit('.').next()).collect();
    assert_eq!(fields, ["clientCIDR", "serverAddress", "caBundle"]);
}

#[tokio::test]
async fn a_mount_follows_its_cluster_from_registration_to_deletion() {
    // Another instance is the registered cluster. Only the Cluster's CA bundle makes it trusted.
    let target = Server::start(&[]);
    let server = Server::start(&["--allow-target", "127.0.0.1"]);
    let admin = server.admin("root");
    let [cluster, workspace] = manual_manifests(target.address(), &target.ca_bundle());
    let mounted = server.admin("root:prod");
    // The target knows none of this server's users, so its 401 shows that a request arrived.
    let expect = async |phase: &str, code: u16| {
        let stored = admin.get(&format!("{WORKSPACES}/prod")).await.ok();
        assert_eq!(stored["status"]["phase"], phase, "{stored}");
        mounted.get("/api/v1/namespaces").await.fails(code, "");
        stored
    };

    admin.post(WORKSPACES, workspace).await.ok();
    expect("Unavailable", 503).await;
    admin.post(&clusters(GLOBAL), cluster.clone()).await.ok();
    let spec = expect("Ready", 401).await["spec"].take();
    assert_eq!(spec["URL"], target.url());
    assert_eq!(spec["caBundle"], cluster["spec"]["kubernetesApiEndpoints"]["caBundle"]);

    let prod = format!("{}/prod", clusters(GLOBAL));
    admin.patch(&format!("{prod}/status"), MERGE, health("False")).await.ok();
    expect("Unavailable", 503).await;
    admin.patch(&format!("{prod}/status"), MERGE, health("True")).await.ok();
    expect("Ready", 401).await;
    admin.delete(&prod).await.ok();
    expect("Unavailable", 503).await;
}

#[tokio::test]
async fn a_ref_never_leaves_the_workspaces_own_logical_cluster() {
    let (server, admin) = root();
    let [cluster, workspace] = manual_manifests("prod.example", "");
    admin.post(&clusters(GLOBAL), cluster).await.ok();

    let alice = server.at_home("alice").await;
    let stored = alice.post(WORKSPACES, workspace).await.ok();
    assert_eq!(stored["status"]["phase"], "Unavailable");
    assert!(!stored.to_string().contains("prod.example"), "{stored}");

    // Admission also sees a patch.
    let reach = json!({"spec": {"mount": {"ref": {"path": "root"}}}});
    let Reply { code, body: status, .. } =
        alice.patch(&format!("{WORKSPACES}/prod"), MERGE, reach).await;
    assert_eq!(
        (code, &status["details"]["causes"][0]["field"]),
        (422, &json!("spec.mount.ref.path"))
    );
}
