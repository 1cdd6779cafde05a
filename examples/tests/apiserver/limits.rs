//! Each limit, just under and just over.

use serde_json::{Value, json};

use crate::common::*;

const MIB: usize = 1 << 20;

#[tokio::test]
async fn a_body_may_hold_three_mib() {
    let (_server, admin) = root();
    let body = |size: usize| {
        let mut body = named("a").to_string().into_bytes();
        body.resize(size, b' ');
        body
    };
    admin.send("POST", MAPS, "application/json", body(3 * MIB + 1)).await.fails(413, "3 MiB");
    admin.send("POST", MAPS, "application/json", body(3 * MIB)).await.ok();
}

#[tokio::test]
async fn patches_cannot_grow_an_object_past_four_mib() {
    let (_server, admin) = root();
    let path = format!("{SITES}/a");
    admin.post(SITES, with_spec("a", json!({"a": "x".repeat(2 * MIB)}))).await.ok();
    let grow = |size: usize| admin.patch(&path, MERGE, json!({"spec": {"b": "x".repeat(size)}}));
    grow(2 * MIB).await.fails(413, "4 MiB");
    grow(2 * MIB - 1024).await.ok();
}

#[tokio::test]
async fn an_object_that_the_server_enlarges_cannot_grow_by_that_again_and_can_be_deleted() {
    let (_server, admin) = root();
    let secrets = "/api/v1/namespaces/default/secrets";
    let (path, large) = (format!("{secrets}/a"), "x".repeat(2_400_000));
    let metadata = json!({"name": "a", "finalizers": ["example.com/keep"]});
    admin.post(secrets, json!({"metadata": metadata, "stringData": {"a": large}})).await.ok();
    // Base 64 takes it to 4.4 MB.
    admin.patch(&path, MERGE, json!({"stringData": {"b": large[..900_000]}})).await.ok();
    let trade = json!({"data": {"a": null}, "stringData": {"a": large, "c": large[..700_000]}});
    admin.patch(&path, MERGE, trade).await.fails(413, "4 MiB");

    admin.delete(&path).await.ok();
    admin.patch(&path, MERGE, json!({"metadata": {"finalizers": null}})).await.ok();
    assert_eq!(admin.get(&path).await.code, 404);
}

#[tokio::test]
async fn an_object_may_nest_a_hundred_levels_and_still_be_listed_and_written() {
    let (_server, admin) = root();
    let nested = |depth| with_spec("a", (1..depth).fold(json!(1), |inner, _| json!([inner])));
    admin.post(SITES, nested(101)).await.fails(400, "100 levels");
    admin.post(SITES, nested(100)).await.ok();
    assert_eq!(admin.names(SITES).await, ["a"]);
    let target = json!({"metadata": {"name": "a"}, "status": nested(101)["spec"]});
    let targets = "/apis/mounts.example.com/v1alpha1/mounttargets";
    admin.post(targets, target).await.fails(400, "100 levels");

    // The record of who set each field of a map is deeper than the map.
    let maps = with_spec("b", (1..100).fold(json!(1), |inner, _| json!({"a": inner})));
    let (made, path) = (admin.post(SITES, maps).await.ok(), format!("{SITES}/b"));
    assert_eq!(admin.put(&path, made.clone()).await.ok(), made);
    admin.patch(&path, MERGE, json!({"metadata": {"labels": {"a": "b"}}})).await.ok();
}

#[tokio::test]
async fn a_json_patch_is_bounded_in_length_growth_and_depth() {
    let (_server, admin) = root();
    admin.post(SITES, with_spec("a", json!(["x".repeat(1024)]))).await.ok();
    let path = format!("{SITES}/a");
    let repeated =
        |operation: Value, times| admin.patch(&path, JSON_PATCH, vec![operation; times].into());
    let test = json!({"op": "test", "path": "/kind", "value": "Site"});
    repeated(test.clone(), 10_000).await.ok();
    repeated(test, 10_001).await.fails(413, "10000 operations");
    repeated(json!({"op": "copy", "from": "/spec", "path": "/spec/-"}), 64)
        .await
        .fails(413, "4 MiB");

    let deepen = [
        json!({"op": "add", "path": "/wrap", "value": []}),
        json!({"op": "move", "from": "/spec", "path": "/wrap/-"}),
        json!({"op": "move", "from": "/wrap", "path": "/spec"}),
    ];
    let patch: Vec<_> = deepen.iter().cycle().take(9_999).collect();
    admin.patch(&path, JSON_PATCH, json!(patch)).await.fails(400, "100 levels");
}

#[tokio::test]
async fn a_workspace_is_refused_if_its_path_would_be_too_long_to_use() {
    let (server, mut parent) = root();
    let mut path = "root".to_owned();
    for _ in 0..63 {
        let name = "a".repeat(63);
        parent.workspace(&name).await;
        path = format!("{path}:{name}");
        parent = server.admin(&path);
    }
    let fits = "b".repeat(4096 - path.len() - 1);
    parent.post(WORKSPACES, named(&format!("{fits}b"))).await.fails(422, "4096");
    parent.workspace(&fits).await;
    server.admin(&format!("{path}:{fits}")).make(MAPS, "deep").await;
}
