//! The apiserver's store, without the server around it.
#![cfg(test)]
#![allow(
    dead_code,
    unused_imports,
    reason = "the program uses more of its modules than these tests"
)]

#[path = "../apiserver/draft.rs"]
mod draft;
#[path = "../apiserver/errors.rs"]
mod errors;
#[path = "../apiserver/kinds.rs"]
mod kinds;
#[path = "../apiserver/schema.rs"]
mod schema;
#[path = "../apiserver/store/mod.rs"]
mod store;

use kcp_core::{ClusterName, home::HomeScheme};
use kcp_handlers::testing::StoreCheck;
use serde_json::json;

use crate::draft::Draft;
use crate::kinds::Kind;
use crate::store::{Mode, Query, Start, Store};

fn new_store() -> Store {
    Store::new("https://kcp.example.com".parse().unwrap(), 100).unwrap()
}

fn all_of(kind: &'static Kind) -> Query {
    let (cluster, namespace, name, identity, labels, fields) = Default::default();
    Query { kind, cluster, namespace, name, identity, labels, fields }
}

#[tokio::test]
async fn the_store_keeps_the_laws_of_a_home_store_under_each_scheme() {
    for format in ["base32", "buckets", "hashed"] {
        let check = StoreCheck::new().scheme(HomeScheme::new(format.parse().unwrap()));
        check
            .runner(kcp_core::testing::Runner::new().cases(16))
            .check(async || new_store(), async |_| {})
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn a_kinds_history_holds_at_most_64_mib() {
    let (store, kind) = (new_store(), Kind::by_name("skupper.io/v2alpha1", "Site").unwrap());
    let start = store.read().revision();
    let add = |n: usize| {
        let site = json!({"metadata": {"name": format!("s{n}")}, "spec": "x".repeat(3 << 20)});
        let draft = Draft::new(kind, Some("default"), site).unwrap();
        store.write().create(&ClusterName::root(), draft, Mode::Client).unwrap();
    };
    let first_event =
        async || store.watch(all_of(kind), Start::After(start), None, false).next().await.unwrap();
    (0..21).for_each(add);
    assert!(first_event().await.starts_with(br#"{"type":"ADDED""#));
    add(21);
    assert!(first_event().await.starts_with(br#"{"type":"ERROR""#));
}

#[tokio::test]
async fn a_watcher_that_stops_reading_holds_up_no_writer_and_is_dropped() {
    let (store, kind) = (new_store(), Kind::by_name("v1", "ConfigMap").unwrap());
    let start = store.read().revision();
    let [mut slow, mut stalled] =
        [(); 2].map(|()| store.watch(all_of(kind), Start::After(start), None, false));
    let add = |n: usize| {
        let map = json!({"metadata": {"name": format!("m{n}")}});
        let draft = Draft::new(kind, Some("default"), map).unwrap();
        store.write().create(&ClusterName::root(), draft, Mode::Client).unwrap();
    };
    (0..100).for_each(add);
    assert!(slow.next().await.unwrap().starts_with(br#"{"type":"ADDED""#));
    add(100);
    assert!(stalled.next().await.unwrap().starts_with(br#"{"type":"ERROR""#));
    assert_eq!(stalled.next().await, None);
}
