//! JSON patches and strategic merge patches.

use kcp_core::Status;
use kcp_formats::Patch;
use serde_json::{Value, json};

use crate::formats::{MERGE, writer};

const JSON: &str = "application/json-patch+json";
const STRATEGIC: &str = "application/strategic-merge-patch+json";

fn patched(live: &Value, media_type: &str, patch: Value) -> Result<Value, Box<Status>> {
    Patch::parse(media_type, patch.to_string().as_bytes(), false)?.apply(live.clone(), &writer("a"))
}

#[test]
fn a_strategic_patch_merges_only_the_lists_that_kubernetes_merges() {
    let named = |name: &str| json!([{"name": name}]);
    let account = json!({
        "apiVersion": "v1", "kind": "ServiceAccount",
        "secrets": named("a"), "imagePullSecrets": named("a"),
    });
    let patch = json!({"secrets": named("b"), "imagePullSecrets": named("b")});
    let account = patched(&account, STRATEGIC, patch).unwrap();
    assert_eq!(account["secrets"], json!([{"name": "a"}, {"name": "b"}]));
    assert_eq!(account["imagePullSecrets"], named("b"));

    let claims = |name| json!({"resources": {"claims": named(name)}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": claims("a")});
    assert_eq!(
        patched(&pod, STRATEGIC, json!({"spec": claims("b")})).unwrap()["spec"],
        claims("b")
    );
}

#[test]
fn a_json_patch_cannot_cost_much_more_than_its_size() {
    let live = json!({"a": {"text": "x".repeat(1000)}, "list": vec![0; 1_000_000]});
    let copies = (0..40).map(|n| json!({"op": "copy", "from": "/a", "path": format!("/a/{n}")}));
    assert_eq!(patched(&live, JSON, copies.collect()).unwrap_err().code, 413);
    let removals = vec![json!({"op": "remove", "path": "/list/0"}); 10_000];
    let refused = patched(&live, JSON, removals.into()).unwrap_err();
    assert!(refused.message.contains("replace the list whole"), "{}", refused.message);
}

#[test]
fn only_an_apply_can_be_forced() {
    assert_eq!(Patch::parse(MERGE, b"{}", true).unwrap_err().code, 422);
    assert_eq!(Patch::parse("application/json", b"{}", false).unwrap_err().code, 415);
}
