use std::borrow::Cow;

use http::StatusCode;

use crate::{BoxError, Status};

/// The error of an authenticator or an authorizer that cannot know yet: it has not synced, or the
/// server that it asks is away.
///
/// The caller gets 503 with `Retry-After`, where any other error gives 401 or 403. An open watch
/// goes on. The cause is for the host's log and is never sent.
///
/// ```
/// use kcp_core::auth::{Attributes, Decision, TryAgain, try_fn};
///
/// let authorizer = try_fn(|_: &Attributes<'_>| Err::<Decision, _>(TryAgain::new("the rules are loading")));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TryAgain(Cow<'static, str>);

impl TryAgain {
    /// `cause` must hold no token.
    pub fn new(cause: impl Into<Cow<'static, str>>) -> Self {
        Self(cause.into())
    }

    /// What the caller is told. It is the same for every cause and every workspace.
    pub fn status(&self) -> Status {
        let message = "the server cannot tell who may do what at the moment; try again";
        Status::failure(StatusCode::SERVICE_UNAVAILABLE, message).with_retry_after(1)
    }
}

/// Why [`Authorizer::require`](super::Authorizer::require) did not pass a question.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denied {
    /// The answer is no. The reason is for the audit log, not for the caller.
    #[error("{0}")]
    No(Cow<'static, str>),
    /// There is no answer yet.
    #[error(transparent)]
    TryAgain(#[from] TryAgain),
}

impl Denied {
    /// What the caller is told: 403 with `message`, or 503.
    pub fn status(&self, message: impl Into<String>) -> Status {
        match self {
            Self::No(_) => Status::failure(StatusCode::FORBIDDEN, message),
            Self::TryAgain(later) => later.status(),
        }
    }
}

/// An authorizer's error denies, unless it is a [`TryAgain`] or was caused by one.
impl From<BoxError> for Denied {
    fn from(error: BoxError) -> Self {
        let first: &(dyn std::error::Error + 'static) = &*error;
        let mut causes = std::iter::successors(Some(first), |cause| cause.source());
        let later = causes.find_map(|cause| match cause.downcast_ref() {
            Some(Self::TryAgain(later)) => Some(later),
            _ => cause.downcast_ref(),
        });
        later.cloned().map_or_else(
            || Self::No(format!("the authorizer failed: {error}").into()),
            Self::TryAgain,
        )
    }
}
