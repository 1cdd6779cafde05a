use std::fmt;

use http::request::Parts;
use kcp_core::{BoxError, auth::User, change::Subscription};

use crate::Authenticator;
use crate::identity_headers::REMOTE;

/// Takes the caller from `X-Remote-*`, if the request came from a proxy that the host trusts.
///
/// A server behind a [`ProxyLayer`](super::ProxyLayer) needs it to learn who is calling. A trusted
/// proxy may name any user, so decide by something that a caller cannot send, such as an extension
/// that the accept loop sets after verifying a client certificate. `kcp-hyper` has that check.
///
/// The user keeps its [origin](User::origin) and [scopes](User::with_scope), which come as extras.
///
/// ```
/// use http::{Request, request::Parts};
/// use kcp_handlers::{Authenticator, proxy::FrontProxyAuthenticator};
///
/// #[derive(Clone)]
/// struct VerifiedProxy;
///
/// let is_proxy = |request: &Parts| request.extensions.get::<VerifiedProxy>().is_some();
/// let authenticator = FrontProxyAuthenticator::new(is_proxy);
/// let caller = |request: &Parts| futures_executor::block_on(authenticator.authenticate(request));
///
/// let (mut request, ()) = Request::get("/").header("X-Remote-User", "alice").body(())?.into_parts();
/// assert_eq!(caller(&request)?, None);
/// request.extensions.insert(VerifiedProxy);
/// assert_eq!(caller(&request)?.ok_or("nobody")?.name(), "alice");
/// # Ok::<(), kcp_core::BoxError>(())
/// ```
#[derive(Clone)]
pub struct FrontProxyAuthenticator<P, A = fn(&Parts) -> Option<User>> {
    is_proxy: P,
    next: A,
}

impl<P: Fn(&Parts) -> bool> FrontProxyAuthenticator<P> {
    /// Believes the headers of the requests for which `is_proxy` holds, and knows no other caller.
    pub fn new(is_proxy: P) -> Self {
        Self { is_proxy, next: |_| None }
    }

    /// Leaves it to `next` when a request is not a trusted proxy's, or names no user.
    pub fn or<A: Authenticator>(self, next: A) -> FrontProxyAuthenticator<P, A> {
        FrontProxyAuthenticator { is_proxy: self.is_proxy, next }
    }
}

impl<P: Fn(&Parts) -> bool, A> FrontProxyAuthenticator<P, A> {
    fn vouched_for(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        let user = (self.is_proxy)(request).then(|| REMOTE.read(&request.headers))?.transpose()?;
        Some(user.map(Some).map_err(Into::into))
    }
}

impl<P, A> Authenticator for FrontProxyAuthenticator<P, A>
where
    P: Fn(&Parts) -> bool + Send + Sync,
    A: Authenticator,
{
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        match self.vouched_for(request) {
            Some(answer) => answer,
            None => self.next.authenticate(request).await,
        }
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        self.vouched_for(request).or_else(|| self.next.authenticate_now(request))
    }

    fn subscribe(&self, request: &Parts, subscription: &mut Subscription) {
        self.next.subscribe(request, subscription);
    }

    fn ignores_token(&self, request: &Parts) -> bool {
        self.vouched_for(request).is_some() || self.next.ignores_token(request)
    }
}

impl<P, A> fmt::Debug for FrontProxyAuthenticator<P, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrontProxyAuthenticator").finish_non_exhaustive()
    }
}
