//! Strategies for workspace trees and their histories.
//!
//! All draw on the same few names, so that paths hit workspaces and links form loops. A workspace's
//! cluster is named after its path, so removing one workspace changes no other, and cases shrink well.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Event, Tree};
use crate::resolve::MAX_LINKS;
use crate::workspace::{LogicalCluster, Mount, MountType, Phase, PickedResource, Shard, Workspace};
use crate::{ClusterName, WatchEvent, WorkspacePath};

pub(super) const NAMES: &[&str] = &["a", "b"];

/// The segments below root.
type Place = Vec<&'static str>;

#[derive(Clone, Debug)]
enum Shape {
    Plain,
    Proxy(&'static str),
    Link(WorkspacePath),
    Redirect(String),
    Picked,
    OnShard,
    InPhase(Phase),
    /// A mount whose target is itself.
    Loop(MountType),
    /// A redirect, and after it as many links as use up a resolution's steps. They end at one more
    /// link, which is called `closed`.
    Chain,
    /// Its cluster does not exist.
    Dangling,
}

fn place(depth: std::ops::RangeInclusive<usize>) -> impl Strategy<Value = Place> {
    vec(select(NAMES), depth)
}

fn path_of(start: ClusterName, below: &[&str]) -> WorkspacePath {
    below.iter().fold(start.into(), |path: WorkspacePath, name| path.join(name).unwrap_or(path))
}

/// `root`, or `c-a-b` for `root:a:b`.
pub(super) fn cluster_of(place: &[&str]) -> ClusterName {
    format!("c-{}", place.join("-")).parse().unwrap_or(ClusterName::root())
}

/// Paths that often lead somewhere in a [`tree`]: from root, and from a cluster's own name.
pub fn tree_path() -> impl Strategy<Value = WorkspacePath> {
    let start = prop_oneof![5 => Just(Vec::new()), 1 => place(1..=2)];
    let below = prop_oneof![4 => place(0..=1), 3 => place(1..=2), 1 => place(3..=3)];
    (start, below).prop_map(|(start, below)| path_of(cluster_of(&start), &below))
}

fn shape() -> impl Strategy<Value = Shape> {
    const TARGETS: &[&str] = &[
        "https://mount.example",
        "https://mount.example/clusters/far",
        "https://unlisted.example",
        "http://mount.example",
    ];
    let redirect = prop_oneof![
        tree_path().prop_map(|path| format!("/clusters/{path}")),
        select(TARGETS).prop_map(String::from)
    ];
    prop_oneof![
        3 => Just(Shape::Plain),
        4 => select(TARGETS).prop_map(Shape::Proxy),
        3 => tree_path().prop_map(Shape::Link),
        3 => redirect.prop_map(Shape::Redirect),
        2 => Just(Shape::Picked),
        1 => Just(Shape::OnShard),
        1 => select(vec![Phase::Unavailable, Phase::Scheduling]).prop_map(Shape::InPhase),
        2 => select(vec![MountType::LogicalCluster, MountType::Redirect]).prop_map(Shape::Loop),
        1 => Just(Shape::Chain),
        1 => Just(Shape::Dangling),
    ]
}

/// The objects of one workspace, of which there is at least one.
fn objects(place: &[&str], shape: Shape) -> Vec<Event> {
    let own = cluster_of(place);
    let cluster = |object| Event::LogicalCluster(WatchEvent::Apply(own.clone(), object));
    let Some((name, parent)) = place.split_last() else {
        return vec![cluster(LogicalCluster::local())];
    };
    let mut events = Vec::new();
    let mut workspace = Workspace::new(*name);
    let mut mount = |type_, url: String| {
        workspace.spec.url = Some(url);
        workspace.spec.mount = Some(Mount::new(type_));
    };
    match &shape {
        Shape::Proxy(url) => mount(MountType::Proxy, (*url).into()),
        Shape::Link(path) => mount(MountType::LogicalCluster, format!("/clusters/{path}")),
        Shape::Redirect(url) => mount(MountType::Redirect, url.clone()),
        Shape::Loop(type_) => {
            mount(type_.clone(), format!("/clusters/{}", path_of(ClusterName::root(), place)))
        }
        Shape::Picked => {
            mount(MountType::Proxy, "https://mount.example".into());
            let picks =
                vec![PickedResource::new("", "pods"), PickedResource::new("apps", "deployments")];
            workspace.spec.mount.get_or_insert_default().resources = Some(picks);
            events.push(cluster(LogicalCluster::local()));
        }
        Shape::OnShard => {
            events.push(Event::Shard(WatchEvent::Apply(
                ClusterName::root(),
                Shard::new("s", "https://shard.example"),
            )));
            events.push(cluster(LogicalCluster::on_shard("s")));
        }
        Shape::Plain | Shape::InPhase(_) => events.push(cluster(LogicalCluster::local())),
        Shape::Chain => mount(MountType::Redirect, format!("/clusters/{}:l1", cluster_of(parent))),
        Shape::Dangling => {}
    }
    if !events.is_empty() || workspace.spec.mount.is_none() {
        workspace.spec.cluster = Some(own);
    }
    if let Shape::InPhase(phase) = &shape {
        workspace.status.phase = Some(phase.clone());
    }
    let links = matches!(shape, Shape::Chain).then(|| chain(&cluster_of(parent)));
    let workspaces = links.into_iter().flatten().chain([workspace]);
    events.extend(workspaces.map(|it| Event::Workspace(WatchEvent::Apply(cluster_of(parent), it))));
    events
}

fn chain(parent: &ClusterName) -> Vec<Workspace> {
    let names = Vec::from_iter((1..MAX_LINKS).map(|at| format!("l{at}")).chain(["closed".into()]));
    let targets =
        names.iter().skip(1).map(|next| format!("{parent}:{next}")).chain(["root".into()]);
    Vec::from_iter(names.iter().zip(targets).map(|(name, target)| {
        let mut link = Workspace::new(name);
        link.spec.url = Some(format!("/clusters/{target}"));
        link.spec.mount = Some(Mount::new(MountType::LogicalCluster));
        link
    }))
}

/// Trees under `root` with every sort of workspace: plain, on a shard, unavailable, unscheduled and
/// dangling; proxies, links, redirects, cherry-picked resources, long chains and loops. They shrink to `root` alone.
///
/// Mounts lead to the hosts `mount.example` and `unlisted.example`, and the shard is `shard.example`.
pub fn tree() -> impl Strategy<Value = Tree> {
    let workspace = (prop_oneof![2 => place(1..=1), 1 => place(2..=2)], shape());
    vec(workspace, 0..=5).prop_map(|workspaces| {
        let mut places = std::collections::BTreeMap::from([(Vec::new(), Shape::Plain)]);
        for (place, shape) in workspaces {
            places
                .entry(place.split_last().map_or(Vec::new(), |(_, parent)| parent.to_vec()))
                .or_insert(Shape::Plain);
            places.insert(place, shape);
        }
        Tree::from_events(&Vec::from_iter(
            places.into_iter().flat_map(|(place, shape)| objects(&place, shape)),
        ))
    })
}

fn applied() -> impl Strategy<Value = Event> {
    const URLS: &[&str] = &["https://shard.example", "https://moved.example/base", "not a URL"];
    let of_workspace = (place(0..=2), shape(), any::<prop::sample::Index>())
        .prop_map(|(place, shape, pick)| pick.get(&objects(&place, shape)).clone());
    let shard = (place(0..=1), select(URLS)).prop_map(|(place, url)| {
        Event::Shard(WatchEvent::Apply(cluster_of(&place), Shard::new("s", url)))
    });
    prop_oneof![8 => of_workspace, 1 => shard]
}

/// Histories of applies, deletes and relists in any order, a child before its parent too. Every
/// relist in one is finished.
pub fn history() -> impl Strategy<Value = Vec<Event>> {
    let step = prop_oneof![
        10 => applied().prop_map(|event| vec![event]),
        3 => applied().prop_map(|event| Vec::from_iter(recast(event, Recast::Delete))),
        1 => (applied(), vec(applied(), 0..12)).prop_map(|(kind, listed)| {
            let same_kind = |event: &Event| std::mem::discriminant(event) == std::mem::discriminant(&kind);
            let listed = listed.into_iter().filter(same_kind).filter_map(|event| recast(event, Recast::Listed));
            recast(kind.clone(), Recast::Start).into_iter().chain(listed).chain(recast(kind.clone(), Recast::Done)).collect()
        }),
    ];
    vec(step, 0..30).prop_map(|steps| steps.concat())
}

#[derive(Clone, Copy)]
enum Recast {
    Delete,
    Start,
    Listed,
    Done,
}

/// Makes another event of an `Apply`, for the same kind and object.
fn recast(event: Event, into: Recast) -> Option<Event> {
    fn change<T>(event: WatchEvent<T>, into: Recast) -> Option<WatchEvent<T>> {
        let WatchEvent::Apply(cluster, object) = event else {
            return None;
        };
        Some(match into {
            Recast::Delete => WatchEvent::Delete(cluster, object),
            Recast::Start => WatchEvent::RelistStart,
            Recast::Listed => WatchEvent::RelistApply(cluster, object),
            Recast::Done => WatchEvent::RelistDone,
        })
    }
    match event {
        Event::Shard(event) => change(event, into).map(Event::Shard),
        Event::LogicalCluster(event) => change(event, into).map(Event::LogicalCluster),
        Event::Workspace(event) => change(event, into).map(Event::Workspace),
    }
}
