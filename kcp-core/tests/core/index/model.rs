//! The index against a naive model, on random histories.

use std::collections::{BTreeMap, BTreeSet};

use kcp_core::WatchEvent::{self, Apply, Delete, RelistApply, RelistDone, RelistStart};
use kcp_core::index::IndexWriter;
use kcp_core::resolve::{ClusterEntry, Lookup, Placement, Resolution, WorkspaceEntry};
use kcp_core::workspace::{LogicalCluster, Shard, Workspace};
use kcp_core::{ClusterName, ObjectMeta};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{from_value, json};

use super::{kcp_annotated, resolve, subscribe, synced, workspace};
use crate::common::name;

const CLUSTERS: &[&str] = &["root", "c1", "a-cluster-with-a-name-that-is-not-inline"];
const NAMES: &[&str] = &["a", "b"];

/// Every object of one kind, and the keys that the open relist has seen.
struct Objects<T>(BTreeMap<(ClusterName, String), T>, Option<BTreeSet<(ClusterName, String)>>);

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self(BTreeMap::new(), None)
    }
}

impl<T> Objects<T> {
    fn apply(&mut self, event: WatchEvent<T>, metadata: fn(&T) -> &ObjectMeta) {
        match event {
            Apply(cluster, object) | RelistApply(cluster, object) => {
                let key = (cluster, metadata(&object).name.clone());
                self.1.iter_mut().for_each(|seen| _ = seen.insert(key.clone()));
                self.0.insert(key, object);
            }
            Delete(cluster, object) => {
                self.0.remove(&(cluster, metadata(&object).name.clone()));
            }
            RelistStart => self.1 = Some(BTreeSet::new()),
            _ => {
                if let Some(seen) = self.1.take() {
                    self.0.retain(|key, _| seen.contains(key));
                }
            }
        }
    }

    fn get(&self, cluster: &ClusterName, name: &str) -> Option<&T> {
        self.0.get(&(cluster.clone(), name.to_owned()))
    }
}

/// A shard's name, or none for the host's own feed.
type Source = Option<&'static str>;

#[derive(Default)]
struct Model {
    shards: Objects<Shard>,
    clusters: BTreeMap<Source, Objects<LogicalCluster>>,
    workspaces: BTreeMap<Source, Objects<Workspace>>,
}

impl Model {
    /// A shard that does not say that the cluster is another's, else the host's feed, else any shard.
    fn holder(&self, name: &ClusterName) -> Option<(Source, &LogicalCluster)> {
        let copies =
            || self.clusters.iter().filter_map(|(by, all)| Some((*by, all.get(name, "cluster")?)));
        let keeps = |(by, copy): &(Source, &LogicalCluster)| {
            by.is_some() && [None, *by].contains(&copy.shard())
        };
        copies().find(keeps).or(copies().next())
    }
}

impl Lookup for Model {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        let (source, object) = self.holder(name)?;
        let Some(shard) = source.or(object.shard()) else {
            return Some(Placement::Local);
        };
        let url = self.shards.get(&ClusterName::root(), shard);
        if let Some(url) = url.and_then(|shard| shard.spec.base_url.parse().ok()) {
            return Some(Placement::Shard(url));
        }
        let own = Some((None, &kcp_annotated(shard)));
        (self.holder(name) == own && self.holder(&ClusterName::root()) == own)
            .then_some(Placement::Local)
    }

    fn cluster_entry(&self, name: &ClusterName) -> Option<ClusterEntry> {
        Some(ClusterEntry::of(self.holder(name)?.1, self.cluster(name)?))
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        let holders = self.holder(parent).and_then(|(by, _)| self.workspaces.get(&by));
        let mut sources = holders.into_iter().chain(self.workspaces.values());
        sources.find_map(|all| all.get(parent, name)).map(Into::into)
    }
}

#[derive(Clone, Debug)]
enum Event {
    Shard(WatchEvent<Shard>),
    Cluster(Source, WatchEvent<LogicalCluster>),
    Workspace(Source, Box<WatchEvent<Workspace>>),
    RemoveSource(&'static str),
}

impl Event {
    fn feed(&self, writer: &mut IndexWriter) {
        match self.clone() {
            Self::Shard(event) => writer.apply(event),
            Self::Cluster(None, event) => writer.apply(event),
            Self::Cluster(Some(shard), event) => writer.apply_from(shard, event),
            Self::Workspace(None, event) => writer.apply(*event),
            Self::Workspace(Some(shard), event) => writer.apply_from(shard, *event),
            Self::RemoveSource(shard) => writer.remove_source(shard),
        }
    }
}

impl Model {
    fn apply(&mut self, event: Event) {
        match event {
            Event::Shard(event) => self.shards.apply(event, |object| &object.metadata),
            Event::Cluster(by, event) => {
                self.clusters.entry(by).or_default().apply(event, |object| &object.metadata)
            }
            Event::Workspace(by, event) => {
                self.workspaces.entry(by).or_default().apply(*event, |object| &object.metadata)
            }
            Event::RemoveSource(shard) => {
                self.clusters.remove(&Some(shard));
                self.workspaces.remove(&Some(shard));
            }
        }
    }

