use std::sync::Arc;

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
    /// Apart, because few outcomes have any, and each is moved and cloned.
    pub(super) details: Option<Arc<Details>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Details {
    /// The gates of a refusal, or the loop ahead of a redirect. Other routes name their mount themselves.
    pub(super) gates: Vec<WorkspaceRef>,
    /// Only for a refusal that concerns one existing cluster.
    cluster: Option<ClusterName>,
    discovery: Option<PickedDiscovery>,
}

impl Resolution {
    #[inline]
    pub(super) fn new(route: Route, discovery: Option<PickedDiscovery>) -> Self {
        let details =
            discovery.map(|it| Details { discovery: Some(it), ..Details::default() }.into());
        Self { route, details }
    }

    pub(super) fn refuse(
        why: Unroutable,
        gate: Option<WorkspaceRef>,
        cluster: Option<ClusterName>,
    ) -> Self {
        let details = (gate.is_some() || cluster.is_some())
            .then(|| Details { gates: Vec::from_iter(gate), cluster, discovery: None }.into());
        Self { route: Route::Refuse(why), details }
    }

    #[inline]
    fn own_gates(&self) -> &[WorkspaceRef] {
        self.details.as_ref().map_or(&[], |details| &details.gates)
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
            Route::Serve(_) | Route::Wildcard | Route::Refuse(_) => self.own_gates(),
        }
    }

    /// Set if this is a redirect that leads into a loop, to the Workspaces that form it.
    ///
    /// Only a caller who may `get` all of them is to be told [`Unroutable::Loop`]. Any other gets the
    /// redirect, as it would if there were nothing at its end.
    #[inline]
    pub fn loop_ahead(&self) -> Option<&[WorkspaceRef]> {
        let is_redirect = matches!(self.route, Route::Redirect(_));
        Some(self.own_gates()).filter(|gates| is_redirect && !gates.is_empty())
    }

    /// Where the request itself is to be authorized.
    #[inline]
    pub fn scope(&self) -> Option<Scope<'_>> {
        match &self.route {
            Route::Serve(cluster) => Some(Scope::Cluster(cluster.name())),
            Route::Wildcard => Some(Scope::Wildcard),
            Route::Proxy(forward) => Some(forward.scope()),
            Route::Redirect(redirect) => Some(Scope::Mount(redirect.mount())),
            Route::Refuse(_) => self.details.as_ref()?.cluster.as_ref().map(Scope::Cluster),
        }
    }

    /// Set when the request is for a discovery document that a mount's picked resources belong in.
    /// It is authorized apart from the route, like a request through that mount.
    #[inline]
    pub fn picked_discovery(&self) -> Option<&PickedDiscovery> {
        self.details.as_ref()?.discovery.as_ref()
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
