use std::{fmt, sync::Arc};

use http::header::{ACCEPT, ACCEPT_ENCODING, HOST, USER_AGENT};
use http::header::{AUTHORIZATION, COOKIE, PROXY_AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use http::{HeaderMap, StatusCode, request::Parts};
use kcp_core::auth::{Authorizer, TryAgain, User};
use kcp_core::{BoxError, RequestInfo, change::Subscription, resolve::Lookup};
use tower::Layer;

use super::impersonation::{self, Grantor, Impersonation};
use super::{Authenticator, AuthorizationLayer, ResolveLayer};
use crate::credentials::adopt_protocol_token;
use crate::filter::Answer;
use crate::identity_headers::{IMPERSONATE, is_claim};
use crate::{CheckService, stage::Check};
use crate::{Refusal, RequestContext};

/// Sets [`RequestContext::user`], or answers 401.
///
/// A user who is not anonymous joins `system:authenticated`. A request with any `Impersonate-*`
/// header gets 403, unless the authenticator returned the very user that it asks for, or you
/// [allow impersonation](Self::allow_impersonation). Those headers and `X-Remote-*` are then
/// removed. Headers that may hold credentials stay, marked sensitive so that `Debug` hides them.
pub struct AuthenticationLayer<A> {
    authenticator: Arc<A>,
    grantor: Option<Arc<dyn Grantor>>,
}

impl<A: Authenticator> AuthenticationLayer<A> {
    /// Authenticates with `authenticator`.
    pub fn new(authenticator: A) -> Self {
        Self { authenticator: Arc::new(authenticator), grantor: None }
    }

    /// For a stack that you assemble yourself; see
    /// [`StackLayer::allow_impersonation`](crate::StackLayer::allow_impersonation).
    #[must_use]
    pub fn allow_impersonation<L: Lookup + 'static, Z: Authorizer + 'static>(
        self,
        resolve: &ResolveLayer<L>,
        authorization: &AuthorizationLayer<Z>,
    ) -> Self {
        let grantor = Impersonation(resolve.clone(), authorization.clone());
        Self { grantor: Some(Arc::new(grantor)), ..self }
    }

    /// Who `request` acts as now, with what that depends on added to `subscription`.
    pub(super) async fn identify(
        &self,
        request: &Parts,
        mut subscription: Option<&mut Subscription>,
    ) -> Result<Caller, Refusal> {
        if let Some(subscription) = subscription.as_deref_mut() {
            self.authenticator.subscribe(request, subscription);
        }
        let user = admit(self.authenticator.authenticate(request).await)?;
        match asks_to_impersonate(request) {
            true => {
                let grantor = self.grantor.as_deref();
                let (user, asked) =
                    impersonation::settle(request, user, grantor, subscription).await?;
                Ok(Caller { user, asked: Some(asked) })
            }
            false => Ok(Caller { user, asked: None }),
        }
    }
}

pub(super) struct Caller {
    pub(super) user: User,
    /// What `Impersonate-*` said.
    asked: Option<User>,
}

impl<A: Authenticator + 'static> Check for AuthenticationLayer<A> {
    type Held = ();

    fn check_now(&self, request: &mut Parts) -> Option<Result<(), Answer>> {
        let sent = survey(&mut request.headers);
        if sent.has_protocols {
            adopt_protocol_token(&mut request.headers);
        }
        if self.authenticator.ignores_token(request) {
            request.headers.remove(AUTHORIZATION);
        }
        if sent.has_claims && asks_to_impersonate(request) {
            return None;
        }
        let user = admit(self.authenticator.authenticate_now(request)?);
        let recorded = user.and_then(|user| record(request, Caller { user, asked: None }));
        if sent.has_claims {
            remove_claims(&mut request.headers);
        }
        Some(recorded.map_err(Answer::from))
    }

    async fn check(&self, request: &mut Parts) -> Result<(), Answer> {
        let caller = self.identify(request, None).await?;
        record(request, caller)?;
        remove_claims(&mut request.headers);
        Ok(())
    }
}

#[inline]
fn asks_to_impersonate(request: &Parts) -> bool {
    request.headers.keys().any(|name| IMPERSONATE.has(name))
}

#[inline]
fn admit(answer: Result<Option<User>, BoxError>) -> Result<User, Refusal> {
    let user = match answer.map_err(|error| error.downcast::<Refusal>()) {
        Ok(user) => user,
        Err(Ok(refusal)) => return Err(*refusal),
        Err(Err(error)) => {
            if let Some(later) = TryAgain::behind(&*error) {
                return Err(Refusal::try_again(later));
            }
            tracing::warn!(%error, "authentication failed");
            None
        }
    };
    // A backend that is told an empty name would take the request for the proxy's own.
    let user = user.filter(|user| !user.name().is_empty());
    let user = user.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "Unauthorized"))?;
    Ok(match user.is_in(User::AUTHENTICATED) || user.is_anonymous() {
        true => user,
        false => user.with_groups([User::AUTHENTICATED]),
    })
}

#[inline]
fn record(request: &mut Parts, Caller { user, asked }: Caller) -> Result<(), Refusal> {
    let context = RequestContext::entry(&mut request.extensions);
    if context.is_authorized {
        return Err(Refusal::misordered("AuthenticationLayer", "AuthorizationLayer"));
    }
    if let (Some(caller), Some(audit)) = (user.impersonator(), &context.audit) {
        audit.add("authentication.kcp.io/impersonator", caller.name().to_owned());
        audit.add("authentication.kcp.io/impersonated-user", user.name().to_owned());
    }
    (context.user, context.asked_user) = (Some(user), asked);
    if context.request_info().is_some_and(RequestInfo::is_long_running) {
        let mut seen = request.clone();
        // A later refusal ends the response, and is not this request's decision.
        RequestContext::entry(&mut seen.extensions).audit = None;
        RequestContext::entry(&mut request.extensions).credentials = Some(Arc::new(seen));
    }
    Ok(())
}

/// Which of the rare headers a request has.
#[derive(Default)]
struct Survey {
    has_protocols: bool,
    has_claims: bool,
}

/// Also marks the headers that may hold credentials.
#[inline]
fn survey(headers: &mut HeaderMap) -> Survey {
    let mut found = Survey::default();
    for (name, value) in headers.iter_mut() {
        match *name {
            AUTHORIZATION | COOKIE | PROXY_AUTHORIZATION | SEC_WEBSOCKET_PROTOCOL => {
                value.set_sensitive(true);
                found.has_protocols |= *name == SEC_WEBSOCKET_PROTOCOL;
            }
            // Every client sends these, and they are told apart without reading their names.
            ACCEPT | ACCEPT_ENCODING | HOST | USER_AGENT => {}
            _ => found.has_claims |= is_claim(name),
        }
    }
    found
}

fn remove_claims(headers: &mut HeaderMap) {
    for name in Vec::from_iter(headers.keys().filter(|name| is_claim(name)).cloned()) {
        headers.remove(name);
    }
}

impl<A, S> Layer<S> for AuthenticationLayer<A> {
    type Service = CheckService<Self, S>;

    fn layer(&self, inner: S) -> Self::Service {
        CheckService::new(self.clone(), inner)
    }
}

impl<A> Clone for AuthenticationLayer<A> {
    fn clone(&self) -> Self {
        Self { authenticator: Arc::clone(&self.authenticator), grantor: self.grantor.clone() }
    }
}

/// Leaves out the authenticator, which may hold tokens.
impl<A> fmt::Debug for AuthenticationLayer<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuthenticationLayer").finish_non_exhaustive()
    }
}
