use std::{
    pin::Pin,
    task::{Context, Poll},
};

use kcp_core::BoxError;
use pin_project_lite::pin_project;

use super::ClientError;

pin_project! {
    /// The future of [`TargetClusterService`](super::TargetClusterService) and [`AddIdentityService`](super::AddIdentityService).
    #[derive(Debug)]
    pub struct RewriteFuture<F> {
        #[pin]
        state: State<F>,
    }
}

pin_project! {
    #[project = StateProjection]
    #[derive(Debug)]
    enum State<F> {
        Sent { #[pin] future: F },
        Refused { error: ClientError },
    }
}

impl<F> RewriteFuture<F> {
    pub(super) fn new(sent: Result<F, ClientError>) -> Self {
        let state = match sent {
            Ok(future) => State::Sent { future },
            Err(error) => State::Refused { error },
        };
        Self { state }
    }
}

impl<F, T, E> Future for RewriteFuture<F>
where
    F: Future<Output = Result<T, E>>,
    E: Into<BoxError>,
{
    type Output = Result<T, BoxError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            StateProjection::Sent { future } => future.poll(cx).map_err(Into::into),
            StateProjection::Refused { error } => Poll::Ready(Err(error.clone().into())),
        }
    }
}

/// The `Layer` impl and the service of a layer that has a fallible `rewrite` of the request.
macro_rules! rewriting_service {
    ($layer:ident => $service:ident) => {
        impl<S> tower::Layer<S> for $layer {
            type Service = $service<S>;

            fn layer(&self, inner: S) -> Self::Service {
                $service { inner, layer: self.clone() }
            }
        }

        #[doc = concat!("The service of [`", stringify!($layer), "`].")]
        #[derive(Clone, Debug)]
        pub struct $service<S> {
            inner: S,
            layer: $layer,
        }

        impl<S, B> tower::Service<http::Request<B>> for $service<S>
        where
            S: tower::Service<http::Request<B>, Error: Into<kcp_core::BoxError>>,
        {
            type Response = S::Response;
            type Error = kcp_core::BoxError;
            type Future = super::RewriteFuture<S::Future>;

            fn poll_ready(
                &mut self,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Result<(), Self::Error>> {
                self.inner.poll_ready(cx).map_err(Into::into)
            }

            fn call(&mut self, request: http::Request<B>) -> Self::Future {
                let sent = self.layer.rewrite(request).map(|request| self.inner.call(request));
                super::RewriteFuture::new(sent)
            }
        }
    };
}
pub(super) use rewriting_service;
