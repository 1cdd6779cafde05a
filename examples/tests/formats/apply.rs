//! Server-side apply.

use kcp_core::{Status, api::Extent, json::JsonBuf};
use kcp_formats::{Patch, Writer};
use serde_json::{Value, json};

use crate::formats::{APPLY, apply_patch, record_update, writer};

fn try_apply(live: &Value, config: &Value, by: Writer, force: bool) -> Result<Value, Box<Status>> {
    apply_patch(&Patch::parse(APPLY, config.to_string().as_bytes(), force)?, live, &by)
}

fn apply(live: &Value, config: &Value, manager: &str) -> Value {
    try_apply(live, config, writer(manager), false).unwrap()
}

fn update(old: &Value, patch: Value, by: Writer) -> Value {
    let mut new = old.clone();
    json_patch::merge(&mut new, &patch);
    record_update(Some(old), &mut new, &by);
    new
}

fn is_unchanged(old: &Value, new: &Value) -> bool {
    kcp_formats::is_unchanged(&JsonBuf::from(old), &JsonBuf::from(new))
}

fn object(api_version: &str, kind: &str, field: &str, value: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, field: value})
}

fn map(data: Value) -> Value {
    object("v1", "ConfigMap", "data", data)
}

fn pod(containers: Value) -> Value {
    object("v1", "Pod", "spec", json!({"containers": containers}))
}

fn managers(object: &Value) -> Vec<&str> {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.map(|entry| entry["manager"].as_str().unwrap()).collect()
}

#[test]
fn a_mount_that_its_manager_leaves_out_is_removed() {
    let workspace = |spec| object("tenancy.kcp.io/v1alpha1", "Workspace", "spec", spec);
    let mounted = workspace(json!({"type": {"name": "team"}, "mount": {"ref": {"name": "m"}}}));
    let mut live = apply(&Value::Null, &mounted, "ci");
    live["spec"]["cluster"] = "c1".into();
    let live = apply(&live, &workspace(json!({"type": {"name": "team"}})), "ci");
    assert_eq!(live["spec"], json!({"type": {"name": "team"}, "cluster": "c1"}));
}

#[test]
fn a_shared_field_stays_until_its_last_manager_leaves() {
    let live = apply(&Value::Null, &map(json!({"k": "v", "own": "1"})), "a");
    let live = apply(&live, &map(json!({"k": "v"})), "b");
    let live = apply(&live, &map(Value::Null), "a");
    assert_eq!(live["data"], json!({"k": "v"}));
    let live = apply(&live, &map(json!({})), "b");
    assert_eq!(live["data"], json!({}));
}

#[test]
fn the_name_outlives_the_last_label() {
    let mut labelled = map(json!({"k": "v"}));
    labelled["metadata"]["labels"] = json!({"a": "b"});
    let bare = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let live = apply(&apply(&Value::Null, &labelled, "a"), &bare, "a");
    assert_eq!(live["metadata"], json!({"name": "a"}));
}

