use std::sync::Arc;

use smol_str::SmolStr;

use super::entry::{Backend, Destination};
use super::route::Via;
use super::trace::Trace;
use super::walk::{Exit, Inside, Picker, Position, Walk, extend};
use super::{
    Access, ClusterEntry, Forward, Lookup, PathIsName, PickedDiscovery, Placement, Redirect,
    Resolution, ResolvedCluster, Route, Step, TargetError, TargetPolicy, TargetUrl, Unroutable,
    WorkspaceRef,
};
use crate::change::Subscription;
use crate::discovery::Document;
use crate::workspace::PickedResource;
use crate::{ClusterName, RequestInfo, RequestedCluster, Verb, WorkspacePath};

/// Decides where requests go, from a [`Lookup`] and a [`TargetPolicy`].
#[derive(Clone, Debug)]
pub struct Resolver<L> {
    lookup: L,
    policy: TargetPolicy,
    services: Option<TargetUrl>,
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
        Self { lookup, policy: TargetPolicy::new(), services: None }
    }

    /// Sets which targets mounts may name.
    #[must_use]
    pub fn with_policy(mut self, policy: TargetPolicy) -> Self {
        self.policy = policy;
        self
    }

    /// Sends root's `/services/…`, where kcp serves virtual workspaces, to `shard` with no
    /// `/clusters/` prefix. Such a request is authorized in root. That of a confined user is
    /// always left to the shard, which is told the user's origin and scopes.
    #[must_use]
    pub fn with_services(mut self, shard: TargetUrl) -> Self {
        self.services = Some(shard);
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

    /// Follows every cluster and Workspace that this request's resolution reads, if the lookup
    /// [announces](Lookup::announcer) its changes. Resolve after this call, so that none is missed.
    pub fn subscribe(
        &self,
        cluster: &RequestedCluster,
        request: &RequestInfo,
        subscription: &mut Subscription,
    ) {
        if let Some(announcer) = self.lookup.announcer() {
            self.decide(cluster, request, &mut (announcer, subscription));
        }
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
            return Resolution::new(Route::Wildcard, None);
        };
        if !self.lookup.is_synced() {
            trace.note(format_args!("the tree has not been read in full yet"));
            return Resolution::refuse(Unroutable::NotSynced, None, None);
        }
        let mut walk = Walk::new(&self.lookup, trace);
        let decided = match walk.path(path, false) {
            Ok(Position::Cluster(inside)) => self.enter(inside, request, &mut walk),
            Ok(Position::Mount { workspace, exit: Exit::Proxy(backend), below }) => self
                .proxy(workspace, backend, below, request)
                .map(|forward| Resolution::new(Route::Proxy(forward), None)),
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
        Inside { name, cluster, picker }: Inside,
        request: &RequestInfo,
        walk: &mut Walk<'_, L, impl Trace>,
    ) -> Result<Resolution, Resolution> {
        let (placement, discovery) = match (cluster, picker) {
            (Some(ClusterEntry { placement, access: Access::Open, owner: None }), None) => {
                (placement, None)
            }
            (cluster, picker) => self.admit(&name, cluster, picker, request, walk)?,
        };
        let (url, via) = match (&self.services, placement) {
            (Some(url), _) if name == "root" && request.path().starts_with("/services/") => {
                walk.trace.note(format_args!("virtual workspaces are on the shard at {url}"));
                (url.clone(), Via::Services as fn(_) -> _)
            }
            (_, Placement::Shard(url)) => {
                walk.trace.note(format_args!("cluster {name} is on the shard at {url}"));
                (url, Via::Shard as fn(_) -> _)
            }
            (_, Placement::Local) => {
                walk.trace.note(format_args!("cluster {name} is served here"));
                return Ok(Resolution::new(Route::Serve(ResolvedCluster(name)), discovery));
            }
        };
        check_leaving(self.policy.check_shard(&url), request, None, Some(&name))?;
        let forward = Forward { backend: Backend { url, ca_bundle: None }, via: via(name) };
        Ok(Resolution::new(Route::Proxy(forward), discovery))
    }

    /// Where the cluster is, unless its state or a pick decides the request. Inlined, its large
    /// values would be moved about for every plain path too.
    #[inline(never)]
    fn admit(
        &self,
        name: &ClusterName,
        cluster: Option<ClusterEntry>,
        picker: Option<Picker>,
        request: &RequestInfo,
        walk: &mut Walk<'_, L, impl Trace>,
    ) -> Result<(Placement, Option<PickedDiscovery>), Resolution> {
        // The owner's picks hold on every way in. Any other Workspace's hold only on its own path, and
        // learn nothing from the cluster that it names.
        let owner = cluster.as_ref().and_then(|cluster| cluster.owner.as_ref());
        let (owner, other) = match picker {
            Some(picker) if Some(&picker.0) == owner => (Some(picker), None),
            other => (owner.and_then(|owner| walk.picker(owner, name)), other),
        };
        other.iter().try_for_each(|it| self.pick(it, request, walk.trace))?;
        let cluster = cluster.ok_or_else(|| walk.no_cluster(name))?;
        if let Err(why) = cluster.access.check(request) {
            walk.trace.note(format_args!("cluster {name} {why}"));
            return Err(Resolution::refuse(why, None, Some(name.clone())));
        }
        owner.iter().try_for_each(|it| self.pick(it, request, walk.trace))?;
        Ok((cluster.placement, other.or(owner).and_then(|picker| self.discovery(picker, request))))
    }

    /// Ends the walk of a request for one of the picked resources.
    fn pick(
        &self,
        (workspace, special): &Picker,
        request: &RequestInfo,
        trace: &mut impl Trace,
    ) -> Result<(), Resolution> {
        let (group, version, resource) =
            (request.api_group(), request.api_version(), request.resource());
        if !request.is_resource_request() || !special.has_pick(group, version, resource) {
            return Ok(());
        }
        trace.note(format_args!("{} is one of the picked resources", resource.escape_debug()));
        let refuse = |why| Resolution::refuse(why, Some(workspace.clone()), None);
        let backend = special.backend().map_err(refuse)?.clone();
        let forward = self.proxy(workspace.clone(), backend, SmolStr::default(), request)?;
        Err(Resolution::new(Route::Proxy(forward), None))
    }

    /// A target that may not be dialled must not hide the workspace's own resources.
    fn discovery(
        &self,
        (workspace, special): Picker,
        request: &RequestInfo,
    ) -> Option<PickedDiscovery> {
        let resources = special.picks.as_ref().filter(|picks| discovers(request, picks))?;
        let backend = special.backend().ok()?.clone();
        let forward = self.proxy(workspace, backend, SmolStr::default(), request).ok()?;
        Some(PickedDiscovery { forward, resources: Arc::clone(resources) })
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
        let (allowed, chain) = match &redirect.destination {
            Destination::External(url) => (self.policy.check_redirect(url), Ok(())),
            Destination::Local(path) => {
                (Ok(()), check_chain(&mut walk, &redirect.workspace, path, &redirect.below))
            }
        };
        check_leaving(allowed, request, Some(&redirect.workspace), None)?;
        let details = chain.err().and_then(|found| found.details);
        Ok(Resolution { route: Route::Redirect(redirect), details })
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
    Document::at(request.path()).is_some_and(|document| {
        picked.iter().any(|picked| document.lists(&picked.group, picked.version.as_deref()))
    })
}
