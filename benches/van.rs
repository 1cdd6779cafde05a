//! VAN selection, and updates to the incremental state, among 10,000 and 100,000 endpoints.
//!
//! Each namespace has 10 endpoints. The benchmarks that count items touch them all; the others
//! should take the same time at both sizes.

use std::sync::LazyLock;

use divan::{Bencher, black_box, counter::ItemsCount};
use kcp_core::{ClusterName, ObjectMeta, WatchEvent};
use kcp_van::{
    Endpoint, Kind, MultiTenantSite, NetworkAttach, Object, Site, Van, VanName, VanSpec, VanState,
};

#[global_allocator]
static ALLOCATOR: divan::AllocProfiler = divan::AllocProfiler::system();

const PER_NAMESPACE: usize = 10;

/// `cargo test` only checks that each benchmark runs, and does so without optimization.
static SIZES: LazyLock<Vec<usize>> =
    LazyLock::new(|| match std::env::args().any(|argument| argument == "--bench") {
        true => vec![10_000, 100_000],
        false => vec![100],
    });

fn main() {
    divan::main();
}

fn meta(namespace: usize, name: &str) -> ObjectMeta {
    ObjectMeta::namespaced(format!("team-{namespace}"), name)
}

#[expect(clippy::expect_used, reason = "the name is a DNS label")]
fn van(number: usize) -> VanSpec {
    VanSpec::new(format!("van-{number}").parse::<VanName>().expect("a VAN name"))
}

fn attach(name: &str) -> Object {
    NetworkAttach::new(ObjectMeta::named(name), "team-0", "edge").into()
}

/// Every other one names its VAN, and the rest take their namespace's.
fn endpoints(count: usize) -> impl Iterator<Item = Endpoint> {
    (0..count).map(|index| {
        let (namespace, name) = (index / PER_NAMESPACE, format!("service-{index}"));
        let endpoint = Endpoint::listener(meta(namespace, &name), &name);
        if index % 2 == 0 { endpoint } else { endpoint.with_van(van(namespace % 100)) }
    })
}

fn apply(state: &mut VanState, object: Object) -> usize {
    state.apply(object.kind(), WatchEvent::Apply(ClusterName::root(), object)).len()
}

fn delete(state: &mut VanState, object: Object) -> usize {
    state.apply(object.kind(), WatchEvent::Delete(ClusterName::root(), object)).len()
}

fn state(count: usize) -> VanState {
    let mut state = VanState::new();
    apply(&mut state, MultiTenantSite::new(meta(0, "edge")).into());
    apply(&mut state, attach("default"));
    for namespace in 0..count / PER_NAMESPACE {
        apply(&mut state, Van::new(meta(namespace, "default"), van(namespace)).into());
    }
    for endpoint in endpoints(count) {
        apply(&mut state, endpoint.into());
    }
    assert_eq!(state.outcomes().filter(|(_, outcome)| outcome.is_ok()).count(), count);
    state
}

/// Creates and deletes `object`, each of which changes `changes` endpoints.
fn come_and_go(bencher: Bencher, mut state: VanState, object: Object, changes: usize) {
    bencher.with_inputs(|| (object.clone(), object.clone())).bench_local_values(|(new, old)| {
        assert_eq!((apply(&mut state, new), delete(&mut state, old)), (changes, changes));
    });
}

/// By the longest way: no Site, a VAN object, the default NetworkAttach, its MultiTenantSite.
#[divan::bench(args = SIZES.iter().copied())]
fn select_one(bencher: Bencher, count: usize) {
    let (state, endpoint) = (state(count), Endpoint::listener(meta(1, "db"), "db"));
    bencher.bench(|| state.topology().select(&ClusterName::root(), black_box(&endpoint)));
}

#[divan::bench(args = SIZES.iter().copied())]
fn endpoint_comes_and_goes(bencher: Bencher, count: usize) {
    come_and_go(bencher, state(count), Endpoint::listener(meta(1, "db"), "db").into(), 1);
}

#[divan::bench(args = SIZES.iter().copied())]
fn site_comes_and_goes(bencher: Bencher, count: usize) {
    come_and_go(bencher, state(count), Site::new(meta(1, "west")).into(), PER_NAMESPACE / 2);
}

#[divan::bench(args = SIZES.iter().copied())]
fn attach_of_one_endpoint_comes_and_goes(bencher: Bencher, count: usize) {
    let mut state = state(count);
    let van = van(1).with_network_attach("rare");
    apply(&mut state, Endpoint::listener(meta(1, "db"), "db").with_van(van).into());
    come_and_go(bencher, state, attach("rare"), 1);
}

/// Every endpoint depends on it, and none changes.
#[divan::bench(args = SIZES.iter().copied())]
fn default_attach_is_seen_again(bencher: Bencher, count: usize) {
    let mut state = state(count);
    let bencher = bencher.with_inputs(|| attach("default"));
    bencher.bench_local_values(|attach| assert_eq!(apply(&mut state, attach), 0));
}

#[divan::bench(args = SIZES.iter().copied(), sample_count = 10)]
fn default_attach_goes_and_comes(bencher: Bencher, count: usize) {
    let mut state = state(count);
    bencher.counter(ItemsCount::new(2 * count)).bench_local(|| {
        assert_eq!(delete(&mut state, attach("default")), count);
        assert_eq!(apply(&mut state, attach("default")), count);
    });
}

#[divan::bench(args = SIZES.iter().copied(), sample_count = 10)]
fn relist_of_unchanged_endpoints(bencher: Bencher, count: usize) {
    let mut state = state(count);
    let item = |endpoint: Endpoint| WatchEvent::RelistApply(ClusterName::root(), endpoint.into());
    let bencher = bencher.with_inputs(|| endpoints(count).map(item).collect::<Vec<_>>());
    bencher.counter(ItemsCount::new(count)).bench_local_values(|items| {
        let events = [WatchEvent::RelistStart].into_iter().chain(items);
        for event in events.chain([WatchEvent::RelistDone]) {
            assert!(state.apply(Kind::Listener, event).is_empty());
        }
    });
}

/// What every event would cost without the incremental state.
#[divan::bench(args = SIZES.iter().copied(), sample_count = 10)]
fn select_all(bencher: Bencher, count: usize) {
    let (state, endpoints) = (state(count), Vec::from_iter(endpoints(count)));
    bencher.counter(ItemsCount::new(count)).bench(|| {
        for endpoint in &endpoints {
            black_box(state.topology().select(&ClusterName::root(), endpoint));
        }
    });
}
