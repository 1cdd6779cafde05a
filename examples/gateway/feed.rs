//! Keeps the tree current from an API server's watches.

use std::collections::BTreeMap;
use std::future::ready;

use futures_util::stream::{StreamExt, select};
use kcp_core::workspace::{LogicalCluster, Shard, TenancyApi, Workspace};
use kcp_core::{ClusterName, Identity, WatchEvent};
use kcp_examples::watch::{Kind, Source, Style, WatchError};

use crate::mounted;
use crate::tree::Tree;

const CORE_API: &str = "core.kcp.io/v1alpha1";

/// The identities of exports, by the name of the resource: `workspaces.tenancy.kcp.io`.
#[derive(Clone, Debug, Default)]
pub struct Identities(pub BTreeMap<String, Identity>);

impl Identities {
    pub fn kind(&self, api_version: &str, kind: &str, plural: &str) -> Kind {
        let kind = Kind::new(api_version, kind, plural);
        match self.0.get(&kind.to_string()) {
            Some(identity) => kind.with_identity(identity.clone()),
            None => kind,
        }
    }
}

/// Never ends.
pub async fn run(source: Source, identities: Identities, tree: Tree) {
    let style = source.style();
    let tenancy = TenancyApi::default().api_version();
    let workspaces = source
        .try_watch::<Workspace>(identities.kind(&tenancy, "Workspace", TenancyApi::RESOURCE))
        .inspect(|event| match event {
            Ok(WatchEvent::RelistDone) => tree.set_cut_off(false),
            Ok(_) | Err(WatchError::NotInstalled) => {}
            Err(_) => tree.set_cut_off(true),
        })
        .filter_map(|event| ready(event.ok()))
        .filter_map(|event| {
            ready(place(style, event, |object| object.metadata.namespace.as_deref()))
        })
        .map(|event| tree.apply_workspace(event));
    let shards = source
        .watch::<Shard>(identities.kind(CORE_API, "Shard", "shards").optional())
        .map(|event| tree.apply_shard(event));
    let clusters = source
        .watch::<LogicalCluster>(match style {
            Style::Plain => Kind::new("v1", "Namespace", "namespaces"),
            Style::Kcp => identities.kind(CORE_API, "LogicalCluster", "logicalclusters"),
        })
        .filter_map(|event| ready(place(style, event, |object| Some(&object.metadata.name))))
        .map(|event| match style {
            Style::Plain => tree.apply_cluster(event.map(cluster_of_namespace)),
            Style::Kcp => tree.apply_cluster(event),
        });
    let watches = select(select(workspaces, shards), clusters).for_each(ready);
    tokio::join!(watches, mounted::run(&source, &identities, &tree));
}

/// On a plain cluster, moves an object into the logical cluster that its namespace stands for.
/// What has no namespace stays in `root`.
pub fn place<T>(
    style: Style,
    mut event: WatchEvent<T>,
    namespace: fn(&T) -> Option<&str>,
) -> Option<WatchEvent<T>> {
    use WatchEvent::{Apply, Delete, RelistApply};
    if style == Style::Plain
        && let Apply(cluster, object) | Delete(cluster, object) | RelistApply(cluster, object) =
            &mut event
        && let Some(namespace) = namespace(object)
    {
        *cluster = namespace.parse::<ClusterName>().ok()?;
    }
    Some(event)
}

fn cluster_of_namespace(namespace: LogicalCluster) -> LogicalCluster {
    namespace.shard().map_or_else(LogicalCluster::local, LogicalCluster::on_shard)
}
