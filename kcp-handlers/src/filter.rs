use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response, request::Parts};
use pin_project_lite::pin_project;
use tower::{Layer, Service};

use crate::Refusal;

/// A synchronous step that passes a request, perhaps changed, or refuses it.
///
/// Most layers of this crate are filters, so they can be run and tested with no executor. So is any
/// `Fn(&mut Parts) -> Result<(), Refusal>`. Filters joined by [`then`](Self::then) run as one service.
///
/// ```
/// use kcp_handlers::{ClusterScopeLayer, Filter, RequestInfoLayer, WildcardGuardLayer};
///
/// let chain = ClusterScopeLayer::new().then(RequestInfoLayer::new()).then(WildcardGuardLayer::new());
/// let (mut parts, ()) = http::Request::delete("/clusters/*/api/v1/pods").body(())?.into_parts();
/// assert_eq!(chain.apply(&mut parts).map_err(|refusal| refusal.status().code), Err(405));
/// # Ok::<(), http::Error>(())
/// ```
pub trait Filter {
    /// Runs the step.
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal>;

    /// Runs `next` on what this one passes.
    fn then<F: Filter>(self, next: F) -> Then<Self, F>
    where
        Self: Sized,
    {
        Then(self, next)
    }
}

impl<F: Fn(&mut Parts) -> Result<(), Refusal>> Filter for F {
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        self(request)
    }
}

/// `None` passes everything.
impl<F: Filter> Filter for Option<F> {
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        self.as_ref().map_or(Ok(()), |filter| filter.apply(request))
    }
}

/// Makes a filter type its own layer.
macro_rules! filter_layer {
    ($name:ident $(<$($param:ident),*>)?) => {
        impl<S $($(, $param)*)?> tower::Layer<S> for $name $(<$($param),*>)?
        where
            Self: Clone,
        {
            type Service = $crate::FilterService<Self, S>;

            fn layer(&self, inner: S) -> Self::Service {
                $crate::FilterService::new(self.clone(), inner)
            }
        }
    };
}
pub(crate) use filter_layer;

/// Two filters in turn, as one filter and one layer; see [`Filter::then`].
#[derive(Clone, Debug)]
pub struct Then<A, B>(A, B);

impl<A: Filter, B: Filter> Filter for Then<A, B> {
    #[inline]
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        self.0.apply(request)?;
        self.1.apply(request)
    }
}

filter_layer!(Then<A, B>);

/// Makes a layer of a [`Filter`] of your own.
#[derive(Clone, Debug)]
pub struct FilterLayer<F>(F);

impl<F: Filter> FilterLayer<F> {
    /// Wraps `filter`.
    pub fn new(filter: F) -> Self {
        Self(filter)
    }
}

impl<F: Clone, S> Layer<S> for FilterLayer<F> {
    type Service = FilterService<F, S>;

    fn layer(&self, inner: S) -> Self::Service {
        FilterService::new(self.0.clone(), inner)
    }
}

/// Runs a [`Filter`] before an inner service, whose response body type it keeps.
#[derive(Clone, Debug)]
pub struct FilterService<F, S> {
    filter: F,
    inner: S,
}

impl<F, S> FilterService<F, S> {
    pub(crate) fn new(filter: F, inner: S) -> Self {
        Self { filter, inner }
    }
}

impl<F, S, ReqBody, ResBody> Service<Request<ReqBody>> for FilterService<F, S>
where
    F: Filter,
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: From<Bytes>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = FilterFuture<S::Future>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut parts, body) = request.into_parts();
        match self.filter.apply(&mut parts) {
            Ok(()) => FilterFuture::passed(self.inner.call(Request::from_parts(parts, body))),
            Err(refusal) => FilterFuture::answered(refusal.into()),
        }
    }
}

/// A response that a layer gives in place of the inner service's.
#[derive(Debug)]
pub struct Answer(pub(crate) Box<Response<Bytes>>);

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Self {
        refusal.into_response().into()
    }
}

impl From<Response<Bytes>> for Answer {
    fn from(response: Response<Bytes>) -> Self {
        Self(Box::new(response))
    }
}

impl Answer {
    /// Leaves an empty response behind, so that a future polled once too often does not panic.
    pub(crate) fn take<B: From<Bytes>>(&mut self) -> Response<B> {
        std::mem::take(&mut *self.0).map(B::from)
    }
}

pin_project! {
    /// The response future of a [`FilterService`].
    #[derive(Debug)]
    pub struct FilterFuture<F> {
        #[pin]
        state: State<F>,
    }
}

pin_project! {
    #[project = StateProjection]
    #[derive(Debug)]
    enum State<F> {
        Passed { #[pin] future: F },
        Answered { answer: Answer },
    }
}

impl<F> FilterFuture<F> {
    #[inline]
    pub(crate) fn passed(future: F) -> Self {
        Self { state: State::Passed { future } }
    }

    pub(crate) fn answered(answer: Answer) -> Self {
        Self { state: State::Answered { answer } }
    }
}

impl<F, B, E> Future for FilterFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: From<Bytes>,
{
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            StateProjection::Passed { future } => future.poll(cx),
            StateProjection::Answered { answer } => Poll::Ready(Ok(answer.take())),
        }
    }
}
