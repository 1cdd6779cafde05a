//! Packed JSON, against serde_json's tree.

use kcp_core::json::{Json, JsonBuf, Outline, Outlined, Reader};
use kcp_core::testing::Runner;
use kcp_core::workspace::{Shard, Workspace};
use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

fn key() -> impl Strategy<Value = String> {
    prop_oneof![4 => "[abc]", 1 => "\\PC{0,3}", 1 => Just("k".repeat(64))]
}

/// With lengths on both sides of those at which a head grows.
fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        ".{0,4}".prop_map(Value::from),
        prop_oneof![50..70_usize, 4080..4100_usize].prop_map(|length| "x".repeat(length).into()),
    ];
    scalar.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((key(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

/// Its text with each map's keys backwards, and each twice.
fn untidy(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(untidy)).join(", ")),
        Value::Object(fields) => {
            let lost = fields.keys().map(|key| format!("{}: [0]", json!(key)));
            let kept =
                fields.iter().rev().map(|(key, it)| format!("{}: {}", json!(key), untidy(it)));
            format!("{{{}}}", Vec::from_iter(lost.chain(kept)).join(",\n"))
        }
        scalar => scalar.to_string(),
    }
}

fn set(object: &mut Value, path: &[&str], value: &Value) {
    match path {
        [] => *object = value.clone(),
        [key] if value.is_null() => drop(object.as_object_mut().and_then(|it| it.remove(*key))),
        [key, ..] if value.is_null() && object.get(key).is_none() => {}
        [key, rest @ ..] => {
            if !object.is_object() {
                *object = json!({});
            }
            set(&mut object[key], rest, value);
        }
    }
}

#[test]
fn a_value_reads_and_writes_as_the_tree_does_however_it_was_spelt() {
    for tree in Runner::new().generate(value()) {
        let packed = JsonBuf::parse(untidy(&tree).as_bytes()).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&packed.to_vec()).unwrap(), tree);
        assert_eq!((&packed.to_value(), &Value::deserialize(&*packed).unwrap()), (&tree, &tree));
        assert_eq!(packed, JsonBuf::from(&tree));
        assert_eq!(packed["a"][1]["b"].to_value(), tree["a"][1]["b"]);
        assert_eq!((packed.as_i64(), packed.as_f64()), (tree.as_i64(), tree.as_f64()));
    }
}

#[test]
fn a_field_is_set_and_removed_as_in_the_tree() {
    let edits = prop::collection::vec((prop::collection::vec(key(), 0..4), value()), 1..6);
    for (mut tree, edits) in Runner::new().generate((value(), edits)) {
        let mut packed = JsonBuf::from(&tree);
        for (path, value) in &edits {
            let path = Vec::from_iter(path.iter().map(String::as_str));
            set(&mut tree, &path, value);
            packed.set(&path, value);
            assert_eq!(packed, JsonBuf::parse(tree.to_string().as_bytes()).unwrap(), "{path:?}");
        }
    }
}

#[test]
fn no_depth_is_an_error_below_a_limit_or_outside_an_outline() {
    let deep = format!(r#"{{"a":{}{},"b":1}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let read = |reader: Reader<'_>| reader.parse(deep.as_bytes()).ok().map(|it| it.to_value());
    assert_eq!(read(Reader::new().max_depth(1)), Some(json!({"a": [null], "b": 1})));
    assert_eq!(read(Reader::new().only(&Outline::of("b"))), Some(json!({"b": 1})));
    assert_eq!(read(Reader::new()), None);
}

#[test]
fn a_fraction_keeps_its_last_digit() {
    for text in ["-9.223372036868548e+20", "-9.223372036868549e+20", "2.2250738585072014e-308"] {
        assert_eq!(JsonBuf::parse(text.as_bytes()).unwrap().as_f64(), text.parse().ok());
    }
}

#[test]
fn every_key_is_only_a_key() {
    for key in ["$serde_json::private::RawValue", "$serde_json::private::Number"] {
        let packed = JsonBuf::parse(format!(r#"{{"{key}":"1"}}"#).as_bytes()).unwrap();
        assert_eq!(packed.to_value()[key], "1");
    }
}

#[test]
fn a_duplicate_key_is_refused_on_request() {
    let error = Reader::new().unique_keys().parse(br#"[{"a":1,"b":1,"a":2}]"#).unwrap_err();
    assert!(error.to_string().starts_with(r#"duplicate key "a""#), "{error}");
}

#[test]
fn only_null_and_what_is_empty_are_blank() {
    let all = JsonBuf::from(json!([null, "", [], {}, false, true, 0, " ", [null], {"": null}]));
    assert_eq!(
        Vec::from_iter(all.items().map(Json::is_blank)),
        [[true; 4].as_slice(), &[false; 6]].concat()
    );
}

#[test]
fn an_outline_has_every_field_that_its_type_names() {
    let metadata = json!({
        "name": "w", "namespace": "n", "uid": "u", "resourceVersion": "1", "generation": 2,
        "creationTimestamp": "2030-01-01T00:00:00Z", "deletionTimestamp": "2030-01-02T00:00:00Z",
        "labels": {"a": "b"}, "annotations": {"c.d/e": "f"},
    });
    let workspace = json!({
        "apiVersion": "tenancy.kcp.dev/v1beta1", "kind": "Other", "metadata": metadata,
        "spec": {"cluster": "c", "URL": "https://t.test", "caBundle": "QUJD", "mount": {
            "type": "Redirect", "resources": [{"group": "g", "version": "v", "resource": "r"}],
            "ref": {"apiVersion": "a", "kind": "k", "name": "n", "namespace": "s", "path": "p", "cluster": "c"},
        }},
        "status": {"phase": "Ready", "conditions": [{
            "type": "T", "status": "False", "reason": "R", "message": "m", "severity": "Error",
            "lastTransitionTime": "2030-01-01T00:00:00Z", "observedGeneration": 1,
        }]},
    });
    let shard =
        json!({"apiVersion": "a", "kind": "k", "metadata": metadata, "spec": {"baseURL": "u"}});
    assert_eq!(
        json!(Workspace::parse_outline(workspace.to_string().as_bytes()).unwrap()),
        workspace
    );
    assert_eq!(json!(Shard::read_outline(&JsonBuf::from(&shard)).unwrap()), shard);
}

#[test]
fn tiny_maps_take_about_their_text() {
    let maps = vec![json!({"a": 1}); 20_000];
    let mount = json!({"maps": maps, "ref": {"cluster": maps, "path": {"maps": maps}}});
    let status = json!({"conditions": [{"type": "T", "severity": maps}]});
    let text =
        json!({"metadata": {"managedFields": maps}, "spec": {"mount": mount}, "status": status})
            .to_string();
    let peak = allocation_counter::measure(|| {
        let packed = JsonBuf::parse(text.as_bytes()).unwrap();
        assert!(Workspace::read_outline(&packed).unwrap().spec.mount.is_some());
    });
    assert!(peak.bytes_max < 4 * text.len() as u64, "{} for {}", peak.bytes_max, text.len());
}

#[test]
fn a_rule_of_tiny_words_takes_about_their_text() {
    let rule = json!({"verbs": vec!["a"; 50_000], "resources": ["", "é\0", "x".repeat(64)]});
    let (text, mut read) = (rule.to_string(), None);
    let peak = allocation_counter::measure(|| {
        read = serde_json::from_str::<kcp_core::rbac::PolicyRule>(&text).ok();
    });
    assert_eq!(json!(read), rule);
    assert!(peak.bytes_max < 4 * text.len() as u64, "{} for {}", peak.bytes_max, text.len());
}
