//! A missing or mistyped field never panics.

use std::time::{Duration, UNIX_EPOCH};

use kcp_handlers::table::{IncludeObject, TableOptions, TableProvider};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::tables::{built_in_kinds, pods, read, text, widgets};

/// `None` removes the field.
fn replacements() -> Vec<Option<Value>> {
    let values = json!([
        null, true, 0, -1, i64::MAX, i64::MIN, u64::MAX, 1e308, "", "é/", "Resource",
        "0001-01-01T00:00:00Z", "9999-12-30T00:00:00Z", "-009999-01-03T00:00:00Z",
        [], [null, 1, "x", [], {}], {}, {"type": [], "name": {}},
    ]);
    values.as_array().unwrap().iter().cloned().map(Some).chain([None]).collect()
}

/// The JSON pointer of everything inside `value`.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, v)| (at.to_string(), v)).collect()
        }
        Value::Object(fields) => {
            fields.iter().map(|(key, v)| (key.replace('/', "~1"), v)).collect()
        }
        _ => Vec::new(),
    };
    let below = |(key, child): (String, &Value)| {
        pointers(child).into_iter().chain([String::new()]).map(move |rest| format!("/{key}{rest}"))
    };
    children.into_iter().flat_map(below).collect()
}

fn damage(object: &mut Value, pointer: &str, replacement: Option<Value>) {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match (replacement, object.pointer_mut(parent).unwrap()) {
        (None, Value::Object(fields)) => drop(fields.remove(&key.replace("~1", "/"))),
        (replacement, _) => *object.pointer_mut(pointer).unwrap() = replacement.unwrap_or_default(),
    }
}

/// Whole objects of every kind, including those that a server cannot be given.
fn samples() -> Vec<Value> {
    let conditions =
        json!([{"type": "Healthy", "status": "True"}, {"type": "Available", "reason": "r"}]);
    let body = json!({
        "conditions": conditions,
        "spec": {"service": {"name": "s"}, "type": {"name": "t"}, "URL": "u"},
        "status": {"conditions": conditions, "phase": "Ready"},
    });
    let kinds = built_in_kinds().map(|(api_version, kind)| (api_version, kind["kind"].clone()));
    let stubs = kinds.chain([("tenancy.kcp.io/v1alpha1".into(), "Workspace".into())]).map(
        |(version, kind)| {
            let mut stub = body.clone();
            (stub["apiVersion"], stub["kind"]) = (version.into(), kind);
            stub
        },
    );
    let mut all = [read("objects"), widgets().1, pods::generate(10), stubs.collect()].concat();
    for object in &mut all {
        object["metadata"]["creationTimestamp"] = "2025-01-01T00:00:00Z".into();
    }
    all
}

#[test]
fn a_missing_or_mistyped_field_still_gives_a_whole_row() {
    let provider = TableProvider::new().with_crd(&widgets().0).unwrap();
    let (samples, replacements) = (samples(), replacements());
    let config = ProptestConfig {
        cases: 6000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |(sample: Index, wounds in vec(any::<(Index, Index)>(), 1..6), now: u32)| {
        let mut object = sample.get(&samples).clone();
        let printer = provider.printer(text(&object["apiVersion"]), text(&object["kind"]));
        for (place, replacement) in wounds {
            let pointers = pointers(&object);
            if !pointers.is_empty() {
                damage(&mut object, place.get::<String>(&pointers), replacement.get(&replacements).clone());
            }
        }
        let options = TableOptions::new(UNIX_EPOCH + Duration::from_secs(now.into()))
            .with_include_object(IncludeObject::Object)
            .with_cluster_column(true);
        // Two items, so that a kind whose rows are sorted compares them.
        let table = printer.convert(&json!({"items": [object, object]}), options).unwrap();
        prop_assert_eq!(table.rows.len(), 2);
        for row in table.rows {
            prop_assert_eq!(row.cells.len(), printer.columns().len() + 1);
            prop_assert!(row.cells.iter().all(|cell| !cell.is_array() && !cell.is_object()));
        }
    });
}
