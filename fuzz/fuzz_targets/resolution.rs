//! Resolution over the index, against plain maps. The input is a script, one step a line. A `-`
//! leaves a word out, and a line that makes no sense is skipped.
//!
//! ```text
//! shard CLUSTER NAME URL
//! cluster CLUSTER NAME SHARD
//! workspace CLUSTER NAME OWN-CLUSTER MOUNT-TYPE URL PICKED-RESOURCE PHASE
//! delete KIND CLUSTER NAME
//! relist KIND
//! done KIND
//! get PATH URI
//! ```
#![no_main]

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use http::{Method, Uri, uri::PathAndQuery};
use kcp_core::auth::Scope;
use kcp_core::index::{IndexWriter, Indexed};
use kcp_core::resolve::{
    Lookup, MAX_LINKS, Placement, Resolution, Resolver, Route, TargetPolicy, TargetUrl, Unroutable,
    WorkspaceEntry,
};
use kcp_core::workspace::{
    LogicalCluster, Mount, MountType, Phase, PickedResource, Shard, Workspace,
};
use kcp_core::{ClusterName, RequestInfo, RequestedCluster, WatchEvent, WorkspacePath};
use percent_encoding::percent_decode_str;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let script = String::from_utf8_lossy(data);
    let (mut writer, mut model) = (IndexWriter::new(), Model::default());
    writer.mark_all_synced();
    let mut asked = Vec::new();
    for line in script.lines() {
        let mut words = line.split(' ').map(|word| if word == "-" { "" } else { word });
        match std::array::from_fn::<_, 8, _>(|_| words.next().unwrap_or_default()) {
            ["get", path, uri, ..] => {
                check(&writer, &model, path, uri);
                asked.push((path, uri));
            }
            words => model.step(&mut writer, words),
        }
    }
    // What the index remembered from the first time must not outlive a change.
    for (path, uri) in asked {
        check(&writer, &model, path, uri);
    }
    assert_eq!(writer.reader().count::<Workspace>(), model.workspaces.all.len());
});

type Key = (ClusterName, String);

struct Objects<T> {
    all: BTreeMap<Key, T>,
    /// What the open relist has seen.
    listed: Option<BTreeSet<Key>>,
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self { all: BTreeMap::new(), listed: None }
    }
}

impl<T: Indexed + Clone> Objects<T> {
    fn get(&self, cluster: &ClusterName, name: &str) -> Option<&T> {
        self.all.get(&(cluster.clone(), name.into()))
    }

    fn step(&mut self, writer: &mut IndexWriter, verb: &str, key: Option<Key>, object: T) {
        writer.apply(match (verb, key, &mut self.listed) {
            ("relist", _, listed) => {
                *listed = Some(BTreeSet::new());
                WatchEvent::RelistStart
            }
            ("done", _, listed) => {
                if let Some(listed) = listed.take() {
                    self.all.retain(|key, _| listed.contains(key));
                }
                WatchEvent::RelistDone
            }
            ("delete", Some(key), _) => {
                self.all.remove(&key);
                WatchEvent::Delete(key.0, object)
            }
            (_, Some(key), listed) => {
                self.all.insert(key.clone(), object.clone());
                match listed.as_mut().map(|listed| listed.insert(key.clone())) {
                    Some(true) => WatchEvent::RelistApply(key.0, object),
                    _ => WatchEvent::Apply(key.0, object),
                }
            }
            (_, None, _) => return,
        });
    }
}

#[derive(Default)]
struct Model {
    shards: Objects<Shard>,
    clusters: Objects<LogicalCluster>,
    workspaces: Objects<Workspace>,
}

/// Where a path leads.
#[derive(Debug, PartialEq)]
enum End {
    Cluster(ClusterName),
    /// A `user:` path, whose hashing the home schemes' own tests cover.
    Home,
}

impl Model {
    /// Applies one line, here and to the index.
    fn step(&mut self, writer: &mut IndexWriter, words: [&str; 8]) {
        let (verb, words) = match words[0] {
            verb @ ("delete" | "relist" | "done") => (verb, &words[1..]),
            _ => ("apply", &words[..]),
        };
        let &[kind, cluster, name, first, ref rest @ ..] = words else { return };
        let key = cluster.parse().ok().map(|cluster| (cluster, name.to_owned()));
        match kind {
            "shard" => self.shards.step(writer, verb, key, Shard::new(name, first)),
            "cluster" => {
                let mut object =
                    given(first).map_or_else(LogicalCluster::local, LogicalCluster::on_shard);
                object.metadata.name = name.into();
                self.clusters.step(writer, verb, key, object);
            }
            "workspace" => {
                let mut object = Workspace::new(name);
                object.spec.cluster = first.parse().ok();
                object.spec.url = given(rest[1]).map(Into::into);
                object.spec.mount = given(rest[0]).map(|type_| {
                    let mut mount = Mount::new(type_.into());
                    mount.resources = given(rest[2]).map(|one| vec![PickedResource::new("", one)]);
                    mount
                });
                object.status.phase = rest.get(3).copied().and_then(given).map(Into::into);
                self.workspaces.step(writer, verb, key, object);
            }
            _ => {}
        }
    }

