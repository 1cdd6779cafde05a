use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use kcp_core::BoxError;
use pin_project_lite::pin_project;
use tower::{Layer, Service};

use super::StopSignal;
use super::drain::{is_endless, until};
use super::health::Health;
use crate::{FilterFuture, ResponseBody};

/// Answers `/readyz`, `/livez` and `/healthz` for a [`Server`](super::Server), and ends open watches
/// when it drains. Put it outermost: probes carry no credentials.
///
/// All three give 503, naming the hooks, until every post-start hook has finished. Only `/readyz`
/// fails again at shutdown.
#[derive(Clone, Debug)]
pub struct ServerLayer(pub(super) Arc<Health>);

impl<S> Layer<S> for ServerLayer {
    type Service = ServerService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ServerService { health: Arc::clone(&self.0), inner }
    }
}

/// The service of a [`ServerLayer`].
#[derive(Clone, Debug)]
pub struct ServerService<S> {
    health: Arc<Health>,
    inner: S,
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for ServerService<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = FilterFuture<ServerFuture<S::Future>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        if let Some(report) = self.health.probe(request.method(), request.uri()) {
            return FilterFuture::answered(report.into());
        }
        let drain =
            is_endless(request.method(), request.uri()).then(|| self.health.draining.clone());
        FilterFuture::passed(ServerFuture { future: self.inner.call(request), drain })
    }
}

pin_project! {
    /// The response to a request that a [`ServerService`] has passed.
    #[derive(Debug)]
    pub struct ServerFuture<F> {
        #[pin]
        future: F,
        drain: Option<StopSignal>,
    }
}

impl<F, B, E> Future for ServerFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Output = Result<Response<ResponseBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let response = ready!(this.future.poll(cx))?;
        // A refusal of a watch has an end of its own, and must arrive whole.
        let is_open = response.status().is_success() && !response.body().is_end_stream();
        Poll::Ready(Ok(match this.drain.take().filter(|_| is_open) {
            Some(signal) => response.map(|body| ResponseBody::stream(until(body, signal))),
            None => response.map(ResponseBody::inner),
        }))
    }
}
