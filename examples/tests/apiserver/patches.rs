//! The four kinds of patch.

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};

use crate::common::*;

#[tokio::test]
async fn apply_creates_and_then_merges() {
    let (_server, admin) = root();
    let (maps, params) =
        (Api::<ConfigMap>::default_namespaced(admin.0.clone()), PatchParams::apply("test"));
    let apply = async |value: &str| {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": value}});
        maps.patch("a", &params, &Patch::Apply(map)).await.unwrap()
    };
    assert_eq!(apply("1").await, apply("1").await);
    assert_eq!(apply("2").await.data.unwrap()["k"], "2");
    let yaml = "apiVersion: v1\nkind: ConfigMap\ndata: {k: three}\n";
    let path = format!("{MAPS}/a?fieldManager=test");
    let applied = admin.send("PATCH", &path, "application/apply-patch+yaml", yaml).await.ok();
    assert_eq!(applied["data"]["k"], "three");
}

#[tokio::test]
async fn a_json_patch_is_applied_whole_or_not_at_all() {
    let (_server, admin) = root();
    let path = format!("{MAPS}/a");
    let created = admin.make(MAPS, "a").await;
    let add = json!({"op": "add", "path": "/data", "value": {"k": "v"}});
    let test = |value| json!({"op": "test", "path": "/data/k", "value": value});
    admin.patch(&path, JSON_PATCH, json!([add, test("x")])).await.fails(422, "operation 1");
    assert_eq!(admin.get(&path).await.ok(), created);
    assert_eq!(
        admin.patch(&path, JSON_PATCH, json!([add, test("v")])).await.ok()["data"]["k"],
        "v"
    );
}

#[tokio::test]
async fn a_patch_cannot_break_an_object_or_pass_a_stale_version() {
    let (_server, admin) = root();
    let path = format!("{MAPS}/a");
    let created = admin.make(MAPS, "a").await;
    for type_ in [MERGE, STRATEGIC] {
        for (patch, code, words) in [
            (json!(null), 400, "must be objects"),
            (json!({"metadata": {"name": "b"}}), 400, "does not match"),
            (json!({"metadata": {"resourceVersion": "1"}}), 409, "has been modified"),
            (json!({"data": [1]}), 422, "data"),
        ] {
            admin.patch(&path, type_, patch).await.fails(code, words);
        }
    }
    admin.patch(&path, "application/json", json!({})).await.fails(415, "patch");
    assert_eq!(admin.get(&path).await.ok(), created);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_patches_all_count() {
    let (_server, admin) = root();
    let path = format!("{MAPS}/a");
    admin.make(MAPS, "a").await;
    let patches = (0..32).map(|n| admin.patch(&path, MERGE, json!({"data": {n.to_string(): ""}})));
    assert!(join_all(patches).await.iter().all(|reply| reply.code == 200));
    assert_eq!(admin.get(&path).await.ok()["data"].as_object().unwrap().len(), 32);
}

#[tokio::test]
async fn a_strategic_patch_merges_lists_by_their_keys() {
    let (_server, admin) = root();
    let (a, b) =
        (json!({"name": "a", "image": "a", "args": ["1"]}), json!({"name": "b", "image": "b"}));
    admin.post(DEPLOYMENTS, deployment("web", json!([a, b]))).await.ok();
    let path = format!("{DEPLOYMENTS}/web?dryRun=All");
    let merged = async |pod: Value| {
        let patched =
            admin.patch(&path, STRATEGIC, json!({"spec": {"template": {"spec": pod}}})).await;
        patched.ok()["spec"]["template"]["spec"]["containers"].take()
    };
    let c = json!({"name": "c", "image": "c"});
    let order = json!([{"name": "c"}, {"name": "b"}, {"name": "a"}]);
    for (patch, expected) in [
        (
            json!({"containers": [{"name": "a", "args": ["2"]}]}),
            json!([{"name": "a", "image": "a", "args": ["2"]}, b]),
        ),
        (json!({"containers": [{"name": "a", "$patch": "delete"}, c]}), json!([b, c])),
        (json!({"containers": [{"$patch": "replace"}, c]}), json!([c])),
        (json!({"containers": [c], "$setElementOrder/containers": order}), json!([c, b, a])),
    ] {
        assert_eq!(merged(patch).await, expected);
    }

    let recreate = json!({"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}});
    let patched = admin.patch(&path, STRATEGIC, recreate).await.ok();
    assert_eq!(patched["spec"]["strategy"], json!({"type": "Recreate"}));
    let keyless = json!({"spec": {"template": {"spec": {"containers": [{"image": "x"}]}}}});
    admin.patch(&path, STRATEGIC, keyless).await.fails(400, "containers");
}

#[tokio::test]
async fn a_strategic_patch_keeps_ports_that_share_a_number_and_edits_finalizers() {
    let (_server, admin) = root();
    let services = "/api/v1/namespaces/default/services";
    let ports = json!([{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}]);
    let mut dns = with_spec("dns", json!({"ports": ports}));
    dns["metadata"]["finalizers"] = json!(["x/a", "x/b"]);
    let created = admin.post(services, dns.clone()).await.ok();
    let path = format!("{services}/dns");
    assert_eq!(admin.patch(&path, STRATEGIC, dns).await.ok(), created);
    let edit = json!({"finalizers": ["x/c"], "$deleteFromPrimitiveList/finalizers": ["x/a"]});
    let patched = admin.patch(&path, STRATEGIC, json!({"metadata": edit})).await.ok();
    assert_eq!(patched["metadata"]["finalizers"], json!(["x/b", "x/c"]));
}

#[tokio::test]
async fn scale_changes_only_the_replicas() {
    let (_server, admin) = root();
    admin.post(DEPLOYMENTS, deployment("web", json!([{"name": "a", "image": "a"}]))).await.ok();
    let path = format!("{DEPLOYMENTS}/web/scale");
    let stale = admin.get(&path).await.ok();
    assert_eq!(stale["spec"]["replicas"], 1);
    admin.patch(&path, MERGE, json!({"spec": {"replicas": 3, "paused": true}})).await.ok();
    admin.patch(&path, MERGE, json!({"spec": {"replicas": -1}})).await.fails(422, "spec.replicas");
    admin.put(&path, stale).await.fails(409, "has been modified");
    let spec = admin.get(&format!("{DEPLOYMENTS}/web")).await.ok()["spec"].take();
    assert_eq!((&spec["replicas"], spec.get("paused")), (&json!(3), None));
}
