//! One call to the transport, and what becomes of the backend's answer.

use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use http::header::LOCATION;
use http::{Response, StatusCode, Version, uri::PathAndQuery};
use kcp_core::resolve::Forward;
use kcp_core::{BoxError, Quoted, RequestedCluster};
use pin_project_lite::pin_project;
use tower::Service;

use super::headers::{self, Upgrade};
use super::location;
use crate::{AuditAnnotations, Refusal};

pin_project! {
    /// Calls the transport once, as soon as it is ready.
    #[project = ExchangeProjection]
    pub(super) enum Exchange<T, R>
    where
        T: Service<R>,
    {
        Called { #[pin] future: T::Future },
        // Boxed, or every request's future would have room for a request, and be copied with it.
        Waiting { held: Option<Box<(T, R)>> },
        Failed { error: Option<BoxError> },
    }
}

impl<T: Service<R, Error: Into<BoxError>>, R> Exchange<T, R> {
    #[inline]
    pub(super) fn new(mut transport: T, request: R) -> Self {
        // No wake-up is lost: a transport that is not ready is asked again at the first poll.
        match transport.poll_ready(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(())) => Self::Called { future: transport.call(request) },
            Poll::Ready(Err(error)) => Self::Failed { error: Some(error.into()) },
            Poll::Pending => Self::Waiting { held: Some(Box::new((transport, request))) },
        }
    }
}

impl<T: Service<R, Error: Into<BoxError>>, R> Future for Exchange<T, R> {
    type Output = Result<T::Response, BoxError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let ExchangeProjection::Waiting { held } = self.as_mut().project() {
            if let Some(held) = held {
                ready!(held.0.poll_ready(cx)).map_err(Into::into)?;
            }
            if let Some((mut transport, request)) = held.take().map(|held| *held) {
                self.set(Self::Called { future: transport.call(request) });
            }
        }
        match self.project() {
            ExchangeProjection::Called { future } => future.poll(cx).map_err(Into::into),
            ExchangeProjection::Failed { error } => {
                error.take().map_or(Poll::Pending, |error| Poll::Ready(Err(error)))
            }
            // The transport panicked when it was called.
            ExchangeProjection::Waiting { .. } => Poll::Pending,
        }
    }
}

/// What must be remembered of a request to judge its answer.
pub(super) struct Relay {
    pub(super) cluster: RequestedCluster,
    /// What a mount's target was asked for, to resolve its `Location` against.
    pub(super) sent: Option<PathAndQuery>,
    pub(super) may_redirect: bool,
    pub(super) upgrade: Option<Upgrade>,
    /// Set if the decision was left to the backend.
    pub(super) undecided: Option<AuditAnnotations>,
}

impl Relay {
    /// The backend's answer as the caller may have it.
    pub(super) fn pass<B>(
        &self,
        answer: Result<Response<B>, BoxError>,
        forward: &Forward,
    ) -> Result<Response<B>, Refusal> {
        let mut response = answer.map_err(|error| {
            let cause = causes(&*error);
            tracing::warn!(url = %forward.target(), cause, "a backend did not answer");
            // Whoever may get a mount knows its target. Where a shard is, only the host knows.
            match forward.mount() {
                Some(_) => {
                    self.bad_gateway(forward, &format!("did not answer: {}", Quoted(&cause)))
                }
                None => self.bad_gateway(forward, "did not answer"),
            }
        })?;
        let (status, headers) = (response.status(), response.headers_mut());
        if let (Some(audit), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) =
            (&self.undecided, status)
        {
            audit.forbid("the backend refused it");
        }
        let agreed = status.is_informational().then(|| Upgrade::of(headers));
        headers::clean_response(headers);
        if let Some(agreed) = agreed {
            let agreed = agreed.filter(|_| status == StatusCode::SWITCHING_PROTOCOLS);
            let agreed =
                agreed.filter(|&agreed| self.upgrade == Some(agreed)).ok_or_else(|| {
                    self.bad_gateway(forward, "switched to a protocol that was not asked for")
                })?;
            agreed.write(headers);
        }
        if let Some(sent) = &self.sent
            && let Some(location) = headers.remove(LOCATION)
        {
            // A client that follows a redirected write either drops it, or repeats it elsewhere.
            // A 303 says that the write is done.
            let may_follow =
                self.may_redirect || !status.is_redirection() || status == StatusCode::SEE_OTHER;
            match location::through_mount(&location, sent, forward, &self.cluster) {
                Some(location) if may_follow => drop(headers.insert(LOCATION, location)),
                _ if status.is_redirection() => {
                    let fault = "redirected a write, or to a place outside the mount";
                    return Err(self.bad_gateway(forward, fault));
                }
                _ => {}
            }
        }
        *response.version_mut() = Version::default();
        Ok(response)
    }

    /// Never 504, which kube-rs retries even for a write that may have been made.
    #[cold]
    fn bad_gateway(&self, forward: &Forward, fault: &str) -> Refusal {
        let backend = if forward.mount().is_some() { "target" } else { "shard" };
        let message = format!("the {backend} of workspace \"{}\" {fault}", self.cluster);
        Refusal::new(StatusCode::BAD_GATEWAY, message)
    }
}

/// An error with its sources, since hyper's own message is only `client error (Connect)`.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source()).take(8);
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
