//! The index's answers: against a naive model, against kcp's own, and rule by rule.
#![cfg(feature = "index")]

use std::collections::{BTreeMap, BTreeSet};

use http::{Method, uri::PathAndQuery};
use kcp_core::WatchEvent::{self, Apply, Delete, RelistApply, RelistDone, RelistStart};
use kcp_core::change::Subscription;
use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::{
    ClusterEntry, HostPattern, Lookup, Placement, Resolution, Resolver, Route, TargetPolicy,
    Unroutable, WorkspaceEntry,
};
use kcp_core::workspace::{LogicalCluster, Phase, Shard, Workspace};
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

fn pods() -> RequestInfo {
    RequestInfo::parse(&Method::GET, "/api/v1/pods").unwrap()
}

fn kcp_annotated(shard: &str) -> LogicalCluster {
    from_value(
        json!({"metadata": {"name": "cluster", "annotations": {"core.kcp.io/shard": shard}}}),
    )
    .unwrap()
}

fn resolve(lookup: impl Lookup, path: &str) -> Resolution {
    let request = pods();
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
            1 => cluster = cluster.with_phase(Phase::Unavailable),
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

fn subscribe(index: &Index, path: &str) -> Subscription {
    let mut subscription = Subscription::new();
    Resolver::new(index).subscribe(&path.parse().unwrap(), &pods(), &mut subscription);
    subscription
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

#[test]
fn routes_agree_with_kcps_index_forwards_and_backwards() {
    let mut checked = 0;
    for line in include_str!("../vectors/routes.jsonl").lines() {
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

/// `root:a` is the cluster `c1`, and `root:a:b` is `c2`.
fn family(mut writer: IndexWriter) -> (IndexWriter, Index) {
    writer.apply(Apply(name("root"), LogicalCluster::local()));
    for (parent, child, cluster) in [("root", "a", "c1"), ("c1", "b", "c2")] {
        let object = workspace(child, json!({"spec": {"cluster": cluster}}));
        let owned = LogicalCluster::local().with_owner(&name(parent), &object);
        writer.apply(Apply(name(cluster), owned));
        writer.apply(Apply(name(parent), object));
    }
    writer.mark_all_synced();
    let index = writer.reader();
    (writer, index)
}

#[test]
fn a_change_wakes_only_the_paths_that_read_it() {
    let (mut writer, index) = family(IndexWriter::new());
    let subscriptions = ["root", "root:a", "root:a:b", "c2"].map(|path| subscribe(&index, path));
    let woken = || subscriptions.each_ref().map(Subscription::has_changed);
    writer.apply(Apply(name("root"), LogicalCluster::local()));
    writer.apply(Apply(name("root"), workspace("a", json!({"spec": {"cluster": "c1"}}))));
    writer.apply(Apply(name("root"), workspace("other", json!({}))));
    assert_eq!(woken(), [false; 4]);
    writer.apply(Delete(name("c1"), Workspace::new("b")));
    assert_eq!(woken(), [false, false, true, true]);
}

#[test]
fn a_cluster_has_the_parent_that_it_names_and_that_names_it() {
    for writer in [IndexWriter::new(), IndexWriter::new().with_children()] {
        let (mut writer, index) = family(writer);
        let path = |cluster| index.path(&name(cluster)).map(|path| path.to_string());
        let children = |cluster| index.children(&name(cluster));
        writer.apply(Apply(name("root"), workspace("0-alias", json!({"spec": {"cluster": "c2"}}))));
        assert_eq!(index.parent(&name("c2")).unwrap().to_string(), "c1:b");
        assert_eq!(index.parent(&name("root")), None);
        assert_eq!(
            ["root", "c2", "c3"].map(path),
            [Some("root".into()), Some("root:a:b".into()), None]
        );
        assert_eq!(Vec::from_iter(children("root").iter().map(|it| it.name())), ["0-alias", "a"]);

        writer.apply(Apply(name("root"), workspace("a", json!({"spec": {"cluster": "c9"}}))));
        assert_eq!(path("c2").as_deref(), Some("c1:b"));
        writer.apply(Delete(name("c1"), Workspace::new("b")));
        assert_eq!((index.parent(&name("c2")), children("c1")), (None, vec![]));
    }
}

#[test]
fn owners_in_a_circle_have_no_path() {
    let (mut writer, index) = family(IndexWriter::new());
    let back = workspace("back", json!({"spec": {"cluster": "c1"}}));
    writer.apply(Apply(name("c1"), LogicalCluster::local().with_owner(&name("c2"), &back)));
    writer.apply(Apply(name("c2"), back));
    assert_eq!(index.path(&name("c2")), None);
}

#[test]
fn kcps_annotation_names_other_shards_and_this_servers_own() {
    let placements = |mut writer: IndexWriter, shards: &[&str]| {
        for shard in shards {
            writer.apply(Apply(name("root"), Shard::new(*shard, format!("https://{shard}"))));
        }
        for (cluster, shard) in [("root", "alpha"), ("near", "alpha"), ("far", "beta")] {
            writer.apply(Apply(name(cluster), kcp_annotated(shard)));
        }
        ["root", "near", "far"].map(|cluster| match writer.reader().cluster(&name(cluster)) {
            Some(Placement::Shard(url)) => url.host().to_owned(),
            Some(_) => "here".to_owned(),
            None => "unknown".to_owned(),
        })
    };
    let (new, both) = (IndexWriter::new, ["alpha", "beta"]);
    assert_eq!(placements(new(), &[]), ["here", "here", "unknown"]);
    assert_eq!(placements(new(), &["beta"]), ["here", "here", "beta"]);
    assert_eq!(placements(new(), &both), ["alpha", "alpha", "beta"]);
    assert_eq!(placements(new().with_local_shard("beta"), &both), ["alpha", "alpha", "here"]);
    assert_eq!(placements(new().with_local_shard("beta"), &[]), ["unknown", "unknown", "here"]);
}

#[test]
fn an_unread_source_holds_up_the_first_sync_and_later_only_completeness() {
    let mut writer = IndexWriter::new();
    let index = writer.reader();
    let state = || (index.is_synced(), index.is_complete());
    writer.add_source("a");
    writer.mark_synced::<Shard>();
    writer.mark_synced::<LogicalCluster>();
    writer.mark_synced::<Workspace>();
    writer.apply_from::<Workspace>("a", RelistDone);
    assert_eq!(state(), (false, false));
    writer.apply_from::<LogicalCluster>("a", RelistDone);
    assert_eq!(state(), (true, true));
    writer.add_source("b");
    assert_eq!(state(), (true, false));
    writer.remove_source("b");
    assert_eq!(state(), (true, true));
}
