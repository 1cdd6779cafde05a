//! The workspace index.
#![cfg(feature = "index")]

mod model;
mod resources;
mod rules;

use kcp_core::change::Subscription;
use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::{HostPattern, Lookup, Resolution, Resolver, TargetPolicy};
use kcp_core::workspace::{LogicalCluster, Workspace};
use serde_json::{Value, from_value, json};

use crate::common::get;

const PODS: &str = "/api/v1/pods";

fn resolver<L: Lookup>(lookup: L) -> Resolver<L> {
    Resolver::new(lookup).with_policy(TargetPolicy::new().allow_proxy_to(HostPattern::any()))
}

fn resolve(lookup: impl Lookup, path: &str) -> Resolution {
    resolver(lookup).resolve(&path.parse().unwrap(), &get(PODS))
}

fn workspace(name: &str, mut object: Value) -> Workspace {
    object["metadata"] = json!({"name": name});
    from_value(object).unwrap()
}

fn kcp_annotated(shard: &str) -> LogicalCluster {
    from_value(
        json!({"metadata": {"name": "cluster", "annotations": {"core.kcp.io/shard": shard}}}),
    )
    .unwrap()
}

fn subscribe(index: &Index, path: &str) -> Subscription {
    let mut subscription = Subscription::new();
    Resolver::new(index).subscribe(&path.parse().unwrap(), &get(PODS), &mut subscription);
    subscription
}

fn synced() -> (IndexWriter, Index) {
    let mut writer = IndexWriter::new();
    writer.mark_all_synced();
    let index = writer.reader();
    (writer, index)
}
