use std::borrow::Cow;

use super::Attributes;
use crate::BoxError;

/// An [`Authorizer`]'s answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Yes.
    Allow,
    /// No, and no other authorizer is asked. The reason goes to the audit annotations and never to
    /// the caller, who could otherwise tell a closed workspace from an unknown one.
    Deny(Cow<'static, str>),
    /// The next authorizer decides. If there is none, the answer is no.
    NoOpinion,
    /// The shard or the mount's target decides. This passes only a request that goes to a backend
    /// that is told who is calling, or is redirected; for any other it is a no.
    Delegate,
}

impl Decision {
    /// [`Allow`](Self::Allow) if `allowed`, else [`NoOpinion`](Self::NoOpinion), as an RBAC rule answers.
    pub fn allow_if(allowed: bool) -> Self {
        if allowed { Self::Allow } else { Self::NoOpinion }
    }
}

/// Decides what users may do. An error denies.
///
/// Any `Fn(&Attributes) -> Decision` is one.
pub trait Authorizer: Send + Sync {
    /// Answers one question.
    fn authorize(
        &self,
        request: &Attributes<'_>,
    ) -> impl Future<Output = Result<Decision, BoxError>> + Send;

    /// The answer, if it is known without waiting, as from a cache. It must agree with
    /// [`authorize`](Self::authorize). Layers try this first, and then allocate no future.
    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        let _ = request;
        None
    }

    /// Asks `next` whenever this one has [no opinion](Decision::NoOpinion).
    fn or<B: Authorizer>(self, next: B) -> Or<Self, B>
    where
        Self: Sized,
    {
        Or(self, next)
    }
}

impl<F> Authorizer for F
where
    F: Fn(&Attributes<'_>) -> Decision + Send + Sync,
{
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        Ok(self(request))
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        Some(Ok(self(request)))
    }
}

impl<A: Authorizer> Authorizer for std::sync::Arc<A> {
    fn authorize(
        &self,
        request: &Attributes<'_>,
    ) -> impl Future<Output = Result<Decision, BoxError>> + Send {
        A::authorize(self, request)
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        A::authorize_now(self, request)
    }
}

/// Two authorizers in turn; see [`Authorizer::or`].
#[derive(Clone, Debug)]
pub struct Or<A, B>(A, B);

impl<A: Authorizer, B: Authorizer> Authorizer for Or<A, B> {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        match self.0.authorize(request).await? {
            Decision::NoOpinion => self.1.authorize(request).await,
            decision => Ok(decision),
        }
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        match self.0.authorize_now(request)? {
            Ok(Decision::NoOpinion) => self.1.authorize_now(request),
            answer => Some(answer),
        }
    }
}
