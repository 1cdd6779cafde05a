//! One call to the transport, and what becomes of the backend's answer.

use std::error::Error;
use std::task::{Context, Poll, Waker};

use futures_util::future::{self, FutureExt, TryFutureExt};
use http::header::LOCATION;
use http::{Response, StatusCode, Version, uri::PathAndQuery};
use kcp_core::resolve::Forward;
use kcp_core::{BoxError, Quoted, RequestedCluster};
use tower::{Service, ServiceExt};

use super::headers::{self, Upgrade};
use super::location;
use crate::{AuditAnnotations, Refusal};

/// Calls the transport once: at once if it is ready, and otherwise as soon as it is.
pub(super) fn call_when_ready<T: Service<R, Error: Into<BoxError>>, R>(
    mut transport: T,
    request: R,
) -> impl Future<Output = Result<T::Response, BoxError>> {
    // No wake-up is lost: a transport that is not ready is asked again at the first poll.
    match transport.poll_ready(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Ok(())) => transport.call(request).err_into().left_future(),
        Poll::Ready(Err(error)) => future::err(error.into()).left_future().right_future(),
        // Boxed, or every request's future would have room for a request, and be copied with it.
        Poll::Pending => {
            Box::pin(transport.oneshot(request).err_into()).right_future().right_future()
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
