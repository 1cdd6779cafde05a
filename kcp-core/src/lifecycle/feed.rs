//! Keeps the index in step with a store.

use super::Lifecycle;
use crate::discovery::ApiResource;
use crate::index::{IndexWriter, Indexed};
use crate::json::Outlined;
use crate::workspace::{LogicalCluster, Shard, Workspace};
use crate::{ObjectKey, ObjectMeta, WatchEvent};

impl Lifecycle {
    /// Tells the index of an object that is stored as `json`, or that was removed. Call it for every
    /// committed change, in order, and at the start for every object. It ignores the resources that
    /// the index does not hold. An [unreadable](Workspace::unreadable) Workspace is unavailable, and
    /// any other unreadable object counts as removed.
    pub fn feed(
        &self,
        index: &mut IndexWriter,
        resource: &ApiResource,
        key: &ObjectKey,
        json: Option<&[u8]>,
    ) {
        if *resource == self.workspaces {
            let workspace = json.map(|json| Workspace::parse_or_unavailable(key.name(), json));
            apply(index, key, workspace, || Workspace::new(key.name()));
        } else if *resource == self.logical_clusters {
            let metadata = ObjectMeta::named(key.name());
            apply(index, key, read(json), || LogicalCluster {
                metadata,
                ..LogicalCluster::local()
            });
        } else if (resource.group(), resource.plural()) == (self.logical_clusters.group(), "shards")
        {
            apply(index, key, read(json), || Shard::new(key.name(), ""));
        }
    }
}

fn read<T: Outlined>(json: Option<&[u8]>) -> Option<T> {
    T::parse_outline(json?).ok()
}

fn apply<T: Indexed>(
    index: &mut IndexWriter,
    key: &ObjectKey,
    object: Option<T>,
    gone: impl FnOnce() -> T,
) {
    let cluster = key.cluster().clone();
    index.apply(match object {
        Some(object) => WatchEvent::Apply(cluster, object),
        None => WatchEvent::Delete(cluster, gone()),
    });
}
