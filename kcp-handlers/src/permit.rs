use http::Extensions;
use kcp_core::auth::{Scope, User};
use kcp_core::resolve::{Resolution, ResolvedCluster, Route, WorkspaceRef};
use kcp_core::{ClusterName, Identity, RequestInfo};

use crate::Refusal;

/// Proof that a request was authorized, and what for. It is a request extension that only
/// [`AuthorizationLayer`](crate::AuthorizationLayer) makes. In axum, extract `Extension<Permit>`.
///
/// ```
/// use kcp_handlers::{Permit, PermitScope};
///
/// fn rows_to_read(permit: &Permit) -> Option<String> {
///     match permit.scope() {
///         PermitScope::Cluster(cluster) => Some(format!("those of {cluster}")),
///         PermitScope::Wildcard => Some("all".to_owned()),
///         PermitScope::Shard(_) | PermitScope::Mount(_) => None,
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Permit {
    pub(crate) user: User,
    pub(crate) info: RequestInfo,
    pub(crate) identity: Option<Identity>,
    /// Its route is never a refusal.
    pub(crate) resolution: Resolution,
    pub(crate) place: Place,
    pub(crate) clearance: Clearance,
    /// For the resolution's picked discovery; `None` if the caller may not see it.
    pub(crate) discovery: Option<Clearance>,
    /// Whether it has waited in a queue since it was given.
    pub(crate) has_waited: bool,
}

/// Where a [`Permit`] lets its request act.
///
/// The service inside a [`StackLayer`](crate::StackLayer) sees only the first two. A layer
/// [after the guards](crate::StackLayer::after_guards) sees all four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PermitScope<'a> {
    /// In one logical cluster that is served here. Key your storage with it and nothing else.
    Cluster(&'a ResolvedCluster),
    /// In every logical cluster that is served here.
    Wildcard,
    /// In one logical cluster on another shard.
    Shard(&'a ClusterName),
    /// At a mount's target, by proxy or by redirect.
    Mount(&'a WorkspaceRef),
}

/// An owned [`PermitScope`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Cluster(ResolvedCluster),
    Wildcard,
    Shard(ClusterName),
    Mount(WorkspaceRef),
}

impl Place {
    /// `None` for a request that goes nowhere.
    #[inline]
    pub(crate) fn of(resolution: &Resolution) -> Option<Self> {
        Some(match (resolution.route(), resolution.scope()?) {
            (Route::Serve(cluster), _) => Self::Cluster(cluster.clone()),
            (Route::Wildcard, _) => Self::Wildcard,
            (Route::Proxy(_), Scope::Cluster(cluster)) => Self::Shard(cluster.clone()),
            (Route::Proxy(_) | Route::Redirect(_), Scope::Mount(mount)) => {
                Self::Mount(mount.clone())
            }
            _ => return None,
        })
    }
}

/// How a request passed authorization.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clearance {
    Allowed,
    /// The backend decides, so it must be told who is calling.
    Delegated,
}

impl Permit {
    /// The permit among a request's extensions.
    #[inline]
    pub fn of(extensions: &Extensions) -> Option<&Self> {
        extensions.get()
    }

    /// Who may.
    #[inline]
    pub fn user(&self) -> &User {
        &self.user
    }

    /// The verb and the object: the very ones that were authorized.
    #[inline]
    pub fn request_info(&self) -> &RequestInfo {
        &self.info
    }

    /// The export identity that was split off the resource.
    #[inline]
    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref()
    }

    /// Where.
    #[inline]
    pub fn scope(&self) -> PermitScope<'_> {
        match &self.place {
            Place::Cluster(cluster) => PermitScope::Cluster(cluster),
            Place::Wildcard => PermitScope::Wildcard,
            Place::Shard(cluster) => PermitScope::Shard(cluster),
            Place::Mount(mount) => PermitScope::Mount(mount),
        }
    }

    /// What will be done with the request.
    #[inline]
    pub fn route(&self) -> &Route {
        self.resolution.route()
    }

    /// The permit, or the 500 of the layer called `by`.
    #[inline]
    pub(crate) fn need<'a>(extensions: &'a Extensions, by: &str) -> Result<&'a Self, Refusal> {
        Self::of(extensions).ok_or_else(|| Refusal::misordered("AuthorizationLayer", by))
    }
}

/// For a question of the host's own about the same place, such as an admission check.
impl<'a> From<PermitScope<'a>> for Scope<'a> {
    fn from(scope: PermitScope<'a>) -> Self {
        match scope {
            PermitScope::Cluster(cluster) => Self::Cluster(cluster.name()),
            PermitScope::Shard(cluster) => Self::Cluster(cluster),
            PermitScope::Wildcard => Self::Wildcard,
            PermitScope::Mount(mount) => Self::Mount(mount),
        }
    }
}
