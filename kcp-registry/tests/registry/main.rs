//! The registry through its public API.
#![cfg(test)]

mod access;
mod admission;
mod catalog;
mod endpoints;
mod mounts;
mod profiles;
#[cfg(feature = "proptest")]
mod properties;
mod replication;
mod validation;
mod wire;

use std::time::{Duration, SystemTime};

use kcp_core::workspace::{Mount, MountRef, Workspace};
use kcp_core::{ClusterName, WatchEvent, auth::User};
use kcp_registry::{Catalog, Cluster};

const GLOBAL: &str = "kube-multicluster-public";

fn root() -> ClusterName {
    ClusterName::root()
}

fn other() -> ClusterName {
    "other".parse().unwrap()
}

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn alice() -> User {
    User::new("alice").with_groups([User::AUTHENTICATED])
}

fn read<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// A catalog of Clusters in `root`.
fn catalog_of(clusters: impl IntoIterator<Item = Cluster>) -> Catalog {
    let mut catalog = Catalog::new();
    for cluster in clusters {
        catalog.apply(WatchEvent::Apply(root(), cluster));
    }
    catalog
}

fn cluster_ref(namespace: Option<&str>, name: &str) -> MountRef {
    MountRef::new(Cluster::API_VERSION, Cluster::KIND, namespace, name)
}

fn mounting(reference: MountRef) -> Workspace {
    let mut workspace = Workspace::new("mounted");
    workspace.spec.mount.insert(Mount::default()).reference = Some(reference);
    workspace
}

/// A Cluster with every field that the API has.
fn full_cluster() -> serde_json::Value {
    serde_json::json!({
        "apiVersion": "clusterregistry.k8s.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"namespace": "a", "name": "prod", "labels": {"env": "prod"}},
        "spec": {
            "kubernetesApiEndpoints": {
                "serverEndpoints": [
                    {"clientCIDR": "10.0.0.0/8", "serverAddress": "10.0.0.1:6443"},
                    {"clientCIDR": "0.0.0.0/0", "serverAddress": "prod.example"},
                ],
                "caBundle": "Y2E=",
            },
            "authInfo": {
                "user": {"kind": "ConfigMap", "namespace": "a", "name": "login"},
                "controller": {"kind": "Secret", "namespace": "a", "name": "token"},
            },
        },
        "status": {"conditions": [{
            "type": "OK",
            "status": "True",
            "reason": "Reachable",
            "message": "it answers",
            "lastHeartbeatTime": "2026-01-02T00:00:00Z",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]},
    })
}