    /// One event for each object that exists.
    fn events(&self) -> Vec<Event> {
        fn applied<T: Clone>(objects: &Objects<T>) -> impl Iterator<Item = WatchEvent<T>> {
            objects.0.iter().map(|((cluster, _), object)| Apply(cluster.clone(), object.clone()))
        }
        let mut events = Vec::from_iter(applied(&self.shards).map(Event::Shard));
        for (by, clusters) in &self.clusters {
            events.extend(applied(clusters).map(|event| Event::Cluster(*by, event)));
        }
        for (by, workspaces) in &self.workspaces {
            events.extend(applied(workspaces).map(|event| Event::Workspace(*by, event.into())));
        }
        events
    }
}

fn events_of<T: std::fmt::Debug>(
    objects: impl Strategy<Value = T>,
) -> impl Strategy<Value = WatchEvent<T>> {
    (0..16, select(CLUSTERS).prop_map(name), objects).prop_map(|(kind, cluster, object)| match kind
    {
        0..9 => Apply(cluster, object),
        9..11 => Delete(cluster, object),
        11..13 => RelistApply(cluster, object),
        13 => RelistStart,
        _ => RelistDone,
    })
}

fn history() -> impl Strategy<Value = Vec<Event>> {
    let urls = select(&["https://one.example.com", "https://two.example.com", "not a URL"]);
    let shards = (select(NAMES), urls).prop_map(|(name, url)| Shard::new(name, url));
    let clusters = (0..12, select(NAMES), select(CLUSTERS)).prop_map(|(kind, word, parent)| {
        let mut cluster = LogicalCluster::local();
        match kind {
            0 => cluster.metadata.name = "another".into(),
            1 => cluster = from_value(json!({"status": {"phase": "Unavailable"}})).unwrap(),
            2 | 3 => cluster = LogicalCluster::on_shard(word),
            4 | 5 => cluster = kcp_annotated(word),
            6..9 => cluster = cluster.with_owner(&name(parent), &Workspace::new(word)),
            _ => {}
        }
        cluster
    });
    let workspaces = (select(NAMES), select(CLUSTERS), 0..9).prop_map(|(name, cluster, kind)| {
        let link = format!("/clusters/{cluster}:a");
        let object = match kind {
            0 => json!({"spec": {"URL": link, "mount": {"type": "LogicalCluster"}}}),
            1 => json!({"spec": {"URL": format!("https://far.example.com{link}"), "mount": {}}}),
            2 => json!({"spec": {"cluster": cluster}, "status": {"phase": "Unavailable"}}),
            3 => json!({"spec": {"cluster": cluster}, "status": {"phase": "Scheduling"}}),
            4 => json!({"spec": {
                "cluster": cluster,
                "URL": "https://picked.example.com",
                "mount": {"resources": [{"resource": "pods"}]},
            }}),
            _ => json!({"spec": {"cluster": cluster}}),
        };
        workspace(name, object)
    });
    let sources = || select(&[None, None, Some("a"), Some("b")]);
    let event = prop_oneof![
        10 => events_of(shards).prop_map(Event::Shard),
        12 => (sources(), events_of(clusters)).prop_map(|(by, event)| Event::Cluster(by, event)),
        12 => (sources(), events_of(workspaces)).prop_map(|(by, it)| Event::Workspace(by, it.into())),
        1 => select(NAMES).prop_map(Event::RemoveSource),
    ];
    prop::collection::vec(event, 0..120)
}

fn paths() -> impl Iterator<Item = String> {
    let below = ["", ":a", ":b", ":a:b", ":b:a:a"];
    CLUSTERS.iter().flat_map(move |start| below.map(|below| format!("{start}{below}")))
}

fn answers(lookup: &impl Lookup) -> Vec<Resolution> {
    paths().map(|path| resolve(lookup, &path)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn after_every_event_the_index_answers_as_a_naive_model_does(history in history()) {
        let ((mut writer, index), mut model) = (synced(), Model::default());
        for event in history {
            event.feed(&mut writer);
            model.apply(event);
            prop_assert_eq!(answers(&index), answers(&model));
        }
    }

    #[test]
    fn no_answer_changes_unannounced(history in history()) {
        let (mut writer, index) = synced();
        for event in history {
            let subscriptions = Vec::from_iter(paths().map(|path| subscribe(&index, &path)));
            let before = answers(&index);
            event.feed(&mut writer);
            for ((before, after), subscription) in before.iter().zip(answers(&index)).zip(subscriptions) {
                prop_assert!(*before == after || subscription.has_changed(), "{:?}", event);
            }
        }
    }

    #[test]
    fn answers_depend_only_on_which_objects_exist(
        (history, objects) in history().prop_flat_map(|history| {
            let mut model = Model::default();
            history.iter().for_each(|event| model.apply(event.clone()));
            (Just(history), Just(model.events()).prop_shuffle())
        })
    ) {
        let [by_history, by_objects] = [history, objects].map(|events| {
            let (mut writer, index) = synced();
            events.iter().for_each(|event| event.feed(&mut writer));
            answers(&index)
        });
        prop_assert_eq!(by_history, by_objects);
    }
}
