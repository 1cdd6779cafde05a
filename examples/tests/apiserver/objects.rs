//! Discovery, and the life of one object.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Api, DeleteParams, ListParams, PostParams};
use kube::{Discovery, ResourceExt};
use serde_json::{from_value, json};

use crate::common::*;

#[tokio::test]
async fn every_kind_that_discovery_shows_can_be_listed() {
    let (_server, admin) = root();
    assert_eq!(admin.0.apiserver_version().await.unwrap().minor, "34");
    let discovery = Discovery::new(admin.0.clone()).run().await.unwrap();
    let mut listed = Vec::new();
    for (resource, can) in discovery.groups().flat_map(|group| group.recommended_resources()) {
        if can.supports_operation("list") {
            let api = Api::<kube::api::DynamicObject>::all_with(admin.0.clone(), &resource);
            let list = api.list(&ListParams::default()).await.unwrap();
            assert_eq!(list.types.kind, format!("{}List", resource.kind));
            listed.push(resource.kind);
        }
    }
    let core = ["Namespace", "ConfigMap", "Secret", "Service", "Pod", "Deployment", "Workspace"];
    let skupper = kcp_van::Kind::ALL.iter().map(|kind| kind.as_str());
    for kind in core.into_iter().chain(["Cluster"]).chain(skupper) {
        assert!(listed.iter().any(|listed| listed == kind), "{kind} is not in {listed:?}");
    }
}

