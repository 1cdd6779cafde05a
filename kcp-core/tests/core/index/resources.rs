//! What the index costs, and how it behaves beside its writer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use allocation_counter::measure;
use kcp_core::WatchEvent::{self, Apply, Delete, RelistApply, RelistDone, RelistStart};
use kcp_core::index::IndexWriter;
use kcp_core::resolve::Route;
use kcp_core::workspace::{LogicalCluster, Shard, Workspace};
use kcp_core::{ClusterName, RequestedCluster};

use super::{PODS, resolver, synced, workspace};
use crate::common::get;

/// Hash tables come in powers of two, so this many fill theirs exactly as a million do.
const SIXTEENTH_OF_A_MILLION: usize = 62_500;

fn cluster(number: usize) -> ClusterName {
    if number == 0 { ClusterName::root() } else { format!("{number:016x}").parse().unwrap() }
}

/// Workspace `number`, in a tree where each has ten children, with its parent.
fn child(number: usize) -> (ClusterName, Workspace) {
    let mut workspace = Workspace::new(format!("w{number}"));
    workspace.spec.cluster = Some(cluster(number));
    (cluster((number - 1) / 10), workspace)
}

#[derive(Clone, Copy)]
enum Change {
    Add,
    Remove,
}

fn change(writer: &mut IndexWriter, change: Change, numbers: impl Iterator<Item = usize>) {
    fn event<T>(change: Change, (cluster, object): (ClusterName, T)) -> WatchEvent<T> {
        match change {
            Change::Add => Apply(cluster, object),
            Change::Remove => Delete(cluster, object),
        }
    }
    for number in numbers {
        let (parent, workspace) = child(number);
        let owned = LogicalCluster::local().with_owner(&parent, &workspace);
        writer.apply(event(change, (cluster(number), owned)));
        writer.apply(event(change, (parent, workspace)));
    }
}

fn with_root() -> IndexWriter {
    let (mut writer, _) = synced();
    writer.apply(Apply(ClusterName::root(), LogicalCluster::local()));
    writer
}

#[test]
fn a_workspace_with_its_cluster_takes_at_most_200_bytes_and_deleting_gives_them_back() {
    const ALL: usize = SIXTEENTH_OF_A_MILLION;
    const FEW: usize = ALL / 100;
    let mut writer = with_root();
    let mut held = measure(|| change(&mut writer, Change::Add, 1..=ALL)).bytes_current;
    assert_eq!(writer.reader().count::<Workspace>(), ALL);
    assert!(held <= 200 * ALL as i64, "{} bytes each", held / ALL as i64);

    held += measure(|| change(&mut writer, Change::Remove, FEW + 1..=ALL)).bytes_current;
    assert!(held <= 400 * FEW as i64, "{held} bytes for {FEW} workspaces");
    held += measure(|| change(&mut writer, Change::Remove, 1..=FEW)).bytes_current;
    assert!(held <= 16 * 1024, "{held} bytes for none");
    assert_eq!(writer.reader().count::<Workspace>(), 0);
    assert_eq!(writer.reader().count::<LogicalCluster>(), 1);
}

#[test]
fn an_empty_relist_frees_every_kind() {
    let mut writer = with_root();
    let held = measure(|| {
        change(&mut writer, Change::Add, 1..=3000);
        for number in 0..1000 {
            let shard = Shard::new(format!("s{number}"), "https://s.example.com");
            writer.apply(Apply(ClusterName::root(), shard));
        }
        [RelistStart, RelistDone].into_iter().for_each(|event| writer.apply::<Shard>(event));
        [RelistStart, RelistDone].into_iter().for_each(|event| writer.apply::<Workspace>(event));
        [RelistStart, RelistDone].into_iter().for_each(|e| writer.apply::<LogicalCluster>(e));
    });
    assert!(held.bytes_current <= 4096, "{held:?}");
}

#[test]
fn churn_does_not_grow_the_index() {
    let mut writer = with_root();
    change(&mut writer, Change::Add, 1..=100);
    let held = measure(|| {
        for number in 101..10_000 {
            change(&mut writer, Change::Add, number..=number);
            change(&mut writer, Change::Remove, number..=number);
            let shard = Shard::new("s", format!("https://s{number}.example.com"));
            writer.apply(Apply(ClusterName::root(), shard));
        }
    });
    assert!(held.bytes_current <= 64 * 1024, "{held:?}");
}

#[test]
fn resolving_allocates_nothing() {
    let mut writer = with_root();
    change(&mut writer, Change::Add, 1..=1200);
    writer.apply(Apply(ClusterName::root(), Shard::new("s", "https://s.example.com")));
    writer.apply(Apply(cluster(2), LogicalCluster::on_shard("s")));
    for (name, type_, url) in
        [("link", "LogicalCluster", "/clusters/root:w1"), ("far", "Proxy", "https://example.com")]
    {
        let object = serde_json::json!({"spec": {"URL": url, "mount": {"type": type_}}});
        writer.apply(Apply(cluster(0), workspace(name, object)));
    }
    let paths = ["root:w1:w11:w111:w1111", "root:link:w11", "root:w2", "root:far", "root:none"];
    let paths = paths.map(|path| path.parse::<RequestedCluster>().unwrap());
    let (resolver, request) = (resolver(writer.reader()), get(PODS));
    let resolve_all = || paths.each_ref().map(|path| resolver.resolve(path, &request));
    // A thread's first read registers it with the tables.
    assert!(matches!(
        resolve_all().each_ref().map(|resolution| resolution.route()),
        [Route::Serve(_), Route::Serve(_), Route::Proxy(_), Route::Proxy(_), Route::Refuse(_)]
    ));
    assert_eq!(measure(|| drop(resolve_all())).count_total, 0);
}

