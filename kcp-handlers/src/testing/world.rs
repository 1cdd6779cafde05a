use std::convert::Infallible;
use std::future::{Ready, poll_fn, ready};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use http::{HeaderValue, Request, Response, header::CONTENT_TYPE, request::Parts};
use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::resolve::{Lookup, Placement, Resolver, TargetPolicy, WorkspaceEntry};
use kcp_core::testing::Tree;
use kcp_core::{BoxError, ClusterName, WorkspacePath};
use tower::Service;

use super::access::Access;
use super::homes::Homes;
use super::observation::Record;
use super::request::Cast;
use super::{Question, TestBody};
use crate::Authenticator;
use crate::home::{Grant, HomeStore, NewWorkspace, StoredWorkspace};

/// Far more than any walk of a generated tree takes. Past it the tree looks empty, which ends a
/// walk that would otherwise never return.
pub(super) const MAX_LOOKUPS: usize = 10_000;

/// The host's side of one generated case. Everything that it hands out records what it sees.
#[derive(Clone, Debug)]
pub struct World(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    tree: Tree,
    homes: Mutex<Homes>,
    access: Access,
    cast: Arc<Cast>,
    record: Mutex<Record>,
    /// Once set, every question is answered with a no, and none is recorded.
    is_revoked: Arc<AtomicBool>,
}

impl World {
    pub(super) fn new(homes: Homes, access: Access, cast: Arc<Cast>) -> Self {
        let (tree, homes, record, is_revoked) =
            (homes.tree.clone(), homes.into(), Mutex::default(), Arc::default());
        Self(Arc::new(Shared { tree, homes, access, cast, record, is_revoked }))
    }

    /// The workspace tree, for a lookup of your own to be built from.
    pub fn tree(&self) -> &Tree {
        &self.0.tree
    }

    /// Allows proxying and redirecting to `mount.example`, and to no other host.
    pub fn policy(&self) -> TargetPolicy {
        let hosts = "mount.example".parse().into_iter();
        hosts.fold(TargetPolicy::new(), |policy, host: kcp_core::resolve::HostPattern| {
            policy.allow_proxy_to(host.clone()).allow_redirect_to(host)
        })
    }

    /// A resolver over the tree, with that policy.
    pub fn resolver(&self) -> Resolver<impl Lookup + Clone + use<>> {
        Resolver::new(Host(self.clone())).with_policy(self.policy())
    }

    /// Knows the tokens of generated requests.
    pub fn authenticator(&self) -> impl Authenticator + Clone + use<> {
        Host(self.clone())
    }

    /// Allows, denies, fails or delegates as the case says.
    pub fn authorizer(&self) -> impl Authorizer + Clone + use<> {
        self.observe(Host(self.clone()))
    }

    /// Wraps an authorizer of your own, so that the laws see its questions and answers.
    pub fn observe<Z: Authorizer>(&self, authorizer: Z) -> impl Authorizer + Clone + use<Z> {
        Arc::new(Observed { world: self.clone(), authorizer })
    }

    /// Keeps homes in the tree that [`resolver`](Self::resolver) reads, for a `HomeLayer`.
    pub fn home_store(&self) -> impl HomeStore + use<> {
        Host(self.clone())
    }

    /// Stands in for the host's service.
    pub fn service(&self) -> RecordingService {
        RecordingService { world: self.clone(), is_transport: false }
    }

    /// Stands in for the proxy's transport. It dials nothing.
    pub fn transport(&self) -> RecordingService {
        RecordingService { world: self.clone(), is_transport: true }
    }

    pub(super) fn revoke(&self) {
        self.0.is_revoked.store(true, Ordering::Relaxed);
    }

    pub(super) fn homes(&self) -> MutexGuard<'_, Homes> {
        self.0.homes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        self.0.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A service that notes each request and answers 200 with `{}`; see [`World::service`].
#[derive(Clone, Debug)]
pub struct RecordingService {
    world: World,
    is_transport: bool,
}

impl<B> Service<Request<B>> for RecordingService {
    type Response = Response<TestBody>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let record = &mut *self.world.record();
        let seen = if self.is_transport { &mut record.forwarded } else { &mut record.served };
        seen.push(request.into_parts().0);
        let mut response = Response::new(TestBody::event(Arc::clone(&self.world.0.is_revoked)));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        ready(Ok(response))
    }
}

/// The world as each of the host's traits.
#[derive(Clone)]
struct Host(World);

impl Host {
    fn access(&self) -> &Access {
        &self.0.0.access
    }

    fn user(&self, request: &Parts) -> Option<User> {
        self.0.0.cast.user_of(&request.headers)
    }

    fn decide(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        self.0.record().asked_generated_authorizer = true;
        self.access().decide(request)
    }

    fn counted(&self) -> Option<MutexGuard<'_, Homes>> {
        let mut record = self.0.record();
        record.lookups += 1;
        (record.lookups <= MAX_LOOKUPS).then(|| self.0.homes())
    }

    async fn wait(&self) {
        let mut waits = self.access().waits;
        poll_fn(|cx| match std::mem::take(&mut waits) {
            true => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            false => Poll::Ready(()),
        })
        .await;
    }
}

impl Lookup for Host {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        self.counted()?.tree.cluster(name)
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.counted()?.tree.workspace(parent, name)
    }
}

impl Authenticator for Host {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        self.wait().await;
        Ok(self.user(request))
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        (!self.access().waits).then(|| Ok(self.user(request)))
    }
}

impl Authorizer for Host {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        self.wait().await;
        self.decide(request)
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        (!self.access().waits).then(|| self.decide(request))
    }
}

impl HomeStore for Host {
    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
        Ok(self.0.homes().made.get(path).map(|(owner, is_granted)| {
            StoredWorkspace::ready().with_owner(owner.as_deref()).with_granted(*is_granted)
        }))
    }

    async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
        self.0.record().home_writes.push((new.path().clone(), new.owner().map(Into::into)));
        Ok(self.0.homes().make(new.path(), new.owner(), false).ok_or("a mount is in the way")?)
    }

    async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
        self.0.record().home_writes.push((grant.home().clone(), Some(grant.owner().into())));
        self.0.homes().made.entry(grant.home().clone()).and_modify(|made| made.1 = true);
        Ok(())
    }
}

struct Observed<Z> {
    world: World,
    authorizer: Z,
}

impl<Z> Observed<Z> {
    fn note(
        &self,
        request: &Attributes<'_>,
        answer: Result<Decision, BoxError>,
    ) -> Result<Decision, BoxError> {
        if self.world.0.is_revoked.load(Ordering::Relaxed) {
            return Ok(Decision::Deny("every right has been taken".into()));
        }
        self.world.record().questions.push(Question::new(request, answer.as_ref().ok().cloned()));
        answer
    }
}

impl<Z: Authorizer> Authorizer for Observed<Z> {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        self.note(request, self.authorizer.authorize(request).await)
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        Some(self.note(request, self.authorizer.authorize_now(request)?))
    }
}
