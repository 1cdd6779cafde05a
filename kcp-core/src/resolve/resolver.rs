#![allow(clippy::result_large_err, reason = "boxing a refusal would make resolution allocate")]

use smol_str::SmolStr;

use super::entry::{Backend, Destination, Picked};
use super::route::Via;
use super::walk::{Exit, Inside, Position, Trace, Walk, extend};
use super::{
    Forward, Lookup, PathIsName, PickedDiscovery, Placement, Redirect, Resolution, ResolvedCluster,
    Route, Step, TargetError, TargetPolicy, Unroutable, WorkspaceRef,
};
use crate::workspace::PickedResource;
use crate::{ClusterName, RequestInfo, RequestedCluster, Verb, WorkspacePath};

/// Decides where requests go, from a [`Lookup`] and a [`TargetPolicy`].
#[derive(Clone, Debug)]
pub struct Resolver<L> {
    lookup: L,
    policy: TargetPolicy,
}

/// What [`Resolver::explain`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The decision.
    pub resolution: Resolution,
    /// The steps that led to it.
    pub steps: Vec<Step>,
}

impl Resolver<PathIsName> {
    /// A resolver for a host with no index: every path is the name of a cluster that is served here.
    pub fn path_is_name() -> Self {
        Self::new(PathIsName)
    }
}

impl<L: Lookup> Resolver<L> {
    /// A resolver over `lookup` that lets no mount leave this server.
    pub fn new(lookup: L) -> Self {
        Self { lookup, policy: TargetPolicy::new() }
    }

    /// Sets which targets mounts may name.
    #[must_use]
    pub fn with_policy(mut self, policy: TargetPolicy) -> Self {
        self.policy = policy;
        self
    }

    /// The tree that it reads.
    pub fn lookup(&self) -> &L {
        &self.lookup
    }

    /// Decides a request for `cluster`. `request` describes what follows `/clusters/<path>`.
    #[inline]
    pub fn resolve(&self, cluster: &RequestedCluster, request: &RequestInfo) -> Resolution {
        self.decide(cluster, request, &mut ())
    }

    /// Like [`resolve`](Self::resolve), with the steps that led to the decision. They describe
    /// workspaces that a caller may not be allowed to see, so they are for operators only.
    pub fn explain(&self, cluster: &RequestedCluster, request: &RequestInfo) -> Explanation {
        let mut steps = Vec::new();
        Explanation { resolution: self.decide(cluster, request, &mut steps), steps }
    }

    #[inline]
    fn decide(
        &self,
        cluster: &RequestedCluster,
        request: &RequestInfo,
        trace: &mut impl Trace,
    ) -> Resolution {
        let RequestedCluster::Path(path) = cluster else {
            trace.note(format_args!("the wildcard stands for every cluster that is served here"));
            return Resolution::new(Route::Wildcard);
        };
        if !self.lookup.is_synced() {
            trace.note(format_args!("the tree has not been read in full yet"));
            return Resolution::refuse(Unroutable::NotSynced, None, None);
        }
        let mut walk = Walk::new(&self.lookup, trace);
        let decided = match walk.path(path, false) {
            Ok(Position::Cluster(inside)) => self.enter(inside, request, walk.trace),
            Ok(Position::Mount { workspace, exit: Exit::Proxy(backend), below }) => self
                .proxy(workspace, backend, below, request)
                .map(|forward| Resolution::new(Route::Proxy(forward))),
            Ok(Position::Mount { workspace, exit: Exit::Redirect(destination), below }) => self
                .redirect(
                    Redirect { destination, workspace, below },
                    request,
                    walk.traced_by(&mut ()),
                ),
            Err(refusal) => Err(refusal),
        };
        decided.unwrap_or_else(|refusal| refusal)
    }

