//! The one service and future behind every layer that may have to wait before it passes a request.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem, sync::Arc};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response, request::Parts};
use pin_project_lite::pin_project;
use tower::Service;

use crate::RequestContext;
use crate::filter::Answer;
use crate::stage::{Attach, Stage, Stop, report};

/// The service of the layers that may wait: authentication, homes, authorization, limits and revocation.
///
/// It allocates a future, and clones the inner service, only for a request that does wait.
#[derive(Debug)]
pub struct CheckService<C, S> {
    check: Arc<C>,
    inner: S,
}

impl<C, S> CheckService<C, S> {
    pub(crate) fn new(check: C, inner: S) -> Self {
        Self { check: Arc::new(check), inner }
    }
}

impl<C, S: Clone> Clone for CheckService<C, S> {
    fn clone(&self) -> Self {
        Self { check: Arc::clone(&self.check), inner: self.inner.clone() }
    }
}

impl<C, S, ReqBody, ResBody> Service<Request<ReqBody>> for CheckService<C, S>
where
    C: Stage<Held: Attach<ResBody>>,
    S: Service<Request<ReqBody>, Response = Response<ResBody>> + Clone,
    ResBody: From<Bytes>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = CheckFuture<S, ReqBody, C::Held>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut parts, body) = request.into_parts();
        let mut held = C::Held::default();
        let started = self.check.start(Reporting(&mut parts).0, &mut held);
        match started {
            Ok(()) => {
                let (held, request) = (Some(held), Request::from_parts(parts, body));
                CheckFuture { state: State::Passed { future: self.inner.call(request), held } }
            }
            Err(Stop::Answered(answer)) => {
                CheckFuture { state: State::Answered { answer: annotated(answer, &parts) } }
            }
            Err(Stop::Paused(at)) => {
                let check = Arc::clone(&self.check);
                // The clone stays behind: the service that was polled ready is the one to call.
                let clone = self.inner.clone();
                let state = State::Waiting {
                    check: Box::pin(async move {
                        let outcome = check.resume(at, Reporting(&mut parts).0, &mut held).await;
                        (outcome.map(|()| held), parts)
                    }),
                    rest: Some(Box::new((mem::replace(&mut self.inner, clone), body))),
                };
                CheckFuture { state }
            }
        }
    }
}

pin_project! {
    /// The response future of a [`CheckService`].
    pub struct CheckFuture<S, B, H = ()>
    where
        S: Service<Request<B>>,
    {
        #[pin]
        state: State<S, B, H, S::Future>,
    }
}

pin_project! {
    #[project = StateProjection]
    enum State<S, B, H, F> {
        Waiting { check: BoxFuture<'static, (Result<H, Answer>, Parts)>, rest: Option<Box<(S, B)>> },
        Passed { #[pin] future: F, held: Option<H> },
        Answered { answer: Answer },
    }
}

/// Reports when the stages that borrow the request end, however they do: a host's may panic.
struct Reporting<'a>(&'a mut Parts);

impl Drop for Reporting<'_> {
    #[inline]
    fn drop(&mut self) {
        report(self.0);
    }
}

/// Gives the response the request's audit annotations, which would otherwise be lost with it.
#[cold]
fn annotated(mut answer: Answer, request: &Parts) -> Answer {
    if let Some(audit) = RequestContext::of(&request.extensions).and_then(|it| it.audit.as_ref()) {
        audit.clone().attach(&mut answer.0);
    }
    answer
}

impl<S, H, ReqBody, ResBody> Future for CheckFuture<S, ReqBody, H>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    H: Attach<ResBody>,
    ResBody: From<Bytes>,
{
    type Output = Result<S::Response, S::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = self.project().state;
        loop {
            match state.as_mut().project() {
                StateProjection::Answered { answer } => return Poll::Ready(Ok(answer.take())),
                StateProjection::Passed { future, held } => {
                    let mut polled = future.poll(cx);
                    if let Poll::Ready(result) = &mut polled
                        && let (Some(held), Ok(response)) = (held.take(), result)
                    {
                        held.attach(response);
                    }
                    return polled;
                }
                StateProjection::Waiting { check, rest } => {
                    let (outcome, parts) = ready!(check.as_mut().poll(cx));
                    // It is empty only if the inner service panicked when it was called.
                    let Some((mut inner, body)) = rest.take().map(|rest| *rest) else {
                        return Poll::Pending;
                    };
                    state.set(match outcome {
                        Ok(held) => State::Passed {
                            future: inner.call(Request::from_parts(parts, body)),
                            held: Some(held),
                        },
                        Err(answer) => State::Answered { answer: annotated(answer, &parts) },
                    });
                }
            }
        }
    }
}

impl<S: Service<Request<B>>, B, H> fmt::Debug for CheckFuture<S, B, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckFuture").finish_non_exhaustive()
    }
}
