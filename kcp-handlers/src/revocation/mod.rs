//! Ends a long-running response when its [`Permit`] no longer holds.

mod gate;
mod lease;

use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, sync::Arc};

use http::{Response, StatusCode, request::Parts};
use kcp_core::{Verb, auth::Authorizer, resolve::Lookup};
use tower::Layer;

pub(crate) use gate::Gate;
pub use lease::Lease;

use crate::CheckService;
use crate::access::{Recheck, Stages, forbidden};
use crate::filter::Answer;
use crate::framing::Framing;
use crate::limit::StreamSeat;
use crate::stage::{Attach, Check};
use crate::{
    AuthenticationLayer, Authenticator, AuthorizationLayer, Permit, RequestContext, ResolveLayer,
    ResponseBody,
};

/// Ends a watch, a followed log or an upgraded connection when its [`Permit`] no longer holds: the
/// credentials stopped working, the right was taken, or the path leads elsewhere or nowhere.
///
/// [`StackLayer`](crate::StackLayer) has one. It asks all three stages again before each piece of
/// the body is delivered, and whenever one of them [announces](kcp_core::change) a change that the
/// request depends on. It also asks again about any request that waited for a
/// [seat](crate::LimitLayer). A stage that says "try again" ends nothing.
///
/// A watch ends cleanly, between two events, so that its client asks again and gets the refusal. Any
/// other body ends with an error. An upgraded connection is its server's to end: see [`Lease`].
#[derive(Clone)]
pub struct RevocationLayer {
    stages: Arc<dyn Recheck>,
    pub(crate) ended: Revocations,
}

/// Counts the responses that a [`RevocationLayer`] has ended. Clones share the count.
#[derive(Clone, Debug, Default)]
pub struct Revocations(Arc<AtomicU64>);

impl Revocations {
    /// How many so far.
    pub fn count(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl RevocationLayer {
    /// For a stack that you assemble yourself from these three layers. It goes after them and any
    /// [`LimitLayer`](crate::LimitLayer), and before dispatch.
    pub fn new<N, L, Z>(
        authentication: &AuthenticationLayer<N>,
        resolve: &ResolveLayer<L>,
        authorization: &AuthorizationLayer<Z>,
    ) -> Self
    where
        N: Authenticator + 'static,
        L: Lookup + 'static,
        Z: Authorizer + 'static,
    {
        let stages = Stages {
            authentication: authentication.clone(),
            resolve: resolve.clone(),
            authorization: authorization.clone(),
        };
        Self { stages: Arc::new(stages), ended: Revocations::default() }
    }

    /// Its count, for metrics.
    pub fn revocations(&self) -> Revocations {
        self.ended.clone()
    }

    fn lease(&self, request: &mut Parts, permit: Permit) -> Lease {
        let seat = request.extensions.remove::<StreamSeat>();
        let context = RequestContext::entry(&mut request.extensions).clone();
        let lease = Lease::new(self.clone(), context, permit, seat);
        request.extensions.insert(lease.clone());
        lease
    }
}

const NAME: &str = "RevocationLayer";

impl Check for RevocationLayer {
    type Held = Option<Box<Lease>>;

    #[inline]
    fn check_now(&self, request: &mut Parts) -> Option<Result<Self::Held, Answer>> {
        match Permit::need(&request.extensions, NAME) {
            Err(refusal) => Some(Err(refusal.into())),
            Ok(permit) if permit.has_waited => None,
            Ok(permit) if !permit.info.is_long_running() => Some(Ok(None)),
            Ok(permit) => {
                let permit = permit.clone();
                Some(Ok(Some(Box::new(self.lease(request, permit)))))
            }
        }
    }

    async fn check(&self, request: &mut Parts) -> Result<Self::Held, Answer> {
        let permit = Permit::need(&request.extensions, NAME)?.clone();
        let context = &*RequestContext::entry(&mut request.extensions);
        if !self.stages.holds(context, &permit, None).await {
            return Err(forbidden(context, "the permit was lost while the request waited").into());
        }
        Ok(permit.info.is_long_running().then(|| Box::new(self.lease(request, permit))))
    }
}

impl<B> Attach<ResponseBody<B>> for Box<Lease> {
    fn attach(self, response: &mut Response<ResponseBody<B>>) {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            response.extensions_mut().insert(*self);
        } else {
            let is_watch =
                self.permit().info.verb() == &Verb::Watch && response.status().is_success();
            let events = is_watch.then(|| Framing::of(response.headers()));
            response.body_mut().gate = Some(Box::new(Gate::new(*self, events)));
        }
    }
}

impl<S> Layer<S> for RevocationLayer {
    type Service = CheckService<Self, S>;

    fn layer(&self, inner: S) -> Self::Service {
        CheckService::new(self.clone(), inner)
    }
}

impl fmt::Debug for RevocationLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RevocationLayer").field("ended", &self.ended).finish_non_exhaustive()
    }
}
