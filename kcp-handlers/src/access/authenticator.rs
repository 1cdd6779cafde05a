use std::sync::Arc;

use http::request::Parts;
use kcp_core::{BoxError, auth::User, change::Subscription};

/// Says who is calling. `None` and an error both give 401; to let callers with no credentials in,
/// return [`User::anonymous`]. In an identity provider's outage, fail with
/// [`TryAgain`](kcp_core::auth::TryAgain) for a 503. A [`Refusal`](crate::Refusal) is sent as it is.
///
/// It is asked again about a watch or another long-running request, before more of that is delivered.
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

    /// Follows what the answer depends on, if this authenticator announces its changes. A watch
    /// that is silent then ends too when its credentials stop working.
    fn subscribe(&self, request: &Parts, subscription: &mut Subscription) {
        let _ = (request, subscription);
    }

    /// Whether it knows this caller by other means than its token, such as a certificate. The layer
    /// then removes `Authorization`, so that no backend acts on a token that nobody checked.
    fn ignores_token(&self, request: &Parts) -> bool {
        let _ = request;
        false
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

    fn subscribe(&self, request: &Parts, subscription: &mut Subscription) {
        A::subscribe(self, request, subscription);
    }

    fn ignores_token(&self, request: &Parts) -> bool {
        A::ignores_token(self, request)
    }
}
