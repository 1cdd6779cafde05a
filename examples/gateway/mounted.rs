//! Watches each kind that some `spec.mount.ref` names, for as long as one does.
//!
//! Tenants choose those names, so none is put into a URL: a kind is watched only if root's discovery
//! lists it and it is not one of Kubernetes' own, whose objects are many and lead nowhere.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use kcp_core::{ClusterName, ObjectMeta, workspace::MountKind};
use kcp_examples::tree::mount_object;
use kcp_kube::{Client, Kind, RequestError};
use kcp_registry::Cluster;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::feed::{Feed, place};
use crate::tree::SourceName;

/// The time between two looks at which kinds are named, and at which are installed.
const PAUSE: Duration = Duration::from_millis(200);
const REDISCOVER: Duration = Duration::from_secs(3);

/// The most kinds that are watched on account of one tenant's mounts.
const KINDS_PER_TENANT: usize = 8;

const NOT_READABLE: &str = "the gateway cannot watch its kind";
pub const TOO_MANY: &str = "the mounts of this tenant name too many kinds";

struct Watched {
    has_failed: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

/// Never ends.
pub async fn run(feed: &Feed, name: &SourceName, client: &Client) {
    let (mut served, mut discovered) = (BTreeMap::new(), None::<Instant>);
    let mut watched = BTreeMap::<MountKind, Watched>::new();
    loop {
        let has_new = |source: &crate::source::Source| {
            source.tracker.kinds().any(|it| !watched.contains_key(it))
        };
        let (is_listed, has_new) =
            feed.tree.change(name, |it, _| (it.is_listed(), has_new(it))).unwrap_or_default();
        if has_new && discovered.is_none_or(|at| at.elapsed() >= REDISCOVER) {
            match discover(&feed.root, &served).await {
                Ok(found) => served = found,
                Err(error) => tracing::warn!("cannot discover the kinds that mounts name: {error}"),
            }
            discovered = Some(Instant::now());
        }
        let states = feed.tree.change(name, |source, _| {
            let (mut charged, mut states) = (HashMap::<_, usize>::new(), BTreeMap::new());
            let mut kinds = Vec::from_iter(served.keys());
            // What is watched stays so.
            kinds.sort_by_key(|kind| !watched.contains_key(*kind));
            for kind in
                kinds.into_iter().filter(|kind| source.tracker.referrers(kind).next().is_some())
            {
                let mut tenants =
                    source.tracker.referrers(kind).map(|it| feed.tree.tenant(it.parent()));
                let payer = tenants
                    .find(|it| charged.get(it).is_none_or(|&count| count < KINDS_PER_TENANT));
                let payer = payer.map(|payer| *charged.entry(payer).or_default() += 1);
                let has_failed = watched.get(kind).is_some_and(|it| it.has_failed.load(Relaxed));
                states.insert(
                    kind.clone(),
                    payer.map_or(Some(TOO_MANY), |()| has_failed.then_some(NOT_READABLE)),
                );
            }
            states
        });
        let states = states.unwrap_or_default();
        let is_wanted = |kind: &MountKind| states.get(kind).is_some_and(|it| *it != Some(TOO_MANY));
        watched.retain(|kind, _| is_wanted(kind));
        for (named, kind) in served.iter().filter(|(named, _)| is_wanted(named)) {
            watched.entry(named.clone()).or_insert_with(|| {
                follow(feed.clone(), name.clone(), client.clone(), named.clone(), kind.clone())
            });
        }
        if is_listed && discovered.is_some() {
            feed.tree.change(name, |source, index| source.set_kinds(index, states));
        }
        sleep(PAUSE).await;
    }
}

fn follow(feed: Feed, name: SourceName, client: Client, named: MountKind, kind: Kind) -> Watched {
    let has_failed = Arc::new(AtomicBool::new(false));
    let failed = Arc::clone(&has_failed);
    let task = tokio::spawn(async move {
        let mut events = client.watch_raw(feed.identified(kind).await).with_errors();
        while let Some(event) = events.next().await {
            failed.fetch_or(event.is_err(), Relaxed);
            if let Some(event) =
                event.ok().and_then(|event| place(client.style(), event, |it| it.namespace()))
            {
                let event = event.map(|it| {
                    let namespace = it.namespace().unwrap_or_default();
                    (ObjectMeta::namespaced(namespace, it.name()), mount_object(&named, it.json()))
                });
                feed.tree.change(&name, |source, index| source.apply_object(index, &named, event));
            }
        }
    });
    Watched { has_failed, _task: AbortOnDropHandle::new(task) }
}

async fn discover(
    root: &Client,
    known: &BTreeMap<MountKind, Kind>,
) -> Result<BTreeMap<MountKind, Kind>, RequestError> {
    let (mut served, cluster) = (BTreeMap::new(), ClusterName::root());
    let is_custom = |group: &str| {
        group == Cluster::GROUP || (group.contains('.') && !group.ends_with(".k8s.io"))
    };
    let groups = root.get::<APIGroupList>(&cluster, "/apis").await?.groups;
    for version in
        groups.iter().filter(|group| is_custom(&group.name)).flat_map(|group| &group.versions)
    {
        let api_version = &version.group_version;
        // One API that is down must not hide the others, nor end its own mounts.
        let Ok(list) = root.get::<APIResourceList>(&cluster, &format!("/apis/{api_version}")).await
        else {
            let own = known.iter().filter(|(kind, _)| kind.api_version() == api_version);
            served.extend(own.map(|(named, kind)| (named.clone(), kind.clone())));
            continue;
        };
        for resource in list.resources.iter().filter(|it| !it.name.contains('/')) {
            served.insert(
                MountKind::new(api_version, &resource.kind),
                Kind::new(api_version, &resource.kind, &resource.name),
            );
        }
    }
    Ok(served)
}
