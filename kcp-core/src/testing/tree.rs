use std::{collections::BTreeMap, fmt};

use crate::resolve::{Lookup, Placement, WorkspaceEntry};
use crate::workspace::{LogicalCluster, Shard, Workspace};
use crate::{ClusterName, WatchEvent};

/// A watch event of one of the three kinds that make a workspace tree.
#[derive(Clone, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "users match on it, and only tests hold many")]
#[non_exhaustive]
pub enum Event {
    /// Of a Shard. Only those in root count.
    Shard(WatchEvent<Shard>),
    /// Of the LogicalCluster of the event's cluster.
    LogicalCluster(WatchEvent<LogicalCluster>),
    /// Of a Workspace, whose parent is the event's cluster.
    Workspace(WatchEvent<Workspace>),
}

#[cfg(feature = "index")]
impl Event {
    /// Gives it to an index, whichever its kind.
    pub fn apply_to(&self, writer: &mut crate::index::IndexWriter) {
        match self.clone() {
            Self::Shard(event) => writer.apply(event),
            Self::LogicalCluster(event) => writer.apply(event),
            Self::Workspace(event) => writer.apply(event),
        }
    }
}

/// A workspace tree in plain maps: the model that other [`Lookup`]s must agree with.
///
/// `Debug` prints one line for each object.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tree {
    shards: Objects<Shard>,
    clusters: Objects<LogicalCluster>,
    workspaces: Objects<Workspace>,
}

type Objects<T> = BTreeMap<(ClusterName, String), T>;

impl Tree {
    /// The objects that exist after `events`. A relist takes effect when it is done.
    pub fn from_events(events: &[Event]) -> Self {
        let (mut tree, mut relist) = (Self::default(), Self::default());
        for event in events {
            match event.clone() {
                Event::Shard(event) => {
                    apply(&mut tree.shards, &mut relist.shards, event, |shard| &shard.metadata.name)
                }
                Event::LogicalCluster(event) => {
                    apply(&mut tree.clusters, &mut relist.clusters, event, |_| "")
                }
                Event::Workspace(event) => {
                    apply(&mut tree.workspaces, &mut relist.workspaces, event, |workspace| {
                        &workspace.metadata.name
                    })
                }
            }
        }
        tree
    }

    /// One `Apply` for each object, to build the same tree in a lookup of your own.
    pub fn events(&self) -> Vec<Event> {
        fn applies<T: Clone>(objects: &Objects<T>) -> impl Iterator<Item = WatchEvent<T>> {
            objects
                .iter()
                .map(|((cluster, _), object)| WatchEvent::Apply(cluster.clone(), object.clone()))
        }
        (applies(&self.shards).map(Event::Shard))
            .chain(applies(&self.clusters).map(Event::LogicalCluster))
            .chain(applies(&self.workspaces).map(Event::Workspace))
            .collect()
    }
}

fn apply<T: Clone>(
    live: &mut Objects<T>,
    relist: &mut Objects<T>,
    event: WatchEvent<T>,
    name: fn(&T) -> &str,
) {
    match event {
        WatchEvent::Apply(cluster, object) => {
            let key = (cluster, name(&object).to_owned());
            relist.insert(key.clone(), object.clone());
            live.insert(key, object);
        }
        WatchEvent::Delete(cluster, object) => {
            let key = (cluster, name(&object).to_owned());
            relist.remove(&key);
            live.remove(&key);
        }
        WatchEvent::RelistStart => relist.clear(),
        WatchEvent::RelistApply(cluster, object) => {
            drop(relist.insert((cluster, name(&object).to_owned()), object))
        }
        WatchEvent::RelistDone => live.clone_from(relist),
    }
}

impl Lookup for Tree {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        let Some(shard) = self.clusters.get(&(name.clone(), String::new()))?.shard() else {
            return Some(Placement::Local);
        };
        self.shards
            .get(&(ClusterName::root(), shard.to_owned()))?
            .spec
            .base_url
            .parse()
            .ok()
            .map(Placement::Shard)
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.workspaces.get(&(parent.clone(), name.to_owned())).map(Into::into)
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &Vec::from_iter(self.events().iter().map(|event| format!("{event:?}"))).join("\n"),
        )
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shard(event) => describe(f, "shard", event, |cluster, shard| {
                format!("{} in {cluster} at {}", shard.metadata.name, shard.spec.base_url)
            }),
            Self::LogicalCluster(event) => {
                describe(f, "cluster", event, |cluster, object| match object.shard() {
                    Some(shard) => format!("{cluster} on shard {shard}"),
                    None => cluster.to_string(),
                })
            }
            Self::Workspace(event) => describe(
                f,
                "workspace",
                event,
                |parent, Workspace { metadata, spec, status, .. }| {
                    let facts = [
                        spec.cluster.as_ref().map(|cluster| format!("cluster {cluster}")),
                        spec.mount.as_ref().map(|mount| {
                            format!(
                                "{} mount to {}",
                                mount.mount_type(),
                                spec.url.as_deref().unwrap_or("nothing")
                            )
                        }),
                        spec.mount
                            .iter()
                            .flat_map(|mount| mount.resources.iter().flatten())
                            .map(|picked| format!("picking {}", picked.resource))
                            .reduce(|a, b| a + ", " + &b),
                        status.phase.as_ref().map(ToString::to_string),
                    ];
                    format!(
                        "{} in {parent}: {}",
                        metadata.name,
                        Vec::from_iter(facts.into_iter().flatten()).join(", ")
                    )
                },
            ),
        }
    }
}

fn describe<T>(
    f: &mut fmt::Formatter<'_>,
    kind: &str,
    event: &WatchEvent<T>,
    object: impl Fn(&ClusterName, &T) -> String,
) -> fmt::Result {
    match event {
        WatchEvent::Apply(cluster, applied) => write!(f, "{kind} {}", object(cluster, applied)),
        WatchEvent::Delete(cluster, deleted) => {
            write!(f, "delete {kind} {}", object(cluster, deleted))
        }
        WatchEvent::RelistStart => write!(f, "start to relist {kind}s"),
        WatchEvent::RelistApply(cluster, listed) => {
            write!(f, "relist {kind} {}", object(cluster, listed))
        }
        WatchEvent::RelistDone => write!(f, "finish relisting {kind}s"),
    }
}
