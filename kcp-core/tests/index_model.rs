//! The index's answers: against a naive model, against kcp's own, and rule by rule.
#![cfg(test)]
#![cfg(feature = "index")]

use std::collections::{BTreeMap, BTreeSet};

use http::{Method, uri::PathAndQuery};
use kcp_core::WatchEvent::{self, Apply, Delete, RelistApply, RelistDone, RelistStart};
use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::{
    HostPattern, Lookup, Placement, Resolution, Resolver, Route, TargetPolicy, Unroutable,
    WorkspaceEntry,
};
use kcp_core::workspace::{LogicalCluster, Shard, Workspace};
use kcp_core::{ClusterName, ObjectMeta, RequestInfo};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, from_value, json};

const CLUSTERS: &[&str] = &["root", "c1", "a-cluster-with-a-name-that-is-not-inline"];
const NAMES: &[&str] = &["a", "b"];

fn name(text: &str) -> ClusterName {
    text.parse().unwrap()
}

fn workspace(name: &str, mut object: Value) -> Workspace {
    object["metadata"] = json!({"name": name});
    from_value(object).unwrap()
}

fn resolve(lookup: impl Lookup, path: &str) -> Resolution {
    let request = RequestInfo::parse(&Method::GET, "/api").unwrap();
    let resolver =
        Resolver::new(lookup).with_policy(TargetPolicy::new().allow_proxy_to(HostPattern::any()));
    resolver.resolve(&path.parse().unwrap(), &request)
}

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

#[derive(Default)]
struct Model {
    shards: Objects<Shard>,
    clusters: Objects<LogicalCluster>,
    workspaces: Objects<Workspace>,
}

impl Lookup for Model {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        let Some(shard) = self.clusters.get(name, "cluster")?.shard() else {
            return Some(Placement::Local);
        };
        self.shards
            .get(&ClusterName::root(), shard)?
            .spec
            .base_url
            .parse()
            .ok()
            .map(Placement::Shard)
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.workspaces.get(parent, name).map(Into::into)
    }
}

#[derive(Clone, Debug)]
enum Event {
    Shard(WatchEvent<Shard>),
    Cluster(WatchEvent<LogicalCluster>),
    Workspace(Box<WatchEvent<Workspace>>),
}

impl Event {
    fn feed(&self, writer: &mut IndexWriter) {
        match self.clone() {
            Self::Shard(event) => writer.apply(event),
            Self::Cluster(event) => writer.apply(event),
            Self::Workspace(event) => writer.apply(*event),
        }
    }
}

impl Model {
    fn apply(&mut self, event: Event) {
        match event {
            Event::Shard(event) => self.shards.apply(event, |object| &object.metadata),
            Event::Cluster(event) => self.clusters.apply(event, |object| &object.metadata),
            Event::Workspace(event) => self.workspaces.apply(*event, |object| &object.metadata),
        }
    }

