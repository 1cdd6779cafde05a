//! What the tests of the registry on servers share.

use kcp_formats::manifest;
use serde_json::{Value, json};

pub const GLOBAL: &str = "kube-multicluster-public";
pub const API: &str = "/apis/clusterregistry.k8s.io/v1alpha1";

/// The README's two manifests, a Cluster `prod` and a Workspace that mounts it, aimed at a server.
pub fn manual_manifests(address: &str, ca_bundle: &str) -> [Value; 2] {
    let page = include_str!("../../../README.md");
    let yaml = page.split("```yaml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let objects = manifest::parse("README.md", yaml.as_bytes()).unwrap();
    let objects: Vec<_> = objects.into_iter().map(manifest::Object::into_value).collect();
    let [mut cluster, workspace] = objects.try_into().unwrap();
    let endpoints = &mut cluster["spec"]["kubernetesApiEndpoints"];
    endpoints["serverEndpoints"][0]["serverAddress"] = json!(address);
    endpoints["caBundle"] = json!(ca_bundle);
    [cluster, workspace]
}

/// A merge patch of a Cluster's status.
pub fn health(status: &str) -> Value {
    json!({"status": {"conditions": [{"type": "OK", "status": status, "message": "probed"}]}})
}
