use std::time::{Duration, SystemTime};

use kcp_core::{ClusterName, ObjectMeta};
use kcp_van::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub const ROOT: ClusterName = ClusterName::root();

pub fn at(second: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(second)
}

/// Metadata in the namespace `shop`.
pub fn meta(name: &str) -> ObjectMeta {
    ObjectMeta::namespaced("shop", name)
}

pub fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": "shop", "name": name});
    json!({"apiVersion": "skupper.io/v2alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

pub fn read<T: DeserializeOwned>(kind: &str, name: &str, spec: Value) -> T {
    serde_json::from_value(manifest(kind, name, spec)).unwrap()
}

pub fn with_status<T: Serialize + DeserializeOwned>(object: T, status: Value) -> T {
    let mut json = json!(object);
    json["status"] = status;
    serde_json::from_value(json).unwrap()
}

pub fn van(name: &str) -> VanSpec {
    VanSpec::new(name.parse().unwrap())
}

pub fn listener(name: &str) -> Endpoint {
    Endpoint::listener(meta(name), name)
}

pub fn strategy(name: &str, keys: Value) -> Value {
    json!({"strategy": {name: {"routingKeys": keys}}})
}

pub fn multi_key(name: &str, keys: Value) -> Endpoint {
    read("MultiKeyListener", "db", strategy(name, keys))
}

pub fn site(name: &str, created: Option<u64>) -> Object {
    let mut site = Site::new(meta(name));
    site.metadata_mut().creation_timestamp = created.map(|second| at(second).into());
    site.into()
}

pub fn attach(name: &str, site: &str) -> Object {
    NetworkAttach::new(ObjectMeta::named(name), "infra", site).into()
}

pub fn shared_site(name: &str) -> Object {
    MultiTenantSite::new(ObjectMeta::namespaced("infra", name)).into()
}

/// A default NetworkAttach that leads to `infra/edge`.
pub fn network() -> [Object; 2] {
    [attach("default", "edge"), shared_site("edge")]
}

pub fn topology<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Topology {
    let mut topology = Topology::new();
    objects.into_iter().for_each(|object| topology.insert(&ROOT, object));
    topology
}

/// The [`network`], and the Site `west`.
pub fn site_and_network() -> Topology {
    topology(network().iter().chain([&site("west", None)]))
}

/// `site NAME`, `van NAME ATTACH SITE`, or the error's reason.
pub fn summary(outcome: &Outcome) -> String {
    match outcome.as_ref().map(Binding::target) {
        Ok(Target::Site(name)) => format!("site {name}"),
        Ok(Target::Van(to)) => {
            format!("van {} {} {}", to.van(), to.network_attach(), to.multi_tenant_site())
        }
        Ok(other) => panic!("{other:?}"),
        Err(error) => error.reason().to_string(),
    }
}

pub fn result(topology: &Topology, endpoint: &Endpoint) -> String {
    summary(topology.select(&ROOT, endpoint).outcome())
}
