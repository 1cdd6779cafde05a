use std::task::{Context, Poll};
use std::{fmt, sync::Arc};

use bytes::Bytes;
use futures_util::future::{BoxFuture, Either, FutureExt};
use http::{Request, Response};
use http_body::Body;
use http_body_util::BodyExt;
use kcp_core::BoxError;
use kcp_core::resolve::{Route, TargetUrl};
use tower::{Layer, Service, ServiceExt};

use super::bindings::Bindings;
use super::discovery::Merger;
use super::exchange::call_when_ready;
use super::{Binding, RequestBody, outbound};
use crate::opaque::Opaque;
use crate::{DispatchFuture, DispatchService, Permit, ResponseBody};

/// The last stage of a server with shards or proxied mounts. It forwards what is routed to them,
/// merges discovery for cherry-picked resources, and treats all else as
/// [`DispatchLayer`](crate::DispatchLayer) does.
///
/// The transport is a tower service that takes a request with an absolute URI, a [`RequestBody`]
/// and a [`Target`](super::Target) extension. It keeps the caller's other extensions, so it can
/// splice an upgrade. Its error gives a 502, and dropping the response cancels its call.
///
/// The service is ready when the inner one is. Each forwarded request waits for a clone of the
/// transport, so a busy backend holds up nothing that is served here. One that is ready is called at
/// once, before the response future is polled.
#[derive(Clone)]
pub struct ProxyLayer<T> {
    transport: T,
    bindings: Arc<Bindings>,
}

impl<T> ProxyLayer<T> {
    /// A proxy that tells every backend who is calling in `X-Remote-*`, and sends no secret.
    pub fn new(transport: T) -> Self {
        Self { transport, bindings: Arc::default() }
    }

    /// Sets what is sent to the shard or the mounts whose URL is exactly `url`, in place of any
    /// earlier binding. Another path or port on the same host does not get it, unless it is
    /// [`Binding::no_identity`].
    ///
    /// Any tenant can mount `url`, if the [policy](kcp_core::resolve::TargetPolicy) allows its host.
    #[must_use]
    pub fn bind(mut self, url: TargetUrl, binding: Binding) -> Self {
        Arc::make_mut(&mut self.bindings).insert(&url, binding);
        self
    }

    /// Sets what is sent to every shard whose URL has no binding of its own. `binding` is asked at
    /// each request, so its credentials may change. A mount never gets it, even one to a shard's URL.
    #[must_use]
    pub fn bind_shards(
        mut self,
        binding: impl Fn(&TargetUrl) -> Binding + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.bindings).shards = Some(Arc::new(binding));
        self
    }
}

impl<S, T: Clone> Layer<S> for ProxyLayer<T> {
    type Service = ProxyService<S, T>;

    fn layer(&self, inner: S) -> Self::Service {
        ProxyService { dispatch: DispatchService(inner), proxy: self.clone() }
    }
}

/// Leaves out the transport, which may hold keys.
impl<T> fmt::Debug for ProxyLayer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProxyLayer").field("bindings", &self.bindings).finish_non_exhaustive()
    }
}

type Boxed<T, E> = BoxFuture<'static, Result<T, E>>;

/// The service of a [`ProxyLayer`].
#[derive(Clone, Debug)]
pub struct ProxyService<S, T> {
    dispatch: DispatchService<S>,
    proxy: ProxyLayer<T>,
}

impl<S, T, ReqBody, ResBody, BackendBody> Service<Request<ReqBody>> for ProxyService<S, T>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    S::Future: Send + 'static,
    S::Error: Send + 'static,
    T: Service<Request<RequestBody<ReqBody>>, Response = Response<BackendBody>>,
    T: Clone + Send + 'static,
    T::Future: Send,
    T::Error: Into<BoxError>,
    ReqBody: Send + 'static,
    ResBody: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    BackendBody: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = Opaque<Either<DispatchFuture<S::Future>, Boxed<Self::Response, S::Error>>>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.dispatch.poll_ready(cx)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut parts, body) = request.into_parts();
        let resolution = Permit::of(&parts.extensions).map(|permit| &permit.resolution);
        let forward = resolution.and_then(|resolution| match resolution.route() {
            Route::Proxy(forward) => Some(forward.clone()),
            _ => None,
        });
        let merger = resolution.and_then(|resolution| resolution.picked_discovery()).cloned();
        let merger = merger.and_then(|picked| {
            let binding = self.proxy.bindings.of(picked.forward());
            Merger::new(&mut parts, picked, &binding)
        });

        let own = match forward {
            None => Either::Left(self.dispatch.call(Request::from_parts(parts, body))),
            Some(forward) => {
                let binding = self.proxy.bindings.of(&forward);
                let sent = outbound::prepare(&mut parts, &forward, &binding).map(|relay| {
                    let request = Request::from_parts(parts, RequestBody::new(Some(body)));
                    (relay, call_when_ready(self.proxy.transport.clone(), request))
                });
                let response = async move {
                    let passed = match sent {
                        Ok((relay, answer)) => relay.pass(answer.await, &forward),
                        Err(refusal) => Err(refusal),
                    };
                    let mut response = match passed {
                        Ok(response) => response.map(ResponseBody::stream),
                        Err(refusal) => refusal.into_response(),
                    };
                    response.extensions_mut().insert(Route::Proxy(forward));
                    Ok(response)
                };
                Either::Right(response.boxed())
            }
        };
        let Some(merger) = merger else {
            return Opaque::new(own);
        };
        let transport = (self.proxy.transport.clone())
            .map_request(|request: Request<()>| request.map(|()| RequestBody::new(None)))
            .map_response(|response| response.map(|body| body.map_err(Into::into).boxed_unsync()))
            .map_err(Into::into);
        Opaque::new(Either::Right(merger.merge(own, transport.boxed_clone()).boxed()))
    }
}
