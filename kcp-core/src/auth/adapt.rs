//! Authorizers that are made of others, or of a function.

use std::{fmt, pin::Pin, sync::Arc};

use super::{Attributes, Authorizer, Decision};
use crate::BoxError;
use crate::change::Subscription;

type Answer = Result<Decision, BoxError>;

/// An authorizer from a synchronous function that can fail, or say [`TryAgain`](super::TryAgain).
pub fn try_fn<F, E>(decide: F) -> TryFn<F>
where
    F: Fn(&Attributes<'_>) -> Result<Decision, E> + Send + Sync,
    E: Into<BoxError>,
{
    TryFn(decide)
}

/// What [`try_fn`] gives.
#[derive(Clone)]
pub struct TryFn<F>(F);

impl<F, E> Authorizer for TryFn<F>
where
    F: Fn(&Attributes<'_>) -> Result<Decision, E> + Send + Sync,
    E: Into<BoxError>,
{
    async fn authorize(&self, request: &Attributes<'_>) -> Answer {
        (self.0)(request).map_err(Into::into)
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Answer> {
        Some((self.0)(request).map_err(Into::into))
    }
}

impl<F> fmt::Debug for TryFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TryFn").finish_non_exhaustive()
    }
}

/// Any authorizer under one type, for choosing one from configuration. Clones share it.
///
/// ```
/// use kcp_core::auth::{Attributes, BoxAuthorizer, Decision};
///
/// fn authorizer(mode: &str) -> BoxAuthorizer {
///     match mode {
///         "staff" => BoxAuthorizer::new(|asked: &Attributes<'_>| Decision::allow_if(asked.user().is_in("staff"))),
///         _ => BoxAuthorizer::new(|_: &Attributes<'_>| Decision::NoOpinion),
///     }
/// }
/// ```
#[derive(Clone)]
pub struct BoxAuthorizer(Arc<dyn Erased>);

impl BoxAuthorizer {
    /// Hides the type of `authorizer`. An answer that it has ready still needs no allocation.
    pub fn new(authorizer: impl Authorizer + 'static) -> Self {
        Self(Arc::new(authorizer))
    }
}

impl Authorizer for BoxAuthorizer {
    async fn authorize(&self, request: &Attributes<'_>) -> Answer {
        self.0.later(request).await
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Answer> {
        self.0.now(request)
    }

    fn subscribe(&self, request: &Attributes<'_>, subscription: &mut Subscription) {
        self.0.follow(request, subscription);
    }
}

impl fmt::Debug for BoxAuthorizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxAuthorizer").finish_non_exhaustive()
    }
}

type BoxAnswer<'a> = Pin<Box<dyn Future<Output = Answer> + Send + 'a>>;

trait Erased: Send + Sync {
    fn later<'a>(&'a self, request: &'a Attributes<'a>) -> BoxAnswer<'a>;
    fn now(&self, request: &Attributes<'_>) -> Option<Answer>;
    fn follow(&self, request: &Attributes<'_>, subscription: &mut Subscription);
}

impl<A: Authorizer> Erased for A {
    fn later<'a>(&'a self, request: &'a Attributes<'a>) -> BoxAnswer<'a> {
        Box::pin(self.authorize(request))
    }

    fn now(&self, request: &Attributes<'_>) -> Option<Answer> {
        self.authorize_now(request)
    }

    fn follow(&self, request: &Attributes<'_>, subscription: &mut Subscription) {
        self.subscribe(request, subscription);
    }
}