#[tokio::test]
async fn an_object_is_created_replaced_and_deleted() {
    let (_server, admin) = root();
    let (maps, post) =
        (Api::<ConfigMap>::default_namespaced(admin.0.clone()), PostParams::default());
    let first = maps.create(&post, &from_value(named("a")).unwrap()).await.unwrap();
    assert!(first.uid().is_some() && first.creation_timestamp().is_some());
    admin.post(MAPS, named("a")).await.fails(409, r#"configmaps "a" already exists"#);

    let edited = ConfigMap { data: Some([("k".into(), "v".into())].into()), ..first.clone() };
    let second = maps.replace("a", &post, &edited).await.unwrap();
    assert_eq!((second.uid(), &second.data), (first.uid(), &edited.data));
    assert_ne!(second.resource_version(), first.resource_version());
    admin.put(&format!("{MAPS}/a"), json!(first)).await.fails(409, "has been modified");
    assert_eq!(maps.get("a").await.unwrap(), second);

    maps.delete("a", &DeleteParams::default()).await.unwrap();
    assert_eq!(maps.get_opt("a").await.unwrap(), None);
    admin.put(&format!("{MAPS}/a"), named("a")).await.fails(404, r#"configmaps "a" not found"#);
}

#[tokio::test]
async fn a_write_that_changes_nothing_keeps_the_version() {
    let (_server, admin) = root();
    let web = deployment("web", json!([{"name": "a", "image": "a"}]));
    for (path, object) in [(MAPS, named("web")), (WORKSPACES, named("web")), (DEPLOYMENTS, web)] {
        let created = admin.post(path, object.clone()).await.ok();
        assert_eq!(admin.put(&format!("{path}/web"), object).await.ok(), created);
    }
}

#[tokio::test]
async fn lists_obey_namespaces_and_selectors() {
    let (_server, admin) = root();
    admin.make("/api/v1/namespaces", "shop").await;
    for (namespace, name, tier) in
        [("default", "a", "web"), ("default", "b", "db"), ("shop", "c", "web")]
    {
        let object = json!({"metadata": {"name": name, "labels": {"tier": tier}}});
        admin.post(&format!("/api/v1/namespaces/{namespace}/configmaps"), object).await.ok();
    }
    assert_eq!(admin.names(MAPS).await, ["a", "b"]);
    for (query, names) in [
        ("limit=1", &["a"][..]),
        ("labelSelector=tier%3Dweb", &["a", "c"]),
        ("labelSelector=tier+notin+(web)", &["b"]),
        ("fieldSelector=metadata.name%3Db", &["b"]),
        ("labelSelector=tier%3Dweb&fieldSelector=metadata.namespace!%3Dshop", &["a"]),
    ] {
        assert_eq!(admin.names(&format!("{ALL_MAPS}?{query}")).await, names, "{query}");
    }
    admin.delete(&format!("{MAPS}?labelSelector=a+b")).await.fails(400, "selector");
    admin.delete(&format!("{MAPS}?labelSelector=tier%3Dweb")).await.ok();
    assert_eq!(admin.names(ALL_MAPS).await, ["b", "c"]);
}

#[tokio::test]
async fn only_the_status_subresource_writes_the_status() {
    let (_server, admin) = root();
    let site = |n: u8| json!({"metadata": {"name": "s"}, "spec": {"n": n}, "status": {"n": n}});
    let seen = |site: serde_json::Value| {
        json!([site["spec"]["n"], site["status"]["n"], site["metadata"]["generation"]])
    };
    assert_eq!(seen(admin.post(SITES, site(1)).await.ok()), json!([1, null, 1]));
    assert_eq!(seen(admin.put(&format!("{SITES}/s/status"), site(2)).await.ok()), json!([1, 2, 1]));
    assert_eq!(seen(admin.put(&format!("{SITES}/s"), site(3)).await.ok()), json!([3, 2, 2]));
    let patched = admin.patch(&format!("{SITES}/s/status"), MERGE, site(4)).await.ok();
    assert_eq!(seen(patched), json!([3, 4, 2]));
    admin.delete(&format!("{SITES}/s/status")).await.fails(405, "does not allow");
}

#[tokio::test]
async fn a_dry_run_answers_and_changes_nothing() {
    let (_server, admin) = root();
    admin.make(MAPS, "kept").await;
    let before = admin.get(MAPS).await.ok();
    assert_eq!(name(&admin.make(&format!("{MAPS}?dryRun=All"), "new").await), "new");
    admin.make(&format!("{WORKSPACES}?dryRun=All"), "team").await;
    let patched =
        admin.patch(&format!("{MAPS}/kept?dryRun=All"), MERGE, json!({"data": {"a": "b"}})).await;
    assert_eq!(patched.ok()["data"]["a"], "b");
    let maps = Api::<ConfigMap>::default_namespaced(admin.0.clone());
    maps.delete("kept", &DeleteParams::default().dry_run()).await.unwrap();
    admin.delete(&format!("{MAPS}?dryRun=All")).await.ok();
    admin.delete(&format!("{MAPS}/kept?dryRun=yes")).await.fails(400, "dryRun");
    // The list's version counts every change to every kind.
    assert_eq!(admin.get(MAPS).await.ok(), before);
}

#[tokio::test]
async fn generated_names_differ() {
    let (_server, admin) = root();
    let object = json!({"metadata": {"generateName": "job-"}});
    let (a, b) = (admin.post(MAPS, object.clone()).await.ok(), admin.post(MAPS, object).await.ok());
    assert!(name(&a).starts_with("job-") && name(&a).len() == 9 && name(&a) != name(&b));
}

#[tokio::test]
async fn a_namespace_must_exist_and_takes_its_contents_with_it() {
    let (_server, admin) = root();
    let maps = "/api/v1/namespaces/shop/configmaps";
    admin.post(maps, named("a")).await.fails(404, r#"namespaces "shop" not found"#);
    admin.make("/api/v1/namespaces", "shop").await;
    admin.make(maps, "a").await;
    admin.make(MAPS, "b").await;
    admin.delete("/api/v1/namespaces/shop").await.ok();
    assert_eq!(admin.names(ALL_MAPS).await, ["b"]);
    admin.delete("/api/v1/namespaces/default").await.fails(403, "may not be deleted");
}

#[tokio::test]
async fn a_deletion_waits_for_finalizers_and_obeys_preconditions() {
    let (_server, admin) = root();
    let path = format!("{MAPS}/a");
    admin
        .post(MAPS, json!({"metadata": {"name": "a", "finalizers": ["example.com/x"]}}))
        .await
        .ok();
    let options = json!({"preconditions": {"uid": "another"}}).to_string();
    admin.send("DELETE", &path, "application/json", options).await.fails(409, "UID");
    admin.delete(&path).await.ok();
    assert!(admin.get(&path).await.ok()["metadata"]["deletionTimestamp"].is_string());
    admin.patch(&path, MERGE, json!({"metadata": {"finalizers": []}})).await.ok();
    admin.get(&path).await.fails(404, "not found");
}

#[tokio::test]
async fn a_secret_takes_plain_text_and_can_be_frozen() {
    let (_server, admin) = root();
    let secret = json!({"metadata": {"name": "s"}, "stringData": {"a": "b"}, "immutable": true});
    let secrets = "/api/v1/namespaces/default/secrets";
    let stored: Secret = from_value(admin.post(secrets, secret).await.ok()).unwrap();
    assert_eq!((&stored.data.unwrap()["a"].0[..], stored.string_data), (&b"b"[..], None));
    let patch = json!({"stringData": {"a": "c"}});
    admin.patch(&format!("{secrets}/s"), MERGE, patch).await.fails(422, "immutable");
}

#[tokio::test]
async fn a_bad_object_is_refused_with_its_cause() {
    let (_server, admin) = root();
    let meta = |metadata| json!({"metadata": metadata});
    let clusters = "/apis/clusterregistry.k8s.io/v1alpha1/namespaces/default/clusters";
    let endpoints = json!({"serverEndpoints": [{"clientCIDR": "x", "serverAddress": "a"}]});
    for (path, object, code, words) in [
        (MAPS, json!([]), 400, "must be objects"),
        (MAPS, json!({"kind": "Secret"}), 400, "kind"),
        (MAPS, json!({}), 422, "metadata.name"),
        (MAPS, named("A/b"), 422, "metadata.name"),
        (MAPS, meta(json!({"name": "a", "namespace": "shop"})), 400, "namespace"),
        (MAPS, meta(json!({"name": "a", "labels": {"a": "b c"}})), 422, "metadata.labels"),
        (MAPS, json!({"metadata": {"name": "a"}, "data": {"n": 1}}), 422, "data.n"),
        (SITES, meta(json!("text")), 400, "metadata"),
        (SITES, meta(json!({"name": "a", "annotations": []})), 422, "metadata.annotations"),
        (WORKSPACES, named("a.b"), 422, "metadata.name"),
        (WORKSPACES, with_spec("a", json!({"mount": 1})), 422, "spec.mount"),
        (DEPLOYMENTS, deployment("a", json!([{"name": "a"}])), 422, "containers[0].image"),
        (DEPLOYMENTS, named("a"), 422, "spec.selector"),
        (clusters, with_spec("a", json!({"kubernetesApiEndpoints": endpoints})), 422, "clientCIDR"),
    ] {
        admin.post(path, object).await.fails(code, words);
    }
    admin.send("POST", MAPS, "application/json", "{").await.fails(400, "not JSON");
    admin.send("POST", MAPS, "text/plain", "{}").await.fails(415, "application/json");
    admin.make(MAPS, "a").await;
    admin.put(&format!("{MAPS}/a"), named("b")).await.fails(400, "does not match");
    assert_eq!(admin.names(MAPS).await, ["a"]);
}

#[tokio::test]
async fn an_unknown_field_is_refused_or_reported() {
    let (_server, admin) = root();
    let typo = json!({"metadata": {"name": "a"}, "date": {"k": "v"}});
    let strict = format!("{MAPS}?fieldValidation=Strict");
    admin.post(&strict, typo.clone()).await.fails(400, r#"unknown field "date""#);
    let reply = admin.post(MAPS, typo).await;
    assert_eq!(reply.headers["warning"], r#"299 - "unknown field \"date\"""#);
    assert!(reply.ok().get("date").is_none());
}

#[tokio::test]
async fn a_path_that_a_kind_lacks_is_not_served() {
    let (_server, admin) = root();
    admin.make(MAPS, "a").await;
    for path in [
        "/api/v1/configmaps/a",
        "/api/v2/namespaces/default/configmaps",
        "/api/v1/namespaces/default/configmaps/a/status",
        "/api/v1/namespaces/other/namespaces/default",
        "/apis/tenancy.kcp.io/v1alpha1/namespaces/default/workspaces",
        "/apis/nothing/v1",
    ] {
        admin.get(path).await.fails(404, "could not find the requested resource");
    }
}

#[tokio::test]
async fn protobuf_is_read_for_built_in_kinds_and_refused_for_others() {
    let (_server, admin) = root();
    let field = |tag: u8, bytes: &[u8]| [&[tag << 3 | 2, bytes.len() as u8], bytes].concat();
    let pair = |key: &[u8], value: &[u8]| [field(1, key), field(2, value)].concat();
    let object =
        [field(1, &field(1, b"a")), field(2, &pair(b"k", b"v")), field(3, &pair(b"b", &[255]))];
    let body = |kind: &[u8]| [&b"k8s\0"[..], &pair(&pair(b"v1", kind), &object.concat())].concat();
    let post = |path, body| admin.send("POST", path, "application/vnd.kubernetes.protobuf", body);

    let map = post(MAPS, body(b"ConfigMap")).await.ok();
    assert_eq!((&map["data"], &map["binaryData"]), (&json!({"k": "v"}), &json!({"b": "/w=="})));
    post(SITES, body(b"Site")).await.fails(415, "");
    post(MAPS, b"k8s\0\xff".to_vec()).await.fails(400, "protobuf");
}

#[tokio::test]
async fn no_client_manages_the_annotation_that_the_server_writes() {
    let (_server, admin) = root();
    let made = admin.post(MAPS, json!({"metadata": {"name": "a"}, "data": {"b": "c"}})).await.ok();
    let managed = &made["metadata"]["managedFields"][0]["fieldsV1"];
    assert_eq!(managed, &json!({"f:data": {".": {}, "f:b": {}}}));
}
