use futures_util::future::{Either, ErrInto, Ready};
use kcp_core::BoxError;

use crate::opaque::Opaque;

/// The inner service's response, or why the request was not sent.
pub(super) type Sent<F, T> = Opaque<Either<ErrInto<F, BoxError>, Ready<Result<T, BoxError>>>>;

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
            type Future = super::service::Sent<S::Future, S::Response>;

            fn poll_ready(
                &mut self,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Result<(), Self::Error>> {
                self.inner.poll_ready(cx).map_err(Into::into)
            }

            fn call(&mut self, request: http::Request<B>) -> Self::Future {
                use futures_util::future::{Either, TryFutureExt, err};

                $crate::opaque::Opaque::new(match self.layer.rewrite(request) {
                    Ok(request) => Either::Left(self.inner.call(request).err_into()),
                    Err(error) => Either::Right(err(error.into())),
                })
            }
        }
    };
}
pub(super) use rewriting_service;
