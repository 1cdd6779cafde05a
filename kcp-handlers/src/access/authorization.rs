use std::{fmt, pin::pin, sync::Arc};

use futures_util::FutureExt;
use http::{Extensions, request::Parts};
use kcp_core::BoxError;
use kcp_core::auth::{Attributes, Authorizer, Decision};
use kcp_core::workspace::TenancyApi;
use tower::Layer;

use super::denial::{forbidden, objection};
use super::judge::{Case, Judge, Rules, Verdict};
use crate::filter::Answer;
use crate::permit::Place;
use crate::{CheckService, stage::Check};
use crate::{Permit, Refusal, RequestContext};

/// Asks the host's [`Authorizer`] about the resolved request, and gives it a [`Permit`] or a 403.
///
/// | The request | The caller must be allowed |
/// |---|---|
/// | is served here or on a shard | the request, in the resolved cluster |
/// | is for the wildcard | the request, in [`Scope::Wildcard`](kcp_core::auth::Scope::Wildcard) |
/// | goes through a proxy or redirect mount | to `get` the Workspace in its parent, and the request in [`Scope::Mount`](kcp_core::auth::Scope::Mount) |
/// | goes nowhere (503, 508) | to `get` the Workspace at fault, or the request in that workspace's own cluster |
///
/// A denial, an error and an unknown workspace all give the same 403. The real reason goes to the
/// [audit annotations](crate::AuditAnnotations). A user with an
/// [origin](kcp_core::auth::User::origin) is refused outside it without the authorizer being asked.
/// [`TryAgain`](kcp_core::auth::TryAgain) gives 503 with `Retry-After`.
pub struct AuthorizationLayer<Z> {
    pub(super) authorizer: Arc<Z>,
    pub(super) rules: Rules,
}

impl<Z: Authorizer> AuthorizationLayer<Z> {
    /// Authorizes with `authorizer`.
    pub fn new(authorizer: Z) -> Self {
        Self { authorizer: Arc::new(authorizer), rules: Rules::default() }
    }

    /// Sets the API group in which a caller must be allowed to `get` a mounted Workspace.
    #[must_use]
    pub fn tenancy_api(mut self, api: TenancyApi) -> Self {
        self.rules.api = api;
        self
    }

    /// Asks the authorizer about users outside their origin too. It must then tell one cluster's
    /// `default` service account from another's. [Scopes](kcp_core::auth::User::with_scope) still hold.
    #[must_use]
    pub fn allow_foreign_users(mut self) -> Self {
        self.rules.foreign_users = true;
        self
    }
}

impl<Z: Authorizer + 'static> Check for AuthorizationLayer<Z> {
    type Held = ();

    #[inline]
    fn check_now(&self, request: &mut Parts) -> Option<Result<(), Answer>> {
        let authorizer = Impatient(&*self.authorizer);
        pin!(permit(&authorizer, self.rules, &mut request.extensions)).now_or_never()
    }

    async fn check(&self, request: &mut Parts) -> Result<(), Answer> {
        permit(&*self.authorizer, self.rules, &mut request.extensions).await
    }
}

async fn permit(
    authorizer: &impl Authorizer,
    rules: Rules,
    extensions: &mut Extensions,
) -> Result<(), Answer> {
    const NAME: &str = "AuthorizationLayer";
    let context = RequestContext::entry(extensions);
    let (user, resolution) = (context.need_user(NAME)?, context.need_resolution(NAME)?);
    let (info, identity) = (context.need_request_info(NAME)?, context.identity());
    let requested = context.requested_cluster();
    let requested = requested.ok_or_else(|| Refusal::misordered("ClusterScopeLayer", NAME))?;
    let case = Case { user, requested, info, identity, resolution };
    let verdict = Judge { authorizer, rules, case }.verdict().await;
    let Verdict { request, discovery } = verdict.map_err(|it| objection(context, it))?;
    let Some(place) = Place::of(resolution) else {
        return Err(forbidden(context, "the route leads to no place").into());
    };
    let permit = Permit {
        user: user.clone(),
        info: info.clone(),
        identity: identity.cloned(),
        resolution: resolution.clone(),
        place,
        clearance: request,
        discovery,
        has_waited: false,
    };
    context.audit_allowed();
    context.is_authorized = true;
    extensions.insert(permit);
    Ok(())
}

/// Gives only the answers that are ready, so that one set of rules serves with and without waiting.
struct Impatient<'a, Z>(&'a Z);

impl<Z: Authorizer> Authorizer for Impatient<'_, Z> {
    fn authorize(
        &self,
        request: &Attributes<'_>,
    ) -> impl Future<Output = Result<Decision, BoxError>> + Send {
        let mut answer = self.0.authorize_now(request);
        std::future::poll_fn(move |_| {
            answer.take().map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
    }
}

impl<Z, S> Layer<S> for AuthorizationLayer<Z> {
    type Service = CheckService<Self, S>;

    fn layer(&self, inner: S) -> Self::Service {
        CheckService::new(self.clone(), inner)
    }
}

impl<Z> Clone for AuthorizationLayer<Z> {
    fn clone(&self) -> Self {
        Self { authorizer: Arc::clone(&self.authorizer), rules: self.rules }
    }
}

impl<Z> fmt::Debug for AuthorizationLayer<Z> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuthorizationLayer").field("rules", &self.rules).finish_non_exhaustive()
    }
}
