//! Tables, from the objects in this folder: offline, through `explain`, and against kube-apiserver.

mod cells;
mod damage;
mod explain;
mod layer;
mod oracle;
mod pods;

use kcp_formats::manifest;
use serde_json::Value;

use crate::common::text;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tables");

fn read(name: &str) -> Vec<Value> {
    let objects = manifest::read(&[format!("{FOLDER}/{name}")]).unwrap();
    objects.into_iter().map(manifest::Object::into_value).collect()
}

/// The CRD, and objects of its kind.
fn widgets() -> (Value, Vec<Value>) {
    let mut objects = read("widgets.yaml");
    (objects.remove(0), objects)
}

/// Each built-in kind with its `apiVersion` and resource, and the columns that kube-apiserver gives.
fn built_in_kinds() -> impl Iterator<Item = (String, Value)> {
    let lines = include_str!("../../../kcp-handlers/tests/vectors/table_columns.jsonl").lines();
    lines.map(|line| {
        let kind: Value = serde_json::from_str(line).unwrap();
        let api_version = format!("{}/{}", text(&kind["group"]), text(&kind["version"]));
        (api_version.trim_start_matches('/').to_owned(), kind)
    })
}