    /// Walks without recursion: a link puts its own segments before those that are left.
    /// `None` is a mount, a loop, or nothing.
    fn walk(&self, mut path: WorkspacePath) -> Option<End> {
        let mut left = VecDeque::new();
        'links: for _ in 0..=MAX_LINKS {
            if path.as_str().starts_with("user:") {
                return Some(End::Home);
            }
            while let Some(parent) = path.parent() {
                left.push_front(path.base().to_owned());
                path = parent;
            }
            let mut at = path.to_name()?;
            loop {
                self.cluster(&at)?;
                let Some(name) = left.pop_front() else { return Some(End::Cluster(at)) };
                let Workspace { spec, status, .. } = self.workspaces.get(&at, &name)?;
                if matches!(status.phase, Some(Phase::Scheduling | Phase::Unavailable)) {
                    return None;
                }
                let mount = spec.mount.as_ref();
                match mount.map(|mount| (mount.mount_type(), mount.resources.is_some())) {
                    None => {}
                    Some((MountType::Proxy, true)) => _ = target(spec.url.as_ref()?)?,
                    Some((MountType::LogicalCluster, false)) => {
                        path = linked(spec.url.as_ref()?)?;
                        continue 'links;
                    }
                    Some(_) => return None,
                }
                at = spec.cluster.clone()?;
            }
        }
        None
    }
}

impl Lookup for Model {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        let Some(shard) = self.clusters.get(name, "cluster")?.shard() else {
            return Some(Placement::Local);
        };
        target(&self.shards.get(&ClusterName::root(), shard)?.spec.base_url).map(Placement::Shard)
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.workspaces.get(parent, name).map(Into::into)
    }
}

fn given(word: &str) -> Option<&str> {
    (!word.is_empty()).then_some(word)
}

fn target(url: &str) -> Option<TargetUrl> {
    let target: TargetUrl = url.parse().map_err(kcp_fuzz::check_error).ok()?;
    assert_eq!(target.as_str().parse().as_ref(), Ok(&target));
    Some(target)
}

fn linked(url: &str) -> Option<WorkspacePath> {
    match url.strip_prefix("/clusters/") {
        Some(path) => {
            percent_decode_str(path.trim_end_matches('/')).decode_utf8().ok()?.parse().ok()
        }
        None => target(url)?.workspace(),
    }
}

fn resolver<L: Lookup>(lookup: L) -> Resolver<L> {
    let policy = TargetPolicy::new()
        .allow_proxy_to("*.example.com".parse().unwrap())
        .allow_redirect_to("moved.example".parse().unwrap());
    Resolver::new(lookup).with_policy(policy)
}

fn check(writer: &IndexWriter, model: &Model, path: &str, uri: &str) {
    let (Ok(path), Ok(rest)) = (path.parse::<WorkspacePath>(), uri.parse::<PathAndQuery>()) else {
        return;
    };
    let Ok(request) = RequestInfo::parse(&Method::GET, rest.as_str()) else { return };
    let (index, asked) = (resolver(writer.reader()), RequestedCluster::Path(path.clone()));
    let resolution = index.resolve(&asked, &request);
    assert_eq!(resolution, resolver(model).resolve(&asked, &request));
    assert_eq!(resolution, index.explain(&asked, &request).resolution);

    match (model.walk(path), resolution.route(), resolution.scope()) {
        (Some(End::Home), ..) => {}
        (end, Route::Serve(_) | Route::Proxy(_), Some(Scope::Cluster(cluster))) => {
            assert_eq!(end, Some(End::Cluster(cluster.clone())));
            let is_served = matches!(resolution.route(), Route::Serve(_));
            assert_eq!(is_served, model.cluster(cluster) == Some(Placement::Local));
        }
        // A picked resource may still leave, and a shard may be refused.
        (Some(End::Cluster(name)), route, _) => assert!(
            !matches!(
                route,
                Route::Redirect(_) | Route::Refuse(Unroutable::Unknown | Unroutable::Loop)
            ),
            "{name}: {route:?}"
        ),
        (None, route, _) => assert!(!matches!(route, Route::Serve(_) | Route::Wildcard)),
    }
    check_leaving(&resolution, &rest);
}

/// A request leaves only for a host that the policy names, as another URL parser reads it.
fn check_leaving(resolution: &Resolution, rest: &PathAndQuery) {
    match resolution.route() {
        Route::Proxy(forward) => {
            let uri: Uri = forward.uri(rest).unwrap().to_string().parse().unwrap();
            assert_eq!((uri.scheme_str(), uri.query()), (Some("https"), rest.query()));
            assert_eq!(uri.host(), Some(forward.target().host()));
            assert!(uri.path().starts_with(forward.target().path()));
            assert!(forward.mount().is_none() || uri.host().unwrap().ends_with(".example.com"));
            assert_eq!(resolution.gates().first(), forward.mount());
        }
        Route::Redirect(redirect) => {
            let location: Uri = redirect.location(rest).parse().unwrap();
            match (location.scheme_str(), location.host()) {
                (None, None) => assert!(location.path().starts_with("/clusters/")),
                origin => assert_eq!(origin, (Some("https"), Some("moved.example"))),
            }
            assert_eq!(resolution.gates(), [redirect.mount().clone()]);
        }
        _ => {}
    }
}