/// Repeats `write` for at least `rounds`, and until two readers have read many times, and returns their refusals.
fn refusals_beside(
    mut writer: IndexWriter,
    path: &str,
    rounds: usize,
    mut write: impl FnMut(&mut IndexWriter, usize),
) -> usize {
    let (resolver, path, request) = (resolver(writer.reader()), path.parse().unwrap(), get(PODS));
    let (done, reads) = (AtomicBool::new(false), AtomicUsize::new(0));
    thread::scope(|scope| {
        let readers = [(); 2].map(|()| {
            scope.spawn(|| {
                let mut refusals = 0;
                while !done.load(SeqCst) {
                    let resolution = resolver.resolve(&path, &request);
                    refusals += usize::from(matches!(resolution.route(), Route::Refuse(_)));
                    reads.fetch_add(1, SeqCst);
                }
                refusals
            })
        });
        // Readers must be told to stop even if the writer panics, and the other way round.
        let written = catch_unwind(AssertUnwindSafe(|| {
            let busy = |round| round < rounds || reads.load(SeqCst) < 10_000;
            let stopped = || readers.iter().any(|reader| reader.is_finished());
            for round in (0..).take_while(|&round| busy(round) && !stopped()) {
                write(&mut writer, round);
            }
        }));
        done.store(true, SeqCst);
        written.unwrap();
        readers.map(|reader| reader.join().unwrap()).iter().sum()
    })
}

#[test]
fn readers_see_no_gap_while_the_tables_grow_shrink_and_are_relisted() {
    let mut writer = with_root();
    change(&mut writer, Change::Add, [1, 11, 111].into_iter());
    let refusals = refusals_beside(writer, "root:w1:w11:w111", 12, |writer, _| {
        change(writer, Change::Add, 200..1000);
        writer.apply::<Workspace>(RelistStart);
        writer.apply::<LogicalCluster>(RelistStart);
        writer.apply(RelistApply(cluster(0), LogicalCluster::local()));
        for number in [111, 11, 1] {
            let (parent, workspace) = child(number);
            writer.apply(RelistApply(parent, workspace));
            writer.apply(RelistApply(cluster(number), LogicalCluster::local()));
        }
        writer.apply::<Workspace>(RelistDone);
        writer.apply::<LogicalCluster>(RelistDone);
        assert_eq!(writer.reader().count::<Workspace>(), 3);
    });
    assert_eq!(refusals, 0);
}

#[test]
fn readers_see_no_gap_while_a_cluster_moves_and_shards_change_and_go() {
    let shard = |round: usize, host: &str| {
        Shard::new(format!("s{round}"), format!("https://{host}.example.com"))
    };
    let mut writer = with_root();
    change(&mut writer, Change::Add, 1..=1);
    let refusals = refusals_beside(writer, "root:w1", 5000, |writer, round| {
        writer.apply(Apply(cluster(0), shard(round + 1, "one")));
        writer.apply(Apply(cluster(1), LogicalCluster::on_shard(format!("s{}", round + 1))));
        writer.apply(Delete(cluster(0), shard(round, "")));
        writer.apply(Apply(cluster(0), shard(round + 1, "two")));
    });
    assert_eq!(refusals, 0);
}

#[test]
fn readers_see_no_gap_while_a_cluster_and_its_workspaces_move_between_sources() {
    let mut writer = with_root();
    change(&mut writer, Change::Add, [1, 11].into_iter());
    for shard in ["a", "b"] {
        writer.apply(Apply(cluster(0), Shard::new(shard, format!("https://{shard}.example.com"))));
    }
    let arrive = |writer: &mut IndexWriter, shard| {
        writer.apply_from(shard, Apply(cluster(1), LogicalCluster::local()));
        writer.apply_from(shard, Apply(cluster(1), child(11).1));
    };
    arrive(&mut writer, "b");
    writer.apply(Delete(cluster(1), LogicalCluster::local()));
    writer.apply(Delete(cluster(1), child(11).1));
    let refusals = refusals_beside(writer, "root:w1:w11", 2000, |writer, round| {
        let (to, from) = if round % 2 == 0 { ("a", "b") } else { ("b", "a") };
        arrive(writer, to);
        writer.apply_from(from, Delete(cluster(1), LogicalCluster::local()));
        [RelistStart, RelistDone]
            .into_iter()
            .for_each(|it| writer.apply_from::<Workspace>(from, it));
    });
    assert_eq!(refusals, 0);
}

#[test]
fn a_ca_bundle_that_many_workspaces_name_is_held_once_and_freed_with_the_last() {
    const SIZE: i64 = 1 << 20;
    let (mut writer, bundle) = (with_root(), "QUJD".repeat(SIZE as usize / 4));
    let mount = |number| {
        let mut workspace = Workspace::new(format!("m{number}"));
        workspace.spec.mount = Some(Default::default());
        workspace.spec.url = Some("https://example.com".into());
        workspace.spec.ca_bundle = Some(bundle.as_str().into());
        workspace
    };
    let mut held = measure(|| (0..500).for_each(|n| writer.apply(Apply(cluster(0), mount(n)))));
    assert!((SIZE / 2..3 * SIZE).contains(&held.bytes_current), "{held:?}");
    held += measure(|| {
        [RelistStart, RelistDone].into_iter().for_each(|e| writer.apply::<Workspace>(e))
    });
    assert!(held.bytes_current < SIZE / 2, "{held:?}");
}
