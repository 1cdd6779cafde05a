use std::{fmt, sync::Arc};

use http::header::{AUTHORIZATION, COOKIE, PROXY_AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use http::{HeaderMap, StatusCode, request::Parts};
use kcp_core::{BoxError, auth::User};
use tower::Layer;

use crate::check::{Check, CheckService};
use crate::filter::Answer;
use crate::{Refusal, RequestContext};

/// Says who is calling. `None` and an error both give 401; to let callers with no credentials in,
/// return [`User::anonymous`]. An error that is a [`Refusal`] is sent as it is, so that an identity
/// provider's outage can be a 503.
///
/// Any `Fn(&Parts) -> Option<User>` is one. Errors are logged, so keep tokens out of them.
pub trait Authenticator: Send + Sync {
    /// Checks the request's credentials.
    fn authenticate(
        &self,
        request: &Parts,
    ) -> impl Future<Output = Result<Option<User>, BoxError>> + Send;

    /// The answer, if it is known without waiting, as from a cache. It must agree with
    /// [`authenticate`](Self::authenticate). The layer tries this first, and then allocates no future.
    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        let _ = request;
        None
    }
}

impl<F: Fn(&Parts) -> Option<User> + Send + Sync> Authenticator for F {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        Ok(self(request))
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        Some(Ok(self(request)))
    }
}

impl<A: Authenticator> Authenticator for Arc<A> {
    fn authenticate(
        &self,
        request: &Parts,
    ) -> impl Future<Output = Result<Option<User>, BoxError>> + Send {
        A::authenticate(self, request)
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        A::authenticate_now(self, request)
    }
}

/// The token of an `Authorization: Bearer` header.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) =
        headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    let token = str::from_utf8(token.trim_ascii()).ok()?;
    (scheme.eq_ignore_ascii_case(b"Bearer ") && !token.is_empty()).then_some(token)
}

/// Sets [`RequestContext::user`], or answers 401.
///
/// A user who is not anonymous joins `system:authenticated`. The authenticator alone sees the
/// `Impersonate-*` and `X-Remote-*` headers: they are removed once it has answered. Those that
/// may hold credentials stay, marked sensitive so that `Debug` hides them.
pub struct AuthenticationLayer<A>(Arc<A>);

impl<A: Authenticator> AuthenticationLayer<A> {
    /// Authenticates with `authenticator`.
    pub fn new(authenticator: A) -> Self {
        Self(Arc::new(authenticator))
    }
}

impl<A: Authenticator + 'static> Check for AuthenticationLayer<A> {
    fn check_now(&self, request: &mut Parts) -> Option<Result<(), Answer>> {
        let answer = self.0.authenticate_now(request)?;
        Some(admit(request, answer).map_err(Answer::from))
    }

    async fn check(&self, request: &mut Parts) -> Result<(), Answer> {
        let answer = self.0.authenticate(request).await;
        Ok(admit(request, answer)?)
    }
}

fn admit(request: &mut Parts, answer: Result<Option<User>, BoxError>) -> Result<(), Refusal> {
    let user = match answer.map_err(|error| error.downcast::<Refusal>()) {
        Ok(user) => user,
        Err(Ok(refusal)) => return Err(*refusal),
        Err(Err(error)) => {
            tracing::warn!(%error, "authentication failed");
            None
        }
    };
    // A backend that is told an empty name would take the request for the proxy's own.
    let user = user.filter(|user| !user.name().is_empty());
    let mut user = user.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "Unauthorized"))?;
    if !user.is_in(User::AUTHENTICATED) && !user.is_anonymous() {
        user = user.with_groups([User::AUTHENTICATED]);
    }
    let context = RequestContext::entry(&mut request.extensions);
    if context.clearance.is_some() {
        return Err(Refusal::misordered("AuthenticationLayer", "AuthorizationLayer"));
    }
    context.user = Some(user);
    scrub(&mut request.headers);
    Ok(())
}

fn scrub(headers: &mut HeaderMap) {
    let mut claims = Vec::new();
    for (name, value) in headers.iter_mut() {
        if matches!(*name, AUTHORIZATION | COOKIE | PROXY_AUTHORIZATION | SEC_WEBSOCKET_PROTOCOL) {
            value.set_sensitive(true);
        } else if name.as_str().starts_with("impersonate-")
            || name.as_str().starts_with("x-remote-")
        {
            claims.push(name.clone());
        }
    }
    for name in claims {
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
        Self(Arc::clone(&self.0))
    }
}

/// Leaves out the authenticator, which may hold tokens.
impl<A> fmt::Debug for AuthenticationLayer<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuthenticationLayer").finish_non_exhaustive()
    }
}
