//! JSON patches and strategic merge patches.

use kcp_core::{Status, testing::Runner};
use kcp_formats::Patch;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::{JSON_PATCH, MERGE, STRATEGIC};
use crate::formats::{apply_patch, writer};

fn patched(live: &Value, media_type: &str, patch: Value) -> Result<Value, Box<Status>> {
    apply_patch(&Patch::parse(media_type, patch.to_string().as_bytes(), false)?, live, &writer("a"))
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
    assert_eq!(patched(&live, JSON_PATCH, copies.collect()).unwrap_err().code, 413);
    let removals = vec![json!({"op": "remove", "path": "/list/0"}); 10_000];
    let refused = patched(&live, JSON_PATCH, removals.into()).unwrap_err();
    assert!(refused.message.contains("replace the list whole"), "{}", refused.message);
}

#[test]
fn only_an_apply_can_be_forced() {
    assert_eq!(Patch::parse(MERGE, b"{}", true).unwrap_err().code, 422);
    assert_eq!(Patch::parse("application/json", b"{}", false).unwrap_err().code, 415);
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from)];
    scalar.prop_recursive(3, 16, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("a|b|0|~|/|", inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn json_and_merge_patches_do_what_the_json_patch_crate_does() {
    const POINTER: &str = "(/[ab0]){0,2}(/(a|b|0|1|01|-|~0|~1|~2|))?";
    let operation = ("add|add|remove|replace|move|copy|test", POINTER, POINTER, value());
    let input = (value(), value(), prop::collection::vec(operation, 1..40));
    for (live, merge, operations) in Runner::new().generate(input) {
        let mut expected = live.clone();
        json_patch::merge(&mut expected, &merge);
        assert_eq!(patched(&live, MERGE, merge).unwrap(), expected);

        // Each is tried after all of those that were valid, so that they build on each other.
        let mut valid = Vec::new();
        for (op, path, from, value) in operations {
            valid.push(json!({"op": op, "path": path, "from": from, "value": value}));
            let mut expected = live.clone();
            let theirs = serde_json::from_value::<json_patch::Patch>(json!(valid)).ok();
            let theirs = theirs.and_then(|patch| json_patch::patch(&mut expected, &patch).ok());
            assert_eq!(
                patched(&live, JSON_PATCH, json!(valid)).ok(),
                theirs.map(|()| expected),
                "{valid:?}"
            );
            if theirs.is_none() {
                valid.pop();
            }
        }
    }
}

#[test]
fn an_applied_body_is_one_object_and_nothing_more() {
    let one = r#"{"apiVersion": "v1", "kind": "ConfigMap"}"#;
    let code = |rest: &str| {
        let parsed = Patch::parse(super::APPLY, format!("{one} {rest}").as_bytes(), false);
        parsed.map_or_else(|status| status.code, |_| 200)
    };
    assert_eq!(
        ["{} null", one, &format!("{{}} {one}"), "null more"].map(code),
        [200, 400, 400, 400]
    );
}
