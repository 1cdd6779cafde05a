//! The workspace tree in a set of manifests.

use std::collections::HashMap;
use std::time::SystemTime;

use kcp_core::index::IndexWriter;
use kcp_core::json::Outlined;
use kcp_core::resolve::TargetUrl;
use kcp_core::workspace::{
    LogicalCluster, MountKind, MountObject, MountTracker, Phase, Shard, TenancyApi, Workspace,
};
use kcp_core::{ClusterName, ObjectMeta, Quoted, WatchEvent::Apply, check_dns_label};
use kcp_registry::{Cluster, GlobalNamespace};

use crate::terminal;
use kcp_formats::manifest::{ManifestError, Object};

const KINDS: [&str; 3] = ["Shard", "LogicalCluster", "Workspace"];
const CORE_GROUP: &str = "core.kcp.io";

/// The kind of the registry's Clusters.
fn registry_kind() -> MountKind {
    MountKind::new(Cluster::API_VERSION, Cluster::KIND)
}

/// A tracker that looks for a registry Cluster in the global namespace too.
pub fn mount_tracker() -> MountTracker {
    MountTracker::new()
        .with_fallback_namespace(registry_kind(), GlobalNamespace::default().as_str())
}

/// The target of an object that a `spec.mount.ref` may name. No more of it is read than routing
/// needs, so that its shape costs no memory.
pub fn mount_object(kind: &MountKind, json: &[u8]) -> MountObject {
    if *kind != registry_kind() {
        return MountObject::parse(json);
    }
    match Cluster::parse_outline(json) {
        Ok(cluster) => cluster.mount_object(None),
        Err(why) => {
            MountObject::not_ready(format!("it is malformed: {}", Quoted(&why.to_string())))
        }
    }
}

/// Applies the Shards and LogicalClusters to `index`, and gives the Workspaces with their parents.
/// One whose mount's object is among the manifests has that object's status.
///
/// Of two objects with one name the later counts, as if they were applied in turn.
pub fn load(
    objects: &[Object],
    index: &mut IndexWriter,
) -> Result<Vec<(ClusterName, Workspace)>, ManifestError> {
    let (mut workspaces, mut tracker) = (Vec::new(), mount_tracker());
    for object in objects {
        if object.is(CORE_GROUP, "Shard") {
            let shard: Shard = object.parse_named()?;
            // The index would drop it, and its clusters would be unknown with no word of why.
            let url = shard.spec.base_url.parse::<TargetUrl>();
            url.map_err(|error| object.error("spec.baseURL", error))?;
            index.apply(Apply(ClusterName::root(), shard));
        } else if object.is(CORE_GROUP, "LogicalCluster") {
            let cluster: LogicalCluster = object.parse_named()?;
            if cluster.metadata.name != LogicalCluster::local().metadata.name {
                let cause =
                    "must be \"cluster\"; the kcp.io/cluster annotation holds its real name";
                return Err(object.error("metadata.name", cause));
            }
            index.apply(Apply(object.cluster()?, cluster));
        } else if object.is(TenancyApi::KCP_IO.group(), "Workspace") {
            let (parent, workspace) = (object.cluster()?, workspace(object)?);
            tracker.apply_workspace(Apply(parent.clone(), &workspace));
            workspaces.push((parent, workspace));
        } else if object.is(Cluster::GROUP, Cluster::KIND) {
            let cluster: Cluster = object.parse_named()?;
            let metadata = ObjectMeta::namespaced(cluster.namespace(), cluster.name());
            let event = Apply(object.cluster()?, (metadata, cluster.mount_object(None)));
            tracker.apply_object(&registry_kind(), event);
        } else if object.group().contains(".kcp.") && KINDS.contains(&object.kind()) {
            terminal::warn(format_args!("{object}: skipped: {} is not read", object.api_version()));
        }
    }
    apply_mounted(objects, &mut tracker)?;
    for (parent, workspace) in &mut workspaces {
        if let Some(object) = workspace.mount_ref().and_then(|to| tracker.find(parent, to)) {
            workspace.propagate_mount(Some(object), SystemTime::now());
        }
    }
    Ok(workspaces)
}

fn workspace(object: &Object) -> Result<Workspace, ManifestError> {
    let workspace: Workspace = object.parse_named()?;
    check_dns_label(object.name()).map_err(|error| object.error("metadata.name", error))?;
    if let Some(phase @ Phase::Other { .. }) = &workspace.status.phase {
        let phase = Quoted(phase.as_str());
        terminal::warn(object.error("status.phase", format_args!("{phase} is taken as Ready")));
    }
    Ok(workspace)
}

/// Only the kinds that are mounted are read, so the faults of others do not count. A server would
/// serve each object in every version of its group.
fn apply_mounted(objects: &[Object], tracker: &mut MountTracker) -> Result<(), ManifestError> {
    let kinds = Vec::from_iter(tracker.kinds().filter(|&kind| *kind != registry_kind()).cloned());
    let mut versions = HashMap::<_, Vec<_>>::new();
    for kind in &kinds {
        let group = kind.api_version().split_once('/').map_or("", |(group, _)| group);
        versions.entry((group, kind.kind())).or_default().push(kind);
    }
    for object in objects {
        for kind in versions.get(&(object.group(), object.kind())).into_iter().flatten() {
            // Whether the kind has namespaces is not known, so none is `default`.
            let namespace = object.namespace().unwrap_or("default");
            let metadata = ObjectMeta::namespaced(namespace, object.name());
            let mounted = MountObject::from_json(object.json());
            tracker.apply_object(kind, Apply(object.cluster()?, (metadata, mounted)));
        }
    }
    Ok(())
}
