use std::borrow::Cow;

use super::{Attributes, Denied};
use crate::BoxError;
use crate::change::Subscription;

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

/// Decides what users may do. An error denies, unless it is a [`TryAgain`](super::TryAgain).
///
/// Any `Fn(&Attributes) -> Decision` is one, and [`try_fn`](super::try_fn) makes one of a function
/// that can fail. It may be asked about a cluster that does not exist, so that an outage looks the
/// same there; that answer grants nothing.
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

    /// Follows all that the answer to `request` depends on, if this authorizer announces its
    /// changes. A watch that is silent then ends too when its right is taken. Without this, the watch
    /// ends when it has something to deliver.
    fn subscribe(&self, request: &Attributes<'_>, subscription: &mut Subscription) {
        let _ = (request, subscription);
    }

    /// Succeeds only on [`Decision::Allow`], for a check of the host's own, such as admission. A
    /// [foreign](Attributes::is_foreign) user is refused unasked.
    fn require(&self, request: &Attributes<'_>) -> impl Future<Output = Result<(), Denied>> + Send {
        async move {
            if request.is_foreign() {
                return Err(Denied::No("the user is confined to another logical cluster".into()));
            }
            match self.authorize(request).await? {
                Decision::Allow => Ok(()),
                Decision::Deny(reason) => Err(Denied::No(reason)),
                Decision::NoOpinion | Decision::Delegate => {
                    Err(Denied::No("no rule allows it".into()))
                }
            }
        }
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

    fn subscribe(&self, request: &Attributes<'_>, subscription: &mut Subscription) {
        A::subscribe(self, request, subscription);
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

    fn subscribe(&self, request: &Attributes<'_>, subscription: &mut Subscription) {
        self.0.subscribe(request, subscription);
        self.1.subscribe(request, subscription);
    }
}
