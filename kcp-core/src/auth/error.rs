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
#[error("{cause}")]
pub struct TryAgain {
    cause: Cow<'static, str>,
    hides_refusal: bool,
}

impl TryAgain {
    /// `cause` must hold no token.
    pub fn new(cause: impl Into<Cow<'static, str>>) -> Self {
        Self { cause: cause.into(), hides_refusal: false }
    }

    /// Says that an open watch must end, though the caller is told of an outage. Use it for a no while
    /// other workspaces have an outage, and could otherwise be told from this one.
    #[must_use]
    pub fn hiding_refusal(self) -> Self {
        Self { hides_refusal: true, ..self }
    }

    /// Whether it [stands for a no](Self::hiding_refusal).
    pub fn hides_refusal(&self) -> bool {
        self.hides_refusal
    }

    /// The one that `error` is, or was caused by.
    pub fn behind<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        let mut causes = std::iter::successors(Some(error), |cause| cause.source());
        causes.find_map(|cause| match cause.downcast_ref() {
            Some(Denied::TryAgain(later)) => Some(later),
            _ => cause.downcast_ref(),
        })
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
    /// What the caller is told: `forbidden`, or 503.
    pub fn into_status(self, forbidden: Status) -> Status {
        match self {
            Self::No(_) => forbidden,
            Self::TryAgain(later) => later.status(),
        }
    }
}

/// An authorizer's error denies, unless it is a [`TryAgain`] or was caused by one.
impl From<BoxError> for Denied {
    fn from(error: BoxError) -> Self {
        match TryAgain::behind(&*error) {
            Some(later) => Self::TryAgain(later.clone()),
            None => Self::No(format!("the authorizer failed: {error}").into()),
        }
    }
}
