//! Where a request should go, worked out from a generated tree's objects with none of the resolver's code.

use std::collections::BTreeMap;

use kcp_core::resolve::{MAX_LINKS, WorkspaceRef};
use kcp_core::testing::{Event, Tree};
use kcp_core::workspace::{MountType, Phase, Workspace};
use kcp_core::{ClusterName, RequestInfo, RequestedCluster, WatchEvent};

use super::question::Place;

/// The only origin that [`World::policy`](super::World::policy) lets a mount name.
const ALLOWED: &str = "https://mount.example";

#[derive(Debug)]
pub(super) enum Goes {
    Here(Place),
    Away(Backend),
    Redirected(WorkspaceRef),
    /// With what is wrong with its workspace.
    Nowhere(&'static str),
}

#[derive(Debug)]
pub(super) struct Backend {
    pub(super) place: Place,
    /// The URL that the request's own path follows.
    pub(super) base: String,
}

#[derive(Debug)]
pub(super) struct Expected {
    pub(super) goes: Goes,
    /// A mount whose discovery may be merged into the answer.
    pub(super) discovery: Option<Backend>,
    /// The Workspace at which the way ends, redirects followed, with its cluster. There is none if the
    /// way leads through it to another place.
    pub(super) end: Option<(WorkspaceRef, Option<ClusterName>)>,
}

impl Expected {
    pub(super) fn place(&self) -> Option<Place> {
        match &self.goes {
            Goes::Here(place) | Goes::Away(Backend { place, .. }) => Some(place.clone()),
            Goes::Redirected(mount) => Some(Place::Mount(mount.clone())),
            Goes::Nowhere(_) => None,
        }
    }
}

#[derive(Default)]
struct Model {
    /// Each cluster, with the name of its shard.
    clusters: BTreeMap<ClusterName, Option<String>>,
    shards: BTreeMap<String, String>,
    workspaces: BTreeMap<(ClusterName, String), Workspace>,
}

/// What one request has met so far.
#[derive(Default)]
struct Way {
    links: usize,
    met: Vec<(WorkspaceRef, Option<ClusterName>)>,
    ends_at_last: bool,
    discovery: Option<Backend>,
}

pub(super) fn expect(tree: &Tree, cluster: &RequestedCluster, request: &RequestInfo) -> Expected {
    let mut model = Model::default();
    for event in tree.events() {
        match event {
            Event::Shard(WatchEvent::Apply(_, shard)) => {
                model.shards.insert(shard.metadata.name, shard.spec.base_url);
            }
            Event::LogicalCluster(WatchEvent::Apply(name, cluster)) => {
                model.clusters.insert(name, cluster.shard().map(Into::into));
            }
            Event::Workspace(WatchEvent::Apply(parent, workspace)) => {
                model.workspaces.insert((parent, workspace.metadata.name.clone()), workspace);
            }
            _ => {}
        }
    }
    let mut way = Way::default();
    let goes = match cluster {
        RequestedCluster::Path(path) => model.walk(path.as_str(), request, &mut way),
        _ => Goes::Here(Place::Wildcard),
    };
    let last = way.met.last().filter(|_| way.ends_at_last);
    let end = last.filter(|last| way.met.iter().skip_while(|it| it != last).all(|it| it == *last));
    Expected { goes, discovery: way.discovery, end: end.cloned() }
}

impl Model {
    fn walk(&self, path: &str, request: &RequestInfo, way: &mut Way) -> Goes {
        const UNKNOWN: Goes = Goes::Nowhere("does not exist");
        let mut segments = path.split(':');
        let mut at = segments.next().and_then(|name| name.parse::<ClusterName>().ok());
        way.ends_at_last = false;
        while let Some((cluster, shard)) = at.and_then(|name| self.clusters.get_key_value(&name)) {
            let Some(name) = segments.next() else {
                let place = Place::Cluster(cluster.clone());
                return match shard.as_ref().map(|shard| self.shards.get(shard)) {
                    None => Goes::Here(place),
                    Some(None) => UNKNOWN,
                    Some(Some(url)) => {
                        Goes::Away(Backend { place, base: format!("{url}/clusters/{cluster}") })
                    }
                };
            };
            let Some(Workspace { spec, status, .. }) =
                self.workspaces.get(&(cluster.clone(), name.into()))
            else {
                break;
            };
            let own = WorkspaceRef::new(cluster.clone(), name);
            way.met.push((own.clone(), spec.cluster.clone()));
            way.ends_at_last = true;
            if status.phase.as_ref().is_some_and(|phase| *phase != Phase::Ready) {
                return Goes::Nowhere("is not ready");
            }
            at = spec.cluster.clone();
            let (Some(mount), Some(url)) = (&spec.mount, &spec.url) else { continue };
            let below = String::from_iter(segments.clone().flat_map(|segment| [":", segment]));
            let backend =
                Backend { place: Place::Mount(own.clone()), base: format!("{url}{below}") };
            if let Some(picks) = &mount.resources {
                let asked = (request.api_group(), request.resource());
                match (below.is_empty(), request.is_resource_request()) {
                    (true, true) if picks.iter().any(|it| (&*it.group, &*it.resource) == asked) => {
                        return Goes::Away(backend);
                    }
                    (true, false) => way.discovery = Some(backend),
                    _ => {}
                }
                continue;
            }
            let mut follow = |target: &str| {
                way.links += 1;
                match way.links > MAX_LINKS {
                    true => Goes::Nowhere("is behind a loop"),
                    false => self.walk(&format!("{target}{below}"), request, way),
                }
            };
            return match (mount.mount_type(), url.strip_prefix("/clusters/")) {
                (MountType::LogicalCluster, Some(target)) => follow(target),
                (MountType::Redirect, Some(target)) => {
                    follow(target);
                    way.discovery = None;
                    Goes::Redirected(own)
                }
                _ if !below.is_empty() && !url.contains("/clusters/") => UNKNOWN,
                _ if !url.starts_with(ALLOWED) => Goes::Nowhere("has a target that is not allowed"),
                (MountType::Redirect, None) => Goes::Redirected(own),
                _ => Goes::Away(backend),
            };
        }
        UNKNOWN
    }
}
