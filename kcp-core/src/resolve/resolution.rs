use std::{fmt, sync::Arc};

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Forward, Route, Unroutable};
use crate::ClusterName;
use crate::auth::Scope;
use crate::workspace::PickedResource;

/// Names a Workspace object: the cluster that holds it, and its name there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkspaceRef {
    parent: ClusterName,
    name: SmolStr,
}

impl WorkspaceRef {
    /// The Workspace called `name` in `parent`.
    pub fn new(parent: ClusterName, name: &str) -> Self {
        Self { parent, name: name.into() }
    }

    /// The cluster that holds the object.
    pub fn parent(&self) -> &ClusterName {
        &self.parent
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for WorkspaceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.parent, self.name)
    }
}

/// A [`Route`], and what the caller must be allowed before it is acted on or revealed.
///
/// To be served, proxied or redirected, the caller must be allowed to `get` each of the
/// [`gates`](Self::gates) **and** to make the request in the [`scope`](Self::scope). To be told the
/// cause of a refusal, **either** will do; with neither, the answer is that of an unknown workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolution {
    pub(super) route: Route,
    /// Only for a refusal; the other routes name their mount themselves.
    pub(super) gates: SmallVec<[WorkspaceRef; 1]>,
    /// Only for a refusal that concerns one existing cluster.
    pub(super) cluster: Option<ClusterName>,
    pub(super) discovery: Option<PickedDiscovery>,
}

impl Resolution {
    #[inline]
    pub(super) fn new(route: Route) -> Self {
        Self { route, gates: SmallVec::new(), cluster: None, discovery: None }
    }

    pub(super) fn refuse(
        why: Unroutable,
        gate: Option<WorkspaceRef>,
        cluster: Option<ClusterName>,
    ) -> Self {
        Self { gates: gate.into_iter().collect(), cluster, ..Self::new(Route::Refuse(why)) }
    }

    pub(super) fn is_loop(&self) -> bool {
        self.route == Route::Refuse(Unroutable::Loop)
    }

    /// What to do with the request.
    #[inline]
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// The Workspaces whose contents this outcome gives away.
    #[inline]
    pub fn gates(&self) -> &[WorkspaceRef] {
        match &self.route {
            Route::Proxy(forward) => forward.mount().map_or(&[], std::slice::from_ref),
            Route::Redirect(redirect) => std::slice::from_ref(redirect.mount()),
            Route::Serve(_) | Route::Wildcard | Route::Refuse(_) => &self.gates,
        }
    }

    /// Where the request itself is to be authorized.
    #[inline]
    pub fn scope(&self) -> Option<Scope<'_>> {
        match &self.route {
            Route::Serve(cluster) => Some(Scope::Cluster(cluster.name())),
            Route::Wildcard => Some(Scope::Wildcard),
            Route::Proxy(forward) => Some(forward.scope()),
            Route::Redirect(redirect) => Some(Scope::Mount(redirect.mount())),
            Route::Refuse(_) => self.cluster.as_ref().map(Scope::Cluster),
        }
    }

    /// Set when the request is for a discovery document that a mount's picked resources belong in.
    /// It is authorized apart from the route, like a request through that mount.
    #[inline]
    pub fn picked_discovery(&self) -> Option<&PickedDiscovery> {
        self.discovery.as_ref()
    }
}

/// The second source of a discovery document, in a workspace with cherry-picked resources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PickedDiscovery {
    pub(super) forward: Forward,
    pub(super) resources: Arc<[PickedResource]>,
}

impl PickedDiscovery {
    /// Where the target's own document is.
    pub fn forward(&self) -> &Forward {
        &self.forward
    }

    /// The resources to take from it.
    pub fn resources(&self) -> &[PickedResource] {
        &self.resources
    }
}
