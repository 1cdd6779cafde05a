use std::{fmt, sync::Arc};

use bytes::Bytes;
use http::uri::{self, PathAndQuery, Uri};
use http::{Method, StatusCode};

use super::entry::{Backend, Destination};
use super::{MAX_LINKS, TargetUrl, WorkspaceRef};
use crate::auth::Scope;
use crate::{ClusterName, Quoted};

/// What to do with a request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// Serve it here, in one logical cluster.
    Serve(ResolvedCluster),
    /// Serve it here, across all logical clusters.
    Wildcard,
    /// Send it on to a shard or a mount's target.
    Proxy(Forward),
    /// Send the client elsewhere.
    Redirect(Redirect),
    /// Do nothing with it.
    Refuse(Unroutable),
}

/// A logical cluster that a [`Resolver`](super::Resolver) found to exist. Nothing else makes one, so
/// a store that takes this type cannot be keyed by an unresolved path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResolvedCluster(pub(super) ClusterName);

impl ResolvedCluster {
    /// The cluster's name.
    #[inline]
    pub fn name(&self) -> &ClusterName {
        &self.0
    }
}

impl PartialEq<ClusterName> for ResolvedCluster {
    fn eq(&self, other: &ClusterName) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for ResolvedCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where a request is proxied to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forward {
    pub(super) backend: Backend,
    pub(super) via: Via,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Via {
    Shard(ClusterName),
    /// The root shard, with no `/clusters/` prefix. It holds the name `root`.
    Services(ClusterName),
    /// `below` holds the segments under the mount, each after a `:`.
    Mount {
        workspace: WorkspaceRef,
        below: smol_str::SmolStr,
    },
}

impl Forward {
    /// The shard's base URL or the mount's `spec.URL`. Bind credentials to this.
    pub fn target(&self) -> &TargetUrl {
        &self.backend.url
    }

    /// The PEM certificates that the mount wants its target verified with.
    pub fn ca_bundle(&self) -> Option<&Bytes> {
        self.backend.ca_bundle.as_ref()?.pem()
    }

    /// The mounted Workspace; `None` for a shard.
    pub fn mount(&self) -> Option<&WorkspaceRef> {
        match &self.via {
            Via::Shard(_) | Via::Services(_) => None,
            Via::Mount { workspace, .. } => Some(workspace),
        }
    }

    /// Whether it is for a [virtual workspace](super::Resolver::with_services).
    pub fn is_services(&self) -> bool {
        matches!(self.via, Via::Services(_))
    }

    /// The cluster on the shard, or the mount.
    pub fn scope(&self) -> Scope<'_> {
        match &self.via {
            Via::Shard(cluster) | Via::Services(cluster) => Scope::Cluster(cluster),
            Via::Mount { workspace, .. } => Scope::Mount(workspace),
        }
    }

    /// The backend's URI for the path and query that follow `/clusters/<path>`. It fails only if the
    /// result is too long for a URI.
    pub fn uri(&self, rest: &PathAndQuery) -> Result<Uri, http::Error> {
        let target = self.target();
        let (prefix, name) = match &self.via {
            Via::Shard(cluster) => ("/clusters/", cluster.as_str()),
            Via::Services(_) => ("", ""),
            Via::Mount { below, .. } => ("", below.as_str()),
        };
        let path = match [target.path(), name] {
            ["", ""] if rest.as_str().starts_with('/') => rest.clone(),
            _ => append_rest(&[target.path(), prefix, name], rest).try_into()?,
        };
        let mut parts = uri::Parts::default();
        parts.scheme = Some(target.scheme());
        parts.authority = Some(target.authority().clone());
        parts.path_and_query = Some(path);
        Ok(Uri::from_parts(parts)?)
    }
}

/// Where a client is sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    pub(super) destination: Destination,
    pub(super) workspace: WorkspaceRef,
    pub(super) below: smol_str::SmolStr,
}

impl Redirect {
    /// The mounted Workspace.
    pub fn mount(&self) -> &WorkspaceRef {
        &self.workspace
    }

    /// 301 for `GET` and `HEAD`, and 308 for all else: on a 301, kubectl turns a write into a `GET`
    /// and reports success.
    pub fn status_code(&self, method: &Method) -> StatusCode {
        match *method {
            Method::GET | Method::HEAD => StatusCode::MOVED_PERMANENTLY,
            _ => StatusCode::PERMANENT_REDIRECT,
        }
    }

    /// The `Location` for the path and query that follow `/clusters/<path>`. It is a bare path if
    /// the target is on this server.
    pub fn location(&self, rest: &PathAndQuery) -> String {
        match &self.destination {
            Destination::Local(path) => {
                append_rest(&["/clusters/", path.as_str(), &self.below], rest)
            }
            Destination::External(url) => append_rest(&[url.as_str(), &self.below], rest),
        }
    }
}

/// The slash matters: without it `OPTIONS *` would add a `*` to the target's host or cluster.
fn append_rest(base: &[&str], rest: &PathAndQuery) -> String {
    let rest = rest.as_str();
    let rest = rest.strip_prefix('/').unwrap_or(rest);
    let mut text =
        String::with_capacity(base.iter().map(|piece| piece.len()).sum::<usize>() + 1 + rest.len());
    text.extend(base.iter().copied().chain(["/", rest]));
    text
}

/// Why a request goes nowhere. It prints as what follows the workspace's path in a message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unroutable {
    /// No such workspace, or it is still being scheduled.
    #[error("does not exist")]
    Unknown,
    /// A workspace on the path is unavailable, or its target is malformed or not allowed.
    #[error("is unavailable: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// What is wrong.
        reason: Arc<str>,
    },
    /// Its cluster is annotated as inactive, and serves only its LogicalCluster and `/openapi`.
    #[error("is marked inactive")]
    Inactive,
    /// Its cluster is in a phase in which nobody enters, such as `Unavailable`.
    #[error("cannot be entered in the phase that its logical cluster is in")]
    Closed,
    /// Links or local redirects lead in a circle, or there are more than [`MAX_LINKS`].
    #[error("is behind a loop of mounts, or more than {MAX_LINKS} of them")]
    Loop,
    /// The rest of the path starts with `/clusters/`, which the backend would take for its own prefix.
    #[error("is served elsewhere, so the path after it cannot start with {}", Quoted("/clusters/"))]
    NestedPrefix,
    /// The lookup has not yet read the whole tree.
    #[error("cannot be looked up yet: the workspace index is still loading")]
    NotSynced,
}

impl Unroutable {
    /// The status code of the refusal. An unknown workspace is 403, like one that may not be entered.
    pub fn status_code(&self) -> StatusCode {
        match self {
            Self::Unknown | Self::Inactive | Self::Closed => StatusCode::FORBIDDEN,
            Self::Unavailable { .. } | Self::NotSynced => StatusCode::SERVICE_UNAVAILABLE,
            Self::Loop => StatusCode::LOOP_DETECTED,
            Self::NestedPrefix => StatusCode::BAD_REQUEST,
        }
    }
}
