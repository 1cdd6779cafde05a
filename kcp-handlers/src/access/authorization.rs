use std::{fmt, sync::Arc};

use futures_util::FutureExt;
use http::request::Parts;
use kcp_core::BoxError;
use kcp_core::auth::{Attributes, Authorizer, Decision};
use kcp_core::workspace::TenancyApi;
use tower::Layer;

use super::denial::DECISION_ANNOTATION;
use super::judge::{Judge, Rules, Verdict};
use crate::check::{Check, CheckService};
use crate::filter::Answer;
use crate::{Refusal, RequestContext};

/// Asks the host's [`Authorizer`] about the resolved request, and answers 403 unless it allows.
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
pub struct AuthorizationLayer<Z> {
    authorizer: Arc<Z>,
    rules: Rules,
}

impl<Z: Authorizer> AuthorizationLayer<Z> {
    /// Authorizes with `authorizer`.
    pub fn new(authorizer: Z) -> Self {
        Self { authorizer: Arc::new(authorizer), rules: Rules::default() }
    }

    /// Sets the API group in which a caller must be allowed to `get` a mounted Workspace.
    #[must_use]
    pub fn tenancy_api(mut self, api: TenancyApi) -> Self {
        self.rules.workspace_group = api.group();
        self
    }

    /// Asks the authorizer about users outside their origin too. It must then tell one cluster's
    /// `default` service account from another's.
    #[must_use]
    pub fn allow_foreign_users(mut self) -> Self {
        self.rules.foreign_users = true;
        self
    }
}

impl<Z: Authorizer + 'static> Check for AuthorizationLayer<Z> {
    fn check_now(&self, request: &mut Parts) -> Option<Result<(), Answer>> {
        let context = RequestContext::entry(&mut request.extensions);
        let verdict = Judge::new(&Impatient(&*self.authorizer), self.rules)
            .verdict(context)
            .now_or_never()?;
        Some(record(context, verdict))
    }

    async fn check(&self, request: &mut Parts) -> Result<(), Answer> {
        let context = RequestContext::entry(&mut request.extensions);
        let verdict = Judge::new(&*self.authorizer, self.rules).verdict(context).await;
        record(context, verdict)
    }
}

fn record(context: &mut RequestContext, verdict: Result<Verdict, Refusal>) -> Result<(), Answer> {
    let Verdict { request, discovery } = verdict?;
    (context.clearance, context.discovery_clearance) = (Some(request), discovery);
    context.annotate(DECISION_ANNOTATION, "allow");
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
