use std::sync::Arc;

use smallvec::SmallVec;

use super::{Forward, Route, Unroutable, WorkspaceRef};
use crate::ClusterName;
use crate::auth::Scope;
use crate::workspace::PickedResource;

/// A [`Route`], and what the caller must be allowed before it is acted on or revealed.
///
/// To be served, proxied or redirected, the caller must be allowed to `get` each of the
/// [`gates`](Self::gates) **and** to make the request in the [`scope`](Self::scope). To be told the
/// cause of a refusal, **either** will do; with neither, the answer is that of an unknown workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolution {
    pub(super) route: Route,
    /// The gates of a refusal, or the loop ahead of a redirect. Other routes name their mount themselves.
    pub(super) gates: SmallVec<[WorkspaceRef; 1]>,
    /// Only for a refusal that concerns one existing cluster.
    pub(super) cluster: Option<ClusterName>,
    pub(super) discovery: Option<Box<PickedDiscovery>>,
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

    /// Set if this is a redirect that leads into a loop, to the Workspaces that form it.
    ///
    /// Only a caller who may `get` all of them is to be told [`Unroutable::Loop`]. Any other gets the
    /// redirect, as it would if there were nothing at its end.
    #[inline]
    pub fn loop_ahead(&self) -> Option<&[WorkspaceRef]> {
        let is_redirect = matches!(self.route, Route::Redirect(_));
        (is_redirect && !self.gates.is_empty()).then_some(&self.gates)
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
        self.discovery.as_deref()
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