    /// One event for each object that exists.
    fn events(&self) -> Vec<Event> {
        fn applied<T: Clone>(objects: &Objects<T>) -> impl Iterator<Item = WatchEvent<T>> {
            objects.0.iter().map(|((cluster, _), object)| Apply(cluster.clone(), object.clone()))
        }
        (applied(&self.shards).map(Event::Shard))
            .chain(applied(&self.clusters).map(Event::Cluster))
            .chain(applied(&self.workspaces).map(|event| Event::Workspace(event.into())))
            .collect()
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
    let clusters = (0..6).prop_map(|kind| {
        let mut cluster = NAMES
            .get(kind as usize)
            .map_or_else(LogicalCluster::local, |on| LogicalCluster::on_shard(*on));
        if kind == 5 {
            cluster.metadata.name = "another".into();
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
            _ => json!({"spec": {"cluster": cluster}}),
        };
        workspace(name, object)
    });
    let event = prop_oneof![
        events_of(shards).prop_map(Event::Shard),
        events_of(clusters).prop_map(Event::Cluster),
        events_of(workspaces).prop_map(|event| Event::Workspace(event.into())),
    ];
    prop::collection::vec(event, 0..120)
}

fn answers(lookup: &impl Lookup) -> Vec<Resolution> {
    let below = ["", ":a", ":b", ":a:b", ":b:a:a"];
    let paths = CLUSTERS.iter().flat_map(|start| below.map(|below| format!("{start}{below}")));
    paths.map(|path| resolve(lookup, &path)).collect()
}

fn synced() -> (IndexWriter, Index) {
    let mut writer = IndexWriter::new();
    writer.mark_all_synced();
    let index = writer.reader();
    (writer, index)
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

#[test]
fn routes_agree_with_kcps_index_forwards_and_backwards() {
    let mut checked = 0;
    for line in include_str!("vectors/routes.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let mut objects = case["objects"].as_array().unwrap().clone();
        for _ in 0..2 {
            objects.reverse();
            let (mut writer, index) = synced();
            for object in objects.iter().cloned() {
                let metadata: ObjectMeta = from_value(object["metadata"].clone()).unwrap();
                let at = metadata.cluster().unwrap().unwrap_or(ClusterName::root());
                match object["kind"].as_str().unwrap() {
                    "Shard" => writer.apply::<Shard>(Apply(at, from_value(object).unwrap())),
                    "Workspace" => {
                        writer.apply::<Workspace>(Apply(at, from_value(object).unwrap()))
                    }
                    _ => writer.apply::<LogicalCluster>(Apply(at, from_value(object).unwrap())),
                }
            }
            for request in case["requests"].as_array().unwrap() {
                let uri = request["uri"].as_str().unwrap().strip_prefix("/clusters/").unwrap();
                let (path, rest) = uri.split_at(uri.find('/').unwrap());
                let rest: PathAndQuery = rest.parse().unwrap();
                let mut found = match resolve(&index, path).route() {
                    Route::Proxy(to) => {
                        json!({"decision": "proxy", "url": to.uri(&rest).unwrap().to_string()})
                    }
                    Route::Refuse(why) => {
                        json!({"decision": "refuse", "code": why.status_code().as_u16()})
                    }
                    other => panic!("{request}: {other:?}"),
                };
                found["uri"] = request["uri"].clone();
                assert_eq!(&found, request);
                checked += 1;
            }
        }
    }
    assert!(checked > 200);
}

#[test]
fn requests_are_asked_to_retry_until_every_kind_is_listed_or_marked() {
    let mut writer = IndexWriter::new();
    let index = writer.reader();
    writer.mark_synced::<Shard>();
    writer.apply::<LogicalCluster>(RelistStart);
    writer.apply::<LogicalCluster>(RelistDone);
    writer.apply::<Workspace>(RelistStart);
    assert_eq!(resolve(&index, "root").route(), &Route::Refuse(Unroutable::NotSynced));

    writer.apply::<Workspace>(RelistDone);
    assert_eq!(resolve(&index, "root").route(), &Route::Refuse(Unroutable::Unknown));
    writer.apply::<Workspace>(RelistStart);
    assert!(index.is_synced(), "a later relist serves from the last one");
}

#[test]
fn the_next_lookup_sees_a_new_shard_url_a_changed_mount_and_a_removed_one() {
    let (mut writer, index) = synced();
    let target = || match resolve(&index, "root:a").route() {
        Route::Proxy(forward) => forward.target().to_string(),
        other => format!("{other:?}"),
    };
    let plain = workspace("a", json!({"spec": {"cluster": "c1"}}));
    writer.apply(Apply(name("root"), LogicalCluster::local()));
    writer.apply(Apply(name("c1"), LogicalCluster::on_shard("s")));
    writer.apply(Apply(name("root"), &plain));
    for url in ["https://one.example.com", "https://two.example.com"] {
        writer.apply(Apply(name("root"), Shard::new("s", url)));
        assert_eq!(target(), url);
    }
    for url in ["https://three.example.com", "https://four.example.com"] {
        writer
            .apply(Apply(name("root"), workspace("a", json!({"spec": {"URL": url, "mount": {}}}))));
        assert_eq!(target(), url);
    }
    writer.apply(Apply(name("root"), &plain));
    assert_eq!(target(), "https://two.example.com");
}

#[test]
fn a_tenants_shard_neither_adds_nor_changes_nor_removes_one() {
    let (mut writer, index) = synced();
    let theirs = Shard::new("s", "https://tenant.example.com");
    writer.apply(Apply(name("c1"), LogicalCluster::on_shard("s")));
    writer.apply(Apply(name("tenant"), &theirs));
    assert_eq!((index.cluster(&name("c1")), index.count::<Shard>()), (None, 0));

    writer.apply(Apply(name("root"), Shard::new("s", "https://s.example.com")));
    writer.apply(Apply(name("tenant"), &theirs));
    writer.apply(Delete(name("tenant"), &theirs));
    let expected = Placement::Shard("https://s.example.com".parse().unwrap());
    assert_eq!(index.cluster(&name("c1")), Some(expected));
}

#[test]
fn an_object_stays_in_the_given_cluster_whatever_its_annotation_says() {
    let (mut writer, index) = synced();
    let mut object = workspace("a", json!({"spec": {"cluster": "c1"}}));
    object.metadata.set_cluster(&name("theirs"));
    writer.apply(Apply(name("mine"), object));
    assert!(index.workspace(&name("mine"), "a").is_some());
    assert!(index.workspace(&name("theirs"), "a").is_none());
}
