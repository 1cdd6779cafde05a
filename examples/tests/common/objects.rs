//! Paths and objects that many tests name.

use serde_json::{Value, json};

pub const MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub const ALL_MAPS: &str = "/api/v1/configmaps";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
pub const WORKSPACES: &str = "/apis/tenancy.kcp.io/v1alpha1/workspaces";
pub const SITES: &str = "/apis/skupper.io/v2alpha1/namespaces/default/sites";

pub const MERGE: &str = "application/merge-patch+json";
pub const STRATEGIC: &str = "application/strategic-merge-patch+json";
pub const JSON_PATCH: &str = "application/json-patch+json";

pub fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

pub fn with_spec(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name}, "spec": spec})
}

/// With its type, as a file or kubectl needs it.
pub fn workspace(name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name});
    json!({"apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "metadata": metadata, "spec": spec})
}

pub fn list(items: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

pub fn deployment(name: &str, containers: Value) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    with_spec(name, json!({"selector": {"matchLabels": labels}, "template": template}))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

pub fn cluster(object: &Value) -> &str {
    text(&object["metadata"]["annotations"]["kcp.io/cluster"])
}
