//! Names, requests, selectors, users and wire types.

mod api;
mod auth;
mod lifecycle;
mod names;
mod requests;
mod selectors;
mod wire;

use serde_json::Value;

/// The cases of a vector file, of which there must be some.
fn cases(file: &str) -> Vec<Value> {
    let cases: Vec<Value> = file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(cases.len() > 10);
    cases
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