    #[inline]
    fn enter(
        &self,
        inside: Inside,
        request: &RequestInfo,
        trace: &mut impl Trace,
    ) -> Result<Resolution, Resolution> {
        let mut discovery = None;
        if let Some((workspace, Picked { backend, resources, .. })) = inside.picked {
            let (group, version, resource) =
                (request.api_group(), request.api_version(), request.resource());
            if request.is_resource_request()
                && resources.iter().any(|picked| picked.matches(group, version, resource))
            {
                trace.note(format_args!(
                    "{} is one of the picked resources",
                    resource.escape_debug()
                ));
                let forward = self.proxy(workspace, backend, SmolStr::default(), request)?;
                return Ok(Resolution::new(Route::Proxy(forward)));
            }
            if discovers(request, &resources) {
                // A target that may not be dialled must not hide the workspace's own resources.
                let forward = self.proxy(workspace, backend, SmolStr::default(), request).ok();
                discovery = forward.map(|forward| PickedDiscovery { forward, resources });
            }
        }
        let route = match inside.placement {
            Placement::Local => {
                trace.note(format_args!("cluster {} is served here", inside.name));
                Route::Serve(ResolvedCluster(inside.name))
            }
            Placement::Shard(url) => {
                trace.note(format_args!("cluster {} is on the shard at {url}", inside.name));
                check_leaving(self.policy.check_shard(&url), request, None, Some(&inside.name))?;
                Route::Proxy(Forward {
                    backend: Backend { url, ca_bundle: None },
                    via: Via::Shard(inside.name),
                })
            }
        };
        Ok(Resolution { discovery, ..Resolution::new(route) })
    }

    fn proxy(
        &self,
        workspace: WorkspaceRef,
        backend: Backend,
        below: SmolStr,
        request: &RequestInfo,
    ) -> Result<Forward, Resolution> {
        check_leaving(self.policy.check_proxy(&backend.url), request, Some(&workspace), None)?;
        Ok(Forward { backend, via: Via::Mount { workspace, below } })
    }

    fn redirect(
        &self,
        redirect: Redirect,
        request: &RequestInfo,
        mut walk: Walk<'_, L, ()>,
    ) -> Result<Resolution, Resolution> {
        let allowed = match &redirect.destination {
            Destination::External(url) => self.policy.check_redirect(url),
            Destination::Local(path) => {
                check_chain(&mut walk, &redirect.workspace, path, &redirect.below)?;
                Ok(())
            }
        };
        check_leaving(allowed, request, Some(&redirect.workspace), None)?;
        Ok(Resolution::new(Route::Redirect(redirect)))
    }
}

/// Follows local redirects as a client would, only to find a loop. Any other end is the client's to meet.
fn check_chain<L: Lookup>(
    walk: &mut Walk<'_, L, ()>,
    mount: &WorkspaceRef,
    target: &WorkspacePath,
    below: &str,
) -> Result<(), Resolution> {
    walk.through(mount, |walk| match extend(target, below).map(|path| walk.path(&path, false)) {
        Some(Ok(Position::Mount {
            workspace,
            exit: Exit::Redirect(Destination::Local(next)),
            below,
        })) => check_chain(walk, &workspace, &next, &below),
        Some(Err(refusal)) if refusal.is_loop() => Err(refusal),
        _ => Ok(()),
    })
}

/// What every request that leaves this server must pass.
fn check_leaving(
    allowed: Result<(), TargetError>,
    request: &RequestInfo,
    mount: Option<&WorkspaceRef>,
    cluster: Option<&ClusterName>,
) -> Result<(), Resolution> {
    let why = match allowed {
        Err(fault) => Unroutable::Unavailable { reason: fault.0.into() },
        Ok(()) if request.path().trim_start_matches('/').split('/').next() == Some("clusters") => {
            Unroutable::NestedPrefix
        }
        Ok(()) => return Ok(()),
    };
    Err(Resolution::refuse(why, mount.cloned(), cluster.cloned()))
}

/// Whether the request is for a discovery document that would list any of `picked`.
fn discovers(request: &RequestInfo, picked: &[PickedResource]) -> bool {
    if request.is_resource_request() || request.verb() != &Verb::Get {
        return false;
    }
    let mut segments = request.path().trim_matches('/').split('/');
    let document = (segments.next(), segments.next(), segments.next());
    picked.iter().any(|picked| match document {
        (Some("api"), None, _) => picked.group.is_empty(),
        (Some("api"), Some(version), _) => picked.is_in("", version),
        (Some("apis"), None, _) => !picked.group.is_empty(),
        (Some("apis"), Some(group), None) => picked.group == group,
        (Some("apis"), Some(group), Some(version)) => picked.is_in(group, version),
        _ => false,
    })
}
