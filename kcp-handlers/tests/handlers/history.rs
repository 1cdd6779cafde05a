//! What a watch gets when the history has forgotten something.

use futures_util::FutureExt;
use http::Method;
use http_body_util::BodyExt;
use kcp_core::api::{Call, StoredObject};
use kcp_core::discovery::{ApiResource, Discovery};
use kcp_core::{ClusterName, ObjectKey, RequestInfo, auth::Scope};
use kcp_handlers::watch::{History, Watch};
use serde_json::{Value, json};

struct Store {
    history: History,
    revision: u64,
}

fn pods() -> ApiResource {
    ApiResource::new("v1", "Pod", "pods")
}

impl Store {
    /// It remembers about 60 of its objects, and 15 of one cluster.
    fn new() -> Self {
        Self { history: History::new(1).with_max_bytes(100_000), revision: 1 }
    }

    fn create(&mut self, cluster: &str, name: &str) {
        let key = ObjectKey::new(cluster.parse().unwrap(), Some("shop"), name);
        let json = json!({"metadata": {"name": name}, "spec": "x".repeat(1000)}).to_string();
        self.revision += 1;
        self.history.record(&pods(), self.revision, None, Some(StoredObject::new(key, json)));
    }

    fn watch(&self, cluster: &str, from: u64) -> Watch {
        let query = format!("watch=1&resourceVersion={from}");
        let info = RequestInfo::parse(&Method::GET, &format!("/api/v1/pods?{query}")).unwrap();
        let name = cluster.parse::<ClusterName>().ok();
        let scope = name.as_ref().map_or(Scope::Wildcard, Scope::Cluster);
        let call = Call::new(&Discovery::from_iter([pods()]), &info, scope, Some(&query)).unwrap();
        self.history.watch(&call, self.revision, [])
    }
}

/// The names or error codes that are ready, and `end` if nothing more can come.
fn ready(watch: &mut Watch) -> Vec<String> {
    let mut seen = Vec::new();
    while let Some(frame) = watch.frame().now_or_never() {
        let Some(Ok(frame)) = frame else { return [seen, vec!["end".into()]].concat() };
        let event: Value = serde_json::from_slice(&frame.into_data().unwrap()).unwrap();
        let name = event["object"]["metadata"]["name"].as_str().map(str::to_owned);
        seen.push(name.unwrap_or_else(|| event["object"]["code"].to_string()));
    }
    seen
}

#[test]
fn a_watch_that_falls_behind_gets_410_and_one_that_keeps_up_misses_nothing() {
    let mut store = Store::new();
    let [mut slow, mut everywhere, mut quick] = ["a", "*", "a"].map(|it| store.watch(it, 1));
    for name in (0..200).map(|number| format!("n{number}")) {
        store.create("a", &name);
        assert_eq!(ready(&mut quick), [name]);
    }
    assert_eq!(ready(&mut slow), ["410", "end"]);
    assert_eq!(ready(&mut everywhere), ["410", "end"]);
}

#[test]
fn no_number_of_other_tenants_writes_expires_an_idle_watch() {
    let mut store = Store::new();
    let mut idle = store.watch("quiet", 1);
    store.create("quiet", "first");
    assert_eq!(ready(&mut idle), ["first"]);
    (0..2000).for_each(|number| store.create(&format!("busy{}", number % 50), "x"));
    store.create("quiet", "second");
    assert_eq!(ready(&mut idle), ["second"]);
    assert_eq!(ready(&mut store.watch("quiet", 1)), ["410", "end"]);
}

#[test]
fn a_later_cluster_of_the_same_name_is_shown_none_of_the_past() {
    let mut store = Store::new();
    store.create("a", "secret");
    store.history.remove_cluster(&"a".parse().unwrap());
    store.create("a", "first");
    let listed = store.revision;
    store.create("a", "second");
    assert_eq!(ready(&mut store.watch("a", 1)), ["410", "end"]);
    assert_eq!(ready(&mut store.watch("a", listed)), ["second"]);
}
