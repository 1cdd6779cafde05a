use std::pin::Pin;
use std::task::{Context, Poll};

use tower::Service;

pin_project_lite::pin_project! {
    /// A service or a future, under a name that users cannot write. No program can then depend on
    /// what is inside, so a release may change it.
    #[derive(Clone, Debug)]
    pub struct Opaque<T> {
        #[pin]
        inner: T,
    }
}

impl<T> Opaque<T> {
    #[inline]
    pub(crate) fn new(inner: T) -> Self {
        Self { inner }
    }
}

impl<S: Service<R>, R> Service<R> for Opaque<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: R) -> Self::Future {
        self.inner.call(request)
    }
}

impl<F: Future> Future for Opaque<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().inner.poll(cx)
    }
}
