use std::pin::Pin;
use std::task::{Context, Poll};

use http::{Extensions, Request, Response};
use pin_project_lite::pin_project;
use tower::{Layer, Service};

use crate::{AuditAnnotations, RequestContext};

impl AuditAnnotations {
    /// The annotations of a request, started if need be. An outer layer that must log even a failed
    /// or cancelled request calls this first, and keeps the result.
    #[inline]
    pub fn attach(request: &mut Extensions) -> Self {
        RequestContext::entry(request).audit.get_or_insert_default().clone()
    }
}

/// Starts a request's [`AuditAnnotations`], and puts them in the response's extensions.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditLayer;

impl AuditLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl<S> Layer<S> for AuditLayer {
    type Service = AuditService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        AuditService(inner)
    }
}

/// The service of an [`AuditLayer`].
#[derive(Clone, Debug)]
pub struct AuditService<S>(S);

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for AuditService<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = AuditFuture<S::Future>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, mut request: Request<ReqBody>) -> Self::Future {
        let annotations = Some(AuditAnnotations::attach(request.extensions_mut()));
        AuditFuture { inner: self.0.call(request), annotations }
    }
}

pin_project! {
    /// The response future of an [`AuditService`].
    #[derive(Debug)]
    pub struct AuditFuture<F> {
        #[pin]
        inner: F,
        annotations: Option<AuditAnnotations>,
    }
}

impl<F: Future<Output = Result<Response<B>, E>>, B, E> Future for AuditFuture<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.inner.poll(cx).map_ok(|mut response| {
            if let Some(annotations) = this.annotations.take() {
                response.extensions_mut().insert(annotations);
            }
            response
        })
    }
}
