//! The registry as the `apiserver` program serves it, through kube-rs.

use std::{fs, pin::pin};

use crate::registry::common::{API, GLOBAL, health, manual_manifests};
use futures_util::TryStreamExt;
use kcp_core::{ClusterName, WatchEvent};
use kcp_examples::testing::{DEADLINE, ExampleServer, eventually_async};
use kcp_registry::{Catalog, Cluster};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Client, runtime::watcher};
use serde_json::{Value, json};

const WORKSPACES: &str = "/apis/tenancy.kcp.io/v1alpha1/workspaces";
const NONE: &Value = &Value::Null;

fn clusters(namespace: &str) -> String {
    format!("{API}/namespaces/{namespace}/clusters")
}

fn api(client: &Client, namespace: &str) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk(Cluster::GROUP, Cluster::VERSION, Cluster::KIND);
    Api::namespaced_with(client.clone(), namespace, &ApiResource::from_gvk(&kind))
}

fn typed(object: DynamicObject) -> Cluster {
    serde_json::from_value(json!(object)).unwrap()
}

/// Sends a JSON request, and gives the code with the body.
async fn call(client: &Client, method: &str, uri: &str, body: &Value) -> (u16, Value) {
    let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let request = http::Request::builder().method(method).uri(uri).header("content-type", media);
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let response = client.send(request.body(body.into()).unwrap()).await.unwrap();
    let code = response.status().as_u16();
    // An accepted watch has no end.
    if code == 200 && uri.contains("watch=") {
        return (code, Value::Null);
    }
    let bytes = response.into_body().collect_bytes().await.unwrap();
    (code, serde_json::from_slice(&bytes).unwrap())
}

#[track_caller]
fn ok((code, body): (u16, Value)) -> Value {
    assert!((200..300).contains(&code), "{body}");
    body
}

async fn register(client: &Client, cluster: Cluster) -> Cluster {
    let object = serde_json::from_value(json!(cluster)).unwrap();
    typed(api(client, cluster.namespace()).create(&Default::default(), &object).await.unwrap())
}

#[tokio::test]
async fn alice_reads_the_global_namespace_but_cannot_write_it_or_read_another() {
    let server = ExampleServer::start("apiserver", &[]);
    let (admin, alice) =
        (server.client("admin", "root").await, server.client("alice", "root").await);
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
        ("GET", format!("{other}?watch=1")),
        ("GET", format!("{API}/clusters")),
        ("GET", format!("{API}/clusters?fieldSelector=metadata.namespace%3D{GLOBAL}")),
        ("GET", format!("/api/v1/namespaces/{GLOBAL}/configmaps")),
    ] {
        let body = if method == "GET" { NONE } else { &body };
        assert_eq!(call(&alice, method, &uri, body).await.0, 403, "{method} {uri}");
    }
    let everywhere = server.client("alice", "*").await;
    assert_eq!(call(&everywhere, "GET", &global, NONE).await.0, 403);

    let whole = ok(call(&admin, "GET", &format!("{API}/clusters"), NONE).await);
    assert_eq!(whole["items"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn alices_watch_keeps_a_catalog_current() {
    let server = ExampleServer::start("apiserver", &[]);
    let (admin, alice) =
        (server.client("admin", "root").await, server.client("alice", "root").await);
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
    let server = ExampleServer::start("apiserver", &[]);
    let admin = server.client("admin", "root").await;
    let mut cluster = Cluster::new("default", "prod").with_endpoint("0.0.0.0", "api.example");
    cluster.spec.unknown.insert("region".into(), json!("eu"));
    assert_eq!(register(&admin, cluster.clone()).await.spec, cluster.spec);

    let bad = Cluster::new("default", "bad").with_endpoint("10.0.0.0/33", "").with_ca_bundle("?");
    let (code, status) = call(&admin, "POST", &clusters("default"), &json!(bad)).await;
    assert_eq!(code, 422);
    let causes = status["details"]["causes"].as_array().unwrap().iter();
    let fields: Vec<_> =
        causes.filter_map(|cause| cause["field"].as_str()?.rsplit('.').next()).collect();
    assert_eq!(fields, ["clientCIDR", "serverAddress", "caBundle"]);
}

#[tokio::test]
async fn a_mount_follows_its_cluster_from_registration_to_deletion() {
    // Another instance is the registered cluster. Only the Cluster's CA bundle makes it trusted.
    let target = ExampleServer::start("apiserver", &[]);
    let server = ExampleServer::start("apiserver", &["--allow-target", "127.0.0.1"]);
    let admin = server.client("admin", "root").await;
    let ca = fs::read(target.dir().join("ca.crt")).unwrap();
    let [cluster, workspace] = manual_manifests(target.url(), &ca);
    let mounted = server.client("admin", "root:prod").await;
    // The target knows none of this server's users, so its 401 shows that a request arrived.
    let expect = async |phase: &str, code: u16| {
        let stored = ok(call(&admin, "GET", &format!("{WORKSPACES}/prod"), NONE).await);
        assert_eq!(stored["status"]["phase"], phase, "{stored}");
        let (answered, status) = call(&mounted, "GET", "/api/v1/namespaces", NONE).await;
        assert_eq!(answered, code, "{status}");
        stored
    };

    ok(call(&admin, "POST", WORKSPACES, &workspace).await);
    expect("Unavailable", 503).await;
    ok(call(&admin, "POST", &clusters(GLOBAL), &cluster).await);
    let spec = expect("Ready", 401).await["spec"].take();
    assert_eq!(spec["URL"], target.url());
    assert_eq!(spec["caBundle"], cluster["spec"]["kubernetesApiEndpoints"]["caBundle"]);

    let prod = format!("{}/prod", clusters(GLOBAL));
    ok(call(&admin, "PATCH", &format!("{prod}/status"), &health("False")).await);
    expect("Unavailable", 503).await;
    ok(call(&admin, "PATCH", &format!("{prod}/status"), &health("True")).await);
    expect("Ready", 401).await;
    ok(call(&admin, "DELETE", &prod, NONE).await);
    expect("Unavailable", 503).await;
}

#[tokio::test]
async fn a_ref_never_leaves_the_workspaces_own_logical_cluster() {
    let server = ExampleServer::start("apiserver", &[]);
    let (admin, alice) =
        (server.client("admin", "root").await, server.client("alice", "root").await);
    let [cluster, workspace] = manual_manifests("prod.example", b"");
    ok(call(&admin, "POST", &clusters(GLOBAL), &cluster).await);

    let home = ok(call(&alice, "GET", &format!("{WORKSPACES}/~"), NONE).await);
    let (_, home) = home["spec"]["URL"].as_str().unwrap().rsplit_once('/').unwrap();
    let alice = server.client("alice", home).await;
    eventually_async("alice's home", async || {
        (call(&alice, "GET", WORKSPACES, NONE).await.0 != 429).then_some(())
    })
    .await;
    let stored = ok(call(&alice, "POST", WORKSPACES, &workspace).await);
    assert_eq!(stored["status"]["phase"], "Unavailable");
    assert!(!stored.to_string().contains("prod.example"), "{stored}");

    // Admission also sees a patch.
    let reach = json!({"spec": {"mount": {"ref": {"path": "root"}}}});
    let (code, status) = call(&alice, "PATCH", &format!("{WORKSPACES}/prod"), &reach).await;
    assert_eq!(
        (code, &status["details"]["causes"][0]["field"]),
        (422, &json!("spec.mount.ref.path"))
    );
}
