//! The workspace index at 100,000 and 1,000,000 workspaces, each with a cluster of its own.

#![expect(clippy::expect_used, reason = "a benchmark with broken input must not report a figure")]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{hint::black_box, thread};

use divan::{AllocProfiler, Bencher, counter::ItemsCount};
use kcp_benches::{Tree, is_measuring};
use kcp_core::WatchEvent::{Apply, Delete};
use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::{Resolver, Route};
use kcp_core::workspace::{LogicalCluster, Workspace};
use kcp_core::{ClusterName, RequestInfo, RequestedCluster};

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

const SIZES: [u64; 2] = [100_000, 1_000_000];
/// How many workspaces lie between root and the end of a path.
const DEPTH: u32 = 4;

fn main() {
    divan::main();
}

/// The narrowest tree that is no deeper than [`DEPTH`].
fn tree(size: u64) -> Tree {
    let size = if is_measuring() { size } else { size / 500 };
    let fan_out = (2..size).find(|fan_out| fan_out.pow(DEPTH) >= size).expect("a wide enough tree");
    Tree { size, fan_out }
}

/// Four events, which add a workspace with its cluster and delete both again.
fn churn(number: u64) -> impl FnOnce(&mut IndexWriter) {
    let cluster: ClusterName = format!("churn-{number}").parse().expect("a valid name");
    let (mut workspace, local) = (Workspace::new(cluster.as_str()), LogicalCluster::local());
    workspace.spec.cluster = Some(cluster.clone());
    move |writer| {
        writer.apply(Apply(cluster.clone(), &local));
        writer.apply(Apply(ClusterName::root(), &workspace));
        writer.apply(Delete(ClusterName::root(), &workspace));
        writer.apply(Delete(cluster, &local));
    }
}

fn resolve_random_paths(bencher: Bencher, tree: Tree, index: Index) {
    let resolver = Resolver::new(index);
    let request = RequestInfo::parse(&http::Method::GET, "/api/v1/pods").expect("a valid request");
    let mut paths = tree.random_paths(1 + DEPTH as usize).flat_map(|path| path.parse());
    bencher.with_inputs(|| paths.next().expect("a path")).bench_local_refs(
        |path: &mut RequestedCluster| {
            assert!(matches!(black_box(resolver.resolve(path, &request)).route(), Route::Serve(_)));
        },
    );
}

#[divan::bench(args = SIZES, sample_size = 2000)]
fn resolve(bencher: Bencher, size: u64) {
    let tree = tree(size);
    resolve_random_paths(bencher, tree, tree.index().reader());
}

#[divan::bench(args = SIZES, sample_size = 2000)]
fn resolve_beside_a_busy_writer(bencher: Bencher, size: u64) {
    /// Stops the writer even if a lookup fails.
    struct Stop<'a>(&'a AtomicBool);

    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let (tree, stopped) = (tree(size), AtomicBool::new(false));
    let mut writer = tree.index();
    let index = writer.reader();
    thread::scope(|scope| {
        let _stop = Stop(&stopped);
        let numbers = (0..).take_while(|_| !stopped.load(Relaxed));
        scope.spawn(|| numbers.for_each(|number| churn(number)(&mut writer)));
        resolve_random_paths(bencher, tree, index);
    });
}

#[divan::bench(args = SIZES, sample_size = 500)]
fn write_events(bencher: Bencher, size: u64) {
    let (mut writer, mut numbers) = (tree(size).index(), 0..);
    bencher
        .counter(ItemsCount::new(4u64))
        .with_inputs(|| churn(numbers.next().expect("a number")))
        .bench_local_values(|churn| churn(&mut writer));
}

/// Making the objects is included.
#[divan::bench(args = SIZES, sample_count = 3, sample_size = 1)]
fn fill(bencher: Bencher, size: u64) {
    let tree = tree(size);
    bencher.counter(ItemsCount::new(tree.size)).bench_local(|| tree.index());
}
