//! Keeps the tree in line with the kubeconfig's server, and with each shard that it lists.

use std::collections::{BTreeMap, HashMap};
use std::{future::ready, time::Duration};

use futures_util::stream::{StreamExt, select};
use http::StatusCode;
use kcp_core::resolve::TargetUrl;
use kcp_core::workspace::{LogicalCluster, Shard};
use kcp_core::{ClusterName, Identity, Relist, WatchEvent};
use kcp_kube::{Client, Kind, RequestError, Style, Workspace};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::mounted;
use crate::tree::{SourceName, Tree};

const CORE_API: &str = "core.kcp.io/v1alpha1";

/// How long the start waits for a shard that does not answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// All that feeds the tree.
#[derive(Clone)]
pub struct Feed {
    /// The kubeconfig's server.
    pub root: Client,
    /// From `--identity`, by the name of the resource: `workspaces.tenancy.kcp.io`.
    pub overrides: BTreeMap<String, Identity>,
    pub tree: Tree,
}

impl Feed {
    /// Never ends.
    pub async fn run(self) {
        tokio::join!(
            self.follow(None, self.root.clone()),
            self.follow_shards(),
            self.await_sources()
        );
    }

    /// `kind` with the identity that kcp demands of a wildcard watch. kcp names the export of one of its
    /// own APIs for the group or for the resource.
    pub async fn identified(&self, kind: Kind) -> Kind {
        let resource = kind.to_string();
        if self.overrides.contains_key(&resource) || self.root.style() != Style::Kcp {
            return self.overridden(kind);
        }
        let names = [Some(&*resource), resource.split_once('.').map(|(_, group)| group)];
        for version in ["v1alpha2", "v1alpha1"] {
            let path = format!("/apis/apis.kcp.io/{version}/apiexports");
            // If this fails, a watch that needs the identity fails too, and is then started again.
            let Ok(list) = self.root.get::<Value>(&ClusterName::root(), &path).await else {
                continue;
            };
            let mut exports = list["items"].as_array().into_iter().flatten();
            let export = exports.find(|it| {
                it["metadata"]["name"].is_string()
                    && names.contains(&it["metadata"]["name"].as_str())
            });
            let identity =
                export.and_then(|it| Identity::deserialize(&it["status"]["identityHash"]).ok());
            return identity.into_iter().fold(kind, Kind::with_identity);
        }
        kind
    }

    fn overridden(&self, kind: Kind) -> Kind {
        self.overrides.get(&kind.to_string()).cloned().into_iter().fold(kind, Kind::with_identity)
    }

    /// Waits for the kubeconfig's server however long that takes, and for a while for the others.
    async fn await_sources(&self) {
        let start = Instant::now();
        let is_ready = || {
            let (state, watches) = (self.tree.lock(), self.tree.states());
            let mut sources = state.sources.iter().zip(watches);
            state.has_listed_shards
                && sources.all(|((shard, source), (_, watches))| {
                    (watches == "live" && source.is_read())
                        || (shard.is_some() && (watches == "failed" || start.elapsed() >= PATIENCE))
                })
        };
        while !is_ready() {
            sleep(Duration::from_millis(20)).await;
        }
        self.tree.mark_synced();
    }

    /// Watches one server's clusters, Workspaces and mounted objects, for ever.
    async fn follow(&self, name: SourceName, client: Client) {
        let (style, tree) = (client.style(), &self.tree);
        let watches = async {
            loop {
                let kind = self.identified(Kind::of::<Workspace>()).await;
                let workspaces = client.watch_raw(kind.clone());
                let clusters = client.watch::<LogicalCluster>(match style {
                    Style::Plain => Kind::new("v1", "Namespace", "namespaces"),
                    Style::Kcp => {
                        self.overridden(Kind::new(CORE_API, "LogicalCluster", "logicalclusters"))
                    }
                });
                tree.set_watches(&name, vec![workspaces.status(), clusters.status()]);
                let clusters = clusters
                    .filter_map(|event| ready(place(style, event, |it| Some(&it.metadata.name))))
                    .map(|event| {
                        let event = if style == Style::Plain {
                            event.map(cluster_of_namespace)
                        } else {
                            event
                        };
                        tree.change(&name, |source, index| source.feed(index, event));
                        false
                    });
                let workspaces = workspaces.with_errors().map(|event| {
                    let is_missing = matches!(event, Err(RequestError::NotInstalled));
                    if let Some(event) =
                        event.ok().and_then(|event| place(style, event, |it| it.namespace()))
                    {
                        tree.change(&name, |source, index| source.apply_workspace(index, event));
                    }
                    is_missing
                });
                let mut missing =
                    select(workspaces, clusters).filter(|&is_missing| ready(is_missing));
                // The export may have come, or have been made anew.
                while missing.next().await.is_some()
                    && self.identified(Kind::of::<Workspace>()).await == kind
                {}
            }
        };
        tokio::join!(watches, mounted::run(self, &name, &client));
    }

    /// Shards live in root, where they can be listed with no identity.
    async fn follow_shards(&self) {
        let kind =
            Kind::new(CORE_API, "Shard", "shards").in_cluster(ClusterName::root()).optional();
        let (own, mut events) = (self.own_shard().await, self.root.watch::<Shard>(kind));
        let (mut relist, mut followed) =
            (Relist::new(), HashMap::<String, (TargetUrl, AbortOnDropHandle<()>)>::new());
        while let Some(event) = events.next().await {
            self.tree.lock().index.apply(event.as_ref());
            let read = |_, shard: Shard| {
                (shard.metadata.name, shard.spec.base_url.parse::<TargetUrl>().ok())
            };
            for (name, url) in relist.apply(event, read, || followed.keys().cloned()) {
                let is_other =
                    |url: &TargetUrl| own.as_ref() != Some(&name) && self.root.url() != Some(url);
                let url =
                    url.flatten().filter(|url| self.root.style() == Style::Kcp && is_other(url));
                if followed.get(&name).map(|(url, _)| url) == url.as_ref() {
                    continue;
                }
                followed.remove(&name);
                let client = url.as_ref().map(|url| {
                    self.root
                        .at(url)
                        .inspect_err(|error| tracing::warn!("cannot watch a shard: {error}"))
                });
                let (Some(url), Some(Ok(client))) = (url, client) else {
                    self.tree.remove_shard(&name);
                    continue;
                };
                self.tree.add_shard(&name);
                let (feed, source) = (self.clone(), Some(name.clone()));
                let task = tokio::spawn(async move { feed.follow(source, client).await });
                followed.insert(name, (url, AbortOnDropHandle::new(task)));
            }
            self.tree.lock().has_listed_shards = relist.is_synced();
        }
    }

    /// The Shard that the kubeconfig's server is, and that is therefore watched already.
    async fn own_shard(&self) -> Option<String> {
        let path = format!("/apis/{CORE_API}/logicalclusters/cluster");
        while self.root.style() == Style::Kcp {
            match self.root.get::<LogicalCluster>(&ClusterName::root(), &path).await {
                Ok(root) => return root.shard().map(Into::into),
                Err(error)
                    if matches!(
                        error.code(),
                        Some(StatusCode::NOT_FOUND | StatusCode::FORBIDDEN)
                    ) =>
                {
                    break;
                }
                Err(_) => sleep(Duration::from_millis(250)).await,
            }
        }
        None
    }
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
