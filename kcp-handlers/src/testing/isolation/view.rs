//! What a caller saw, without the values that may rightly differ between two runs.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::kind::STEM;
use super::pointer::below;
use super::wire::Answer;

/// These tell of the exchange, or are made from versions and times.
const FLEETING_HEADERS: [&str; 9] = [
    "audit-id",
    "connection",
    "content-length",
    "date",
    "etag",
    "last-modified",
    "set-cookie",
    "transfer-encoding",
    "x-request-id",
];

#[derive(Debug, PartialEq)]
pub(super) struct View {
    pub(super) value: Value,
    /// The listed objects that this run did not make. Page sizes and counts depend on them.
    strangers: BTreeSet<String>,
}

impl View {
    pub(super) fn of(answer: &Answer, body: Value) -> Self {
        Self { value: envelope(answer, body), strangers: BTreeSet::new() }
    }

    /// The pages of one list. The API promises no order, so the items are kept by name.
    pub(super) fn of_pages(pages: Vec<(Answer, Value)>) -> Self {
        let (mut items, mut strangers, mut shapes) = (Map::new(), BTreeSet::new(), Vec::new());
        for (answer, mut page) in pages {
            for field in ["items", "rows"] {
                let Some(listed) = page.get_mut(field) else { continue };
                let Value::Array(all) = listed.take() else { continue };
                *listed = all.len().into();
                for item in all {
                    let (key, is_ours) = identify(&item);
                    if is_ours {
                        file(&mut items, key, item);
                    } else {
                        strangers.insert(key);
                    }
                }
            }
            shapes.push(envelope(&answer, page));
        }
        for namesakes in items.values_mut().filter_map(Value::as_array_mut) {
            namesakes.sort_by_cached_key(Value::to_string);
        }
        let status = shapes.first().map(|first| first["status"].clone());
        let value = Value::from_iter([
            ("status", json!(status)),
            ("items", items.into()),
            ("pages", shapes.into()),
        ]);
        Self { value, strangers }
    }

    /// The events of one watch. Only those of one object have an order.
    pub(super) fn of_events(events: Vec<Value>, ending: &str) -> Self {
        let mut by_object = Map::new();
        for mut event in events {
            // Only a watch's first table has columns, and that one may be of a stranger.
            if let Some(table) = event.get_mut("object").and_then(Value::as_object_mut) {
                table.remove("columnDefinitions");
            }
            let object = &event["object"];
            let (key, is_ours) = identify(object.pointer("/rows/0").unwrap_or(object));
            match event["type"].as_str() {
                Some("BOOKMARK") => {}
                Some("ERROR") => file(&mut by_object, "errors".to_owned(), event),
                _ if is_ours => file(&mut by_object, key, event),
                _ => {}
            }
        }
        let value = Value::from_iter([
            ("status", 200.into()),
            ("events", by_object.into()),
            ("watch", json!(ending)),
        ]);
        Self { value, strangers: BTreeSet::new() }
    }

    /// Whether the two agree at `pointer`, whatever lies below it. `None` if they cannot be compared.
    pub(super) fn agrees(&self, other: &Self, pointer: &str) -> Option<bool> {
        let is_comparable = self.strangers == other.strangers || !pointer.starts_with("/pages");
        is_comparable.then(|| alike(self.value.pointer(pointer), other.value.pointer(pointer)))
    }

    /// The pointers at which the two disagree, the status first.
    pub(super) fn differences(&self, other: &Self) -> Vec<String> {
        let mut found = Vec::new();
        differ(String::new(), Some(&self.value), Some(&other.value), &mut found);
        found.retain(|pointer| self.agrees(other, pointer).is_some());
        found.sort_by_key(|pointer| pointer != "/status");
        found
    }
}

fn envelope(answer: &Answer, mut body: Value) -> Value {
    let mut headers = Map::new();
    for (name, value) in &answer.headers {
        if !FLEETING_HEADERS.contains(&name.as_str()) {
            file(&mut headers, name.to_string(), String::from_utf8_lossy(value.as_bytes()).into());
        }
    }
    mask(&mut body);
    Value::from_iter([
        ("status", answer.status.as_u16().into()),
        ("headers", headers.into()),
        ("body", body),
    ])
}

fn file(map: &mut Map<String, Value>, key: String, mut value: Value) {
    mask(&mut value);
    if let Value::Array(filed) = map.entry(key).or_insert(Value::Array(Vec::new())) {
        filed.push(value);
    }
}

/// The namespace and name of an object or of a table's row, and whether this run made it.
fn identify(item: &Value) -> (String, bool) {
    let metadata = item.get("metadata").unwrap_or_else(|| &item["object"]["metadata"]);
    let name = metadata["name"].as_str().or_else(|| item["cells"][0].as_str()).unwrap_or_default();
    let key =
        metadata["namespace"].as_str().map_or(name.to_owned(), |at| format!("{name} in {at}"));
    (key, name.starts_with(STEM))
}

/// Blanks versions, UIDs and times. Any other value that differs from run to run is found to, later.
fn mask(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let fleets =
                    matches!(key.as_str(), "resourceVersion" | "uid" | "continue" | "time")
                        || key.ends_with("Timestamp")
                        || key.ends_with("Time");
                match field {
                    Value::String(text) if fleets && !text.is_empty() => "*".clone_into(text),
                    Value::Array(cells) if key == "cells" => {
                        cells
                            .iter_mut()
                            .filter(|cell| is_age(cell))
                            .for_each(|cell| *cell = "*".into());
                    }
                    _ => mask(field),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(mask),
        _ => {}
    }
}

/// As `5s`, `2m3s` or a timestamp.
fn is_age(cell: &Value) -> bool {
    cell.as_str().is_some_and(|text| {
        text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(['s', 'm', 'h', 'd', 'Z'])
    })
}

fn alike(left: Option<&Value>, right: Option<&Value>) -> bool {
    match (left, right) {
        (Some(Value::Object(_)), Some(Value::Object(_)))
        | (Some(Value::Array(_)), Some(Value::Array(_))) => true,
        _ => left == right,
    }
}

fn differ(pointer: String, left: Option<&Value>, right: Option<&Value>, found: &mut Vec<String>) {
    match (left, right) {
        _ if left == right => {}
        (Some(Value::Object(left)), Some(Value::Object(right))) => {
            for key in BTreeSet::from_iter(left.keys().chain(right.keys())) {
                differ(below(&pointer, key), left.get(key), right.get(key), found);
            }
        }
        (Some(Value::Array(left)), Some(Value::Array(right))) => {
            for at in 0..left.len().max(right.len()) {
                differ(format!("{pointer}/{at}"), left.get(at), right.get(at), found);
            }
        }
        _ => found.push(pointer),
    }
}
