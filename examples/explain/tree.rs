//! The workspace tree that `explain route` reads from manifests.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::TargetUrl;
use kcp_core::workspace::{
    LogicalCluster, MountObject, MountRef, Phase, Shard, TenancyApi, Workspace,
};
use kcp_core::{ClusterName, Quoted, WatchEvent, WorkspacePath};
use kcp_examples::manifest::{ManifestError, Object};
use kcp_examples::terminal;
use kcp_registry::{Catalog, Cluster};

const KINDS: [&str; 3] = ["Shard", "LogicalCluster", "Workspace"];
const CORE_GROUP: &str = "core.kcp.io";

/// Of two objects with one name the later counts, as if they were applied in turn.
pub fn index(objects: Vec<Object>) -> Result<Index, ManifestError> {
    let mut writer = IndexWriter::new();
    let mut catalog = Catalog::new();
    let (mut workspaces, mut others) = (Vec::new(), Vec::new());
    for object in objects {
        if object.is(CORE_GROUP, "Shard") {
            let shard: Shard = object.parse_named()?;
            // The index would drop it, and its clusters would be unknown with no word of why.
            let url = shard.spec.base_url.parse::<TargetUrl>();
            url.map_err(|error| object.error("spec.baseURL", error))?;
            writer.apply(WatchEvent::Apply(ClusterName::root(), shard));
        } else if object.is(CORE_GROUP, "LogicalCluster") {
            let cluster: LogicalCluster = object.parse_named()?;
            if cluster.metadata.name != LogicalCluster::local().metadata.name {
                let cause =
                    "must be \"cluster\"; the kcp.io/cluster annotation holds its real name";
                return Err(object.error("metadata.name", cause));
            }
            writer.apply(WatchEvent::Apply(object.cluster()?, cluster));
        } else if object.is(TenancyApi::KCP_IO.group(), "Workspace") {
            workspaces.push((object.cluster()?, workspace(&object)?));
        } else if object.is(Cluster::GROUP, Cluster::KIND) {
            catalog.apply(WatchEvent::Apply(object.cluster()?, object.parse_named()?));
        } else {
            if object.group().contains(".kcp.") && KINDS.contains(&object.kind()) {
                terminal::warn(format_args!(
                    "{object}: skipped: {} is not read",
                    object.api_version()
                ));
            }
            others.push(object);
        }
    }

    let references = workspaces.iter().filter_map(|(_, workspace)| reference(workspace));
    let targets = targets(&others, references.map(|to| (group(to), &*to.kind)).collect())?;
    let now = SystemTime::now();
    for (parent, mut workspace) in workspaces {
        if let Some(to) = reference(&workspace) {
            let key = Key::new(&parent, group(to), &to.kind, to.namespace.as_deref(), &to.name);
            if catalog.mounted(&parent, to).is_some() {
                catalog.propagate_mount(&parent, &mut workspace, None, now);
            } else if let Some(target) = targets.get(&key) {
                workspace.propagate_mount(Some(target), now);
            }
        }
        writer.apply(WatchEvent::Apply(parent, workspace));
    }
    writer.mark_all_synced();
    Ok(writer.reader())
}

fn workspace(object: &Object) -> Result<Workspace, ManifestError> {
    let workspace: Workspace = object.parse_named()?;
    let path = WorkspacePath::root().join(&workspace.metadata.name);
    path.map_err(|error| object.error("metadata.name", error))?;
    if let Some(phase @ Phase::Other { .. }) = &workspace.status.phase {
        let phase = Quoted(phase.as_str());
        terminal::warn(object.error("status.phase", format_args!("{phase} is taken as Ready")));
    }
    Ok(workspace)
}

/// Names an object of any kind. Whether the kind has namespaces is not known, so none is `default`.
#[derive(PartialEq, Eq, Hash)]
struct Key(ClusterName, [String; 4]);

impl Key {
    fn new(cluster: &ClusterName, group: &str, kind: &str, ns: Option<&str>, name: &str) -> Self {
        Self(cluster.clone(), [group, kind, ns.unwrap_or("default"), name].map(str::to_owned))
    }
}

/// The objects of the mounted `kinds`. The rest are unrelated, so their faults do not count.
fn targets(
    objects: &[Object],
    kinds: HashSet<(&str, &str)>,
) -> Result<HashMap<Key, MountObject>, ManifestError> {
    let entry = |object: &Object| {
        let (group, kind) = (object.group(), object.kind());
        let key = Key::new(&object.cluster()?, group, kind, object.namespace(), object.name());
        Ok((key, MountObject::from_json(object.value())))
    };
    let mounted = |object: &&Object| kinds.contains(&(object.group(), object.kind()));
    objects.iter().filter(mounted).map(entry).collect()
}

fn reference(workspace: &Workspace) -> Option<&MountRef> {
    workspace.spec.mount.as_ref()?.reference.as_ref()
}

fn group(reference: &MountRef) -> &str {
    reference.api_version.split_once('/').map_or("", |(group, _)| group)
}