#[test]
fn changing_anothers_field_is_a_conflict_unless_forced() {
    let live = apply(&Value::Null, &pod(json!([{"name": "web", "image": "1"}])), "a");
    let config = pod(json!([{"name": "web", "image": "2"}]));
    let refused = try_apply(&live, &config, writer("b"), false).unwrap_err();
    assert_eq!(refused.code, 409);
    assert_eq!(
        refused.message,
        r#"Apply failed with 1 conflict: conflict with "a": .spec.containers[name="web"].image"#
    );
    let live = try_apply(&live, &config, writer("b"), true).unwrap();
    assert_eq!(live["spec"], config["spec"]);
    let item = |entry: usize| {
        let fields = &live["metadata"]["managedFields"][entry]["fieldsV1"];
        fields["f:spec"]["f:containers"][r#"k:{"name":"web"}"#].clone()
    };
    assert_eq!(item(0), json!({".": {}, "f:name": {}}));
    assert_eq!(item(1), json!({".": {}, "f:name": {}, "f:image": {}}));
}

#[test]
fn a_scalar_in_place_of_anothers_map_is_a_conflict() {
    let widget = |spec| object("example.com/v1", "Widget", "spec", spec);
    let live = apply(&Value::Null, &widget(json!({"size": {"width": 1}})), "a");
    let refused = try_apply(&live, &widget(json!({"size": 3})), writer("b"), false).unwrap_err();
    assert!(refused.message.ends_with(".spec.size.width"), "{}", refused.message);
}

#[test]
fn an_update_takes_the_fields_that_it_changes() {
    let live = apply(&Value::Null, &map(json!({"k": "1", "l": "1"})), "a");
    let live = update(&live, json!({"data": {"k": "2"}}), writer("edit"));
    let refused = try_apply(&live, &map(json!({"k": "1"})), writer("a"), false).unwrap_err();
    assert!(refused.message.ends_with(r#"with "edit" using v1: .data.k"#), "{}", refused.message);
    assert_eq!(apply(&live, &map(Value::Null), "a")["data"], json!({"k": "2"}));
}

#[test]
fn an_object_without_managers_gets_them_at_its_first_apply() {
    let live = apply(&Value::Null, &map(json!({"k": "1"})), "a");
    let live = update(&live, json!({"metadata": {"managedFields": [{}]}}), writer("edit"));
    let live = update(&live, json!({"data": {"k": "2"}}), writer("edit"));
    assert!(managers(&live).is_empty());
    assert_eq!(managers(&apply(&live, &map(json!({"l": ""})), "a")), ["a", "before-first-apply"]);
}

#[test]
fn kubectl_takes_over_what_it_applied_on_the_clients_side() {
    const KEY: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let mut live = map(json!({"k": "1", "l": "1"}));
    live["metadata"]["annotations"] = json!({KEY: live.to_string()});
    record_update(None, &mut live, &writer("kubectl-client-side-apply"));
    let live = update(&live, json!({"data": {"l": "edited"}}), writer("edit"));
    let config = map(json!({"k": "2"}));
    assert!(try_apply(&live, &config, writer("other"), false).is_err());
    assert!(try_apply(&live, &map(json!({"l": "2"})), writer("kubectl"), false).is_err());
    let live = apply(&live, &config, "kubectl");
    assert_eq!(live["metadata"]["annotations"][KEY], format!("{config}\n"));
}

#[test]
fn the_same_apply_later_changes_nothing() {
    let secret = object("v1", "Secret", "stringData", json!({"k": "v"}));
    let store = |mut object: Value| {
        object.as_object_mut().unwrap().remove("stringData");
        object
    };
    let live = store(apply(&Value::Null, &secret, "a"));
    let later = Writer { time: "2031-01-01T00:00:00Z", ..writer("a") };
    assert!(is_unchanged(&live, &store(try_apply(&live, &secret, later, false).unwrap())));
    let other = object("v1", "Secret", "stringData", json!({"l": "v"}));
    assert!(!is_unchanged(&live, &store(apply(&live, &other, "b"))));

    let live = apply(&Value::Null, &map(json!({"k": "v"})), "a");
    assert_eq!(try_apply(&live, &map(json!({"k": "v"})), later, false).unwrap(), live);
    assert_eq!(update(&live, json!({}), later), live);
}

#[test]
fn the_oldest_updaters_are_folded_into_one() {
    let mut live = apply(&Value::Null, &map(json!({"k": "v"})), "a");
    for n in 10..30 {
        let (name, time) = (format!("m{n}"), format!("2030-01-01T00:00:{n}Z"));
        live = update(&live, json!({"data": {&name: ""}}), Writer { time: &time, ..writer(&name) });
    }
    assert_eq!(managers(&live)[..3], ["a", "ancient-changes", "m21"]);
    assert_eq!(managers(&live).len(), 11);
    let folded = &live["metadata"]["managedFields"][1]["fieldsV1"]["f:data"];
    assert_eq!(folded.as_object().unwrap().len(), 11);
}

#[test]
fn a_configuration_that_cannot_be_merged_is_refused() {
    let mut managed = map(json!({}));
    managed["metadata"]["managedFields"] = json!([]);
    for (config, words) in [
        (pod(json!([{"name": "a"}, {"name": "a"}])), r#"[name="a"] twice"#),
        (pod(json!([{"image": "a"}])), "lacks its name"),
        (managed, "managedFields"),
    ] {
        let refused = try_apply(&Value::Null, &config, writer("a"), false).unwrap_err();
        assert!(refused.code == 400 && refused.message.contains(words), "{refused:?}");
    }
}

#[test]
fn an_answer_does_not_grow_with_its_conflicts() {
    let containers = |image: &str| {
        pod((0..20_000).map(|n| json!({"name": n.to_string(), "image": image})).collect())
    };
    let live = apply(&Value::Null, &containers("1"), "a");
    let refused = try_apply(&live, &containers("2"), writer("b"), false).unwrap_err();
    assert!(refused.message.starts_with("Apply failed with 20000 conflicts"));
    assert!(serde_json::to_vec(&refused).unwrap().len() < 20_000);
}

#[test]
fn the_deepest_object_can_be_written_back_with_its_managers() {
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({"a": inner}));
    let widget = |levels| object("example.com/v1", "Widget", "spec", nested(levels));
    let check = |object: Value| Extent::of_object(&JsonBuf::from(object)).check();
    check(apply(&Value::Null, &widget(99), "a")).unwrap();
    assert_eq!(check(widget(100)).unwrap_err().code, 400);
}

#[test]
fn a_manager_is_named_by_the_query_or_the_program() {
    assert_eq!(kcp_formats::manager_name(Some("ci"), "helm/4.2").unwrap(), "ci");
    assert_eq!(kcp_formats::manager_name(Some(""), "helm/4.2 (linux)").unwrap(), "helm");
    assert_eq!(kcp_formats::manager_name(None, "").unwrap(), "unknown");
    assert_eq!(kcp_formats::manager_name(None, &"é".repeat(100)).unwrap().len(), 128);
    assert_eq!(kcp_formats::manager_name(Some("a\nb"), "").unwrap_err().code, 422);
}
