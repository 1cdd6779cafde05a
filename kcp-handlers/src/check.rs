//! The one service and future behind every layer that may have to wait before it passes a request.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response, request::Parts};
use pin_project_lite::pin_project;
use tower::Service;

use crate::filter::{Answer, FilterFuture};

/// The asynchronous counterpart of [`Filter`](crate::Filter). Users cannot name it.
pub trait Check: Clone + Send + Sync + 'static {
    /// The outcome, if it is known without waiting. On `None` it must have changed nothing.
    fn check_now(&self, request: &mut Parts) -> Option<Result<(), Answer>>;

    /// The outcome, when `check_now` had none.
    fn check(&self, request: &mut Parts) -> impl Future<Output = Result<(), Answer>> + Send;
}

/// The service of the layers that may wait: authentication, homes and authorization.
///
/// It allocates a future, and clones the inner service, only for a request that does wait.
#[derive(Clone, Debug)]
pub struct CheckService<C, S> {
    check: C,
    inner: S,
}

impl<C, S> CheckService<C, S> {
    pub(crate) fn new(check: C, inner: S) -> Self {
        Self { check, inner }
    }
}

impl<C, S, ReqBody, ResBody> Service<Request<ReqBody>> for CheckService<C, S>
where
    C: Check,
    S: Service<Request<ReqBody>, Response = Response<ResBody>> + Clone,
    ResBody: From<Bytes>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = CheckFuture<S, ReqBody>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut parts, body) = request.into_parts();
        let state = match self.check.check_now(&mut parts) {
            Some(outcome) => {
                State::Decided { future: proceed(outcome, &mut self.inner, parts, body) }
            }
            None => {
                let check = self.check.clone();
                // The clone stays behind: the service that was polled ready is the one to call.
                let clone = self.inner.clone();
                State::Waiting {
                    check: Box::pin(async move { (check.check(&mut parts).await, parts) }),
                    held: Some(Box::new((mem::replace(&mut self.inner, clone), body))),
                }
            }
        };
        CheckFuture { state }
    }
}

#[inline]
fn proceed<S: Service<Request<B>>, B>(
    outcome: Result<(), Answer>,
    inner: &mut S,
    parts: Parts,
    body: B,
) -> FilterFuture<S::Future> {
    match outcome {
        Ok(()) => FilterFuture::passed(inner.call(Request::from_parts(parts, body))),
        Err(answer) => FilterFuture::answered(answer),
    }
}

pin_project! {
    /// The response future of a [`CheckService`].
    pub struct CheckFuture<S, B>
    where
        S: Service<Request<B>>,
    {
        #[pin]
        state: State<S, B, S::Future>,
    }
}

pin_project! {
    #[project = StateProjection]
    enum State<S, B, F> {
        Waiting { check: BoxFuture<'static, (Result<(), Answer>, Parts)>, held: Option<Box<(S, B)>> },
        Decided { #[pin] future: FilterFuture<F> },
    }
}

impl<S, ReqBody, ResBody> Future for CheckFuture<S, ReqBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: From<Bytes>,
{
    type Output = Result<S::Response, S::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = self.project().state;
        loop {
            match state.as_mut().project() {
                StateProjection::Decided { future } => return future.poll(cx),
                StateProjection::Waiting { check, held } => {
                    let (outcome, parts) = ready!(check.as_mut().poll(cx));
                    // It is empty only if the inner service panicked when it was called.
                    let Some((mut inner, body)) = held.take().map(|held| *held) else {
                        return Poll::Pending;
                    };
                    state.set(State::Decided { future: proceed(outcome, &mut inner, parts, body) });
                }
            }
        }
    }
}

impl<S: Service<Request<B>>, B> fmt::Debug for CheckFuture<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckFuture").finish_non_exhaustive()
    }
}
