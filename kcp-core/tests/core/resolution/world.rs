//! A small tree to resolve in, and decisions as one line of text.

use std::collections::HashMap;

use http::Uri;
use kcp_core::ClusterName;
use kcp_core::auth::Scope;
use kcp_core::resolve::{
    ClusterEntry, Explanation, Lookup, Placement, Resolution, Resolver, Route, TargetPolicy,
    WorkspaceEntry,
};
use kcp_core::workspace::Workspace;
use serde_json::{Value, json};

use crate::common::get;

/// Starts as `root`, with `root:org` (cluster `corg`) and `root:org:team` (cluster `cteam`).
#[derive(Clone, Default)]
pub struct World {
    clusters: HashMap<String, ClusterEntry>,
    workspaces: HashMap<(String, String), WorkspaceEntry>,
    pub loading: bool,
}

impl World {
    pub fn new() -> Self {
        Self::default().cluster("root").child("root", "org", "corg").child("corg", "team", "cteam")
    }

    pub fn cluster(mut self, name: &str) -> Self {
        self.clusters.insert(name.into(), ClusterEntry::new(Placement::Local));
        self
    }

    pub fn on_shard(mut self, name: &str, url: &str) -> Self {
        self.clusters
            .insert(name.into(), ClusterEntry::new(Placement::Shard(url.parse().unwrap())));
        self
    }

    /// Gives a local cluster this LogicalCluster.
    pub fn described(mut self, name: &str, object: Value) -> Self {
        let entry = ClusterEntry::of(&serde_json::from_value(object).unwrap(), Placement::Local);
        self.clusters.insert(name.into(), entry);
        self
    }

    /// The sorted Workspaces of the loop that a redirect leads into.
    pub fn loop_ahead(&self, path: &str) -> Vec<String> {
        let resolution = self.resolve(path, "/api");
        let ahead = resolution.loop_ahead().into_iter().flatten();
        let mut gates = Vec::from_iter(ahead.map(ToString::to_string));
        gates.sort();
        gates
    }

    pub fn child(self, parent: &str, name: &str, cluster: &str) -> Self {
        self.cluster(cluster).workspace(parent, name, json!({"spec": {"cluster": cluster}}))
    }

    /// Adds a mount in root.
    pub fn mount(self, name: &str, type_: &str, url: &str) -> Self {
        self.workspace("root", name, json!({"spec": {"URL": url, "mount": {"type": type_}}}))
    }

    pub fn workspace(mut self, parent: &str, name: &str, object: Value) -> Self {
        let workspace: Workspace = serde_json::from_value(object).unwrap();
        self.workspaces.insert((parent.into(), name.into()), (&workspace).into());
        self
    }

    /// May proxy and redirect to `*.example`.
    pub fn resolver(&self) -> Resolver<&Self> {
        let hosts = || "*.example".parse().unwrap();
        Resolver::new(self)
            .with_policy(TargetPolicy::new().allow_proxy_to(hosts()).allow_redirect_to(hosts()))
    }

    pub fn resolve(&self, path: &str, rest: &str) -> Resolution {
        let (cluster, request) = (path.parse().unwrap(), get(rest));
        let Explanation { resolution: explained, steps, .. } =
            self.resolver().explain(&cluster, &request);
        assert!(!steps.is_empty());
        assert_eq!(self.resolver().resolve(&cluster, &request), explained);
        explained
    }

    /// The decision for `/clusters/<path><rest>`.
    pub fn route(&self, path: &str, rest: &str) -> String {
        let uri: Uri = rest.parse().unwrap();
        let rest_of_uri = uri.path_and_query().unwrap();
        match self.resolve(path, rest).route() {
            Route::Serve(cluster) => format!("serve {cluster}"),
            Route::Wildcard => "wildcard".into(),
            Route::Proxy(forward) => format!("proxy {}", forward.uri(rest_of_uri).unwrap()),
            Route::Redirect(redirect) => format!("redirect {}", redirect.location(rest_of_uri)),
            Route::Refuse(why) => format!("{} {why}", why.status_code().as_u16()),
            other => panic!("{other:?}"),
        }
    }

    /// What must be authorized for `/clusters/<path>/api`: the gates, then the scope.
    pub fn needs(&self, path: &str) -> (Vec<String>, String) {
        let resolution = self.resolve(path, "/api");
        let mut gates = Vec::from_iter(resolution.gates().iter().map(ToString::to_string));
        gates.sort();
        let scope = match resolution.scope() {
            Some(Scope::Cluster(cluster)) => format!("cluster {cluster}"),
            Some(Scope::Mount(mount)) => format!("mount {mount}"),
            Some(_) => "wildcard".into(),
            None => String::new(),
        };
        (gates, scope)
    }
}

impl Lookup for World {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        self.cluster_entry(name).map(|entry| entry.placement().clone())
    }

    fn cluster_entry(&self, name: &ClusterName) -> Option<ClusterEntry> {
        self.clusters.get(name.as_str()).cloned()
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.workspaces.get(&(parent.to_string(), name.to_owned())).cloned()
    }

    fn is_synced(&self) -> bool {
        !self.loading
    }
}

pub const UNKNOWN: &str = "403 does not exist";

/// The expected result of [`World::needs`].
pub fn needs(gates: &[&str], scope: &str) -> (Vec<String>, String) {
    (gates.iter().map(|&gate| gate.to_owned()).collect(), scope.to_owned())
}
