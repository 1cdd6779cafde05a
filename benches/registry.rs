//! The cluster registry at 10,000 and 100,000 Clusters. A view holds 20 of them at either size, so
//! its cost should barely differ between the two.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{hint::black_box, net::IpAddr, time::SystemTime};

use divan::{AllocProfiler, Bencher, counter::ItemsCount};
use kcp_core::workspace::{Mount, Workspace};
use kcp_core::{ClusterName, Condition, LabelSelector, WatchEvent};
use kcp_registry::{Catalog, Cluster, ClusterStatus, GlobalNamespace};

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

const SIZES: [usize; 2] = [10_000, 100_000];
const PER_NAMESPACE: usize = 10;

fn main() {
    divan::main();
}

/// The first ten are global. All are in one logical cluster, which is the hardest case for a view.
fn cluster(number: usize) -> Cluster {
    let namespace = match number / PER_NAMESPACE {
        0 => GlobalNamespace::default().to_string(),
        team => format!("team-{team}"),
    };
    Cluster::new(namespace, format!("cluster-{number}"))
        .with_label("env", if number.is_multiple_of(2) { "prod" } else { "dev" })
        .with_endpoint("0.0.0.0/0", "api.example.com")
        .with_endpoint("10.0.0.0/8", "10.0.0.1:6443")
}

fn relist(size: usize) -> Vec<WatchEvent<Cluster>> {
    let listed = (0..size).map(|n| WatchEvent::RelistApply(ClusterName::root(), cluster(n)));
    [WatchEvent::RelistStart].into_iter().chain(listed).chain([WatchEvent::RelistDone]).collect()
}

fn feed(catalog: &mut Catalog, events: Vec<WatchEvent<Cluster>>) -> usize {
    events.into_iter().map(|event| catalog.apply(event).len()).sum()
}

/// Built once for each size.
fn catalog(size: usize) -> MutexGuard<'static, Catalog> {
    static ALL: LazyLock<[Mutex<Catalog>; 2]> = LazyLock::new(Default::default);
    let slot = &ALL[usize::from(size == SIZES[1])];
    let mut catalog = slot.lock().unwrap_or_else(PoisonError::into_inner);
    if catalog.is_empty() {
        assert_eq!(feed(&mut catalog, relist(size)), size);
    }
    catalog
}

/// Goes round the tenants in a scattered order, so that no one path stays in the cache.
fn tenants(size: usize) -> impl FnMut() -> String {
    let mut turn = 0;
    move || {
        turn = (turn + 7919) % (size / PER_NAMESPACE - 1);
        format!("team-{}", turn + 1)
    }
}

fn bench_view(
    bencher: Bencher,
    size: usize,
    expected: usize,
    read: impl Fn(kcp_registry::View<'_>) -> usize,
) {
    let (catalog, root) = (catalog(size), ClusterName::root());
    let tenants = Mutex::new(tenants(size));
    bencher
        .with_inputs(|| tenants.lock().unwrap_or_else(PoisonError::into_inner)())
        .bench_local_refs(|tenant| assert_eq!(read(catalog.view(&root, tenant)), expected));
}

#[divan::bench(args = SIZES)]
fn list_a_view(bencher: Bencher, size: usize) {
    bench_view(bencher, size, 2 * PER_NAMESPACE, |view| view.iter().map(black_box).count());
}

#[divan::bench(args = SIZES)]
fn select_in_a_view(bencher: Bencher, size: usize) {
    let selector: LabelSelector = "env=prod".parse().unwrap_or_default();
    bench_view(bencher, size, PER_NAMESPACE, |view| view.select(&selector).count());
}

#[divan::bench(args = SIZES)]
fn get_a_global_cluster_by_its_bare_name(bencher: Bencher, size: usize) {
    bench_view(bencher, size, 1, |view| view.get(black_box("cluster-3")).iter().count());
}

#[divan::bench(args = SIZES)]
fn apply_a_heartbeat(bencher: Bencher, size: usize) {
    let mut catalog = catalog(size);
    let event = || {
        let mut cluster = cluster(size / 2);
        cluster.status.report(Condition::new(ClusterStatus::OK, true), SystemTime::now());
        WatchEvent::Apply(ClusterName::root(), cluster)
    };
    bencher.with_inputs(event).bench_local_values(|event| catalog.apply(event));
}

#[divan::bench(args = SIZES, sample_count = 5, sample_size = 1)]
fn relist_everything(bencher: Bencher, size: usize) {
    let mut catalog = catalog(size);
    bencher
        .counter(ItemsCount::new(size))
        .with_inputs(|| relist(size))
        .bench_local_values(|events| feed(&mut catalog, events));
}

#[divan::bench(args = SIZES)]
fn propagate_a_mount(bencher: Bencher, size: usize) {
    let (catalog, root, now) = (catalog(size), ClusterName::root(), SystemTime::now());
    let mut workspace = Workspace::new("prod");
    workspace.spec.mount.insert(Mount::default()).reference = Some(cluster(size / 3).mount_ref());
    bencher.bench_local(|| catalog.propagate_mount(&root, &mut workspace, None, now));
}

#[divan::bench]
fn choose_an_endpoint(bencher: Bencher) {
    let (cluster, client) = (cluster(0), IpAddr::from([10, 1, 2, 3]));
    bencher.bench(|| black_box(&cluster).server_for(Some(black_box(client))));
}
