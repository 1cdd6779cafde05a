use std::time::{Duration, SystemTime};

use kcp_core::{ClusterName, RequestInfo, WorkspacePath};
use serde_json::Value;

pub fn name(text: &str) -> ClusterName {
    text.parse().unwrap()
}

pub fn path(text: &str) -> WorkspacePath {
    text.parse().unwrap()
}

pub fn get(uri: &str) -> RequestInfo {
    RequestInfo::parse(&http::Method::GET, uri).unwrap()
}

pub fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

/// The cases of a vector file, of which there must be some.
pub fn cases(file: &str) -> Vec<Value> {
    let cases: Vec<Value> = file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(cases.len() > 10);
    cases
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
