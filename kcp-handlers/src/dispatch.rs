use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{LOCATION, WARNING};
use http::{HeaderValue, Request, Response, StatusCode, request::Parts};
use kcp_core::resolve::{Redirect, Route};
use pin_project_lite::pin_project;
use tower::{Layer, Service};

use crate::access::forbidden;
use crate::filter::Answer;
use crate::permit::Clearance;
use crate::{Permit, Refusal, RequestContext, ResponseBody};

/// The last stage of a server that proxies nothing: it calls the host's service for a request that is
/// served here, and answers a redirect itself.
///
/// The [`Route`] goes into the response's extensions, for the host's metrics and logs. A request that
/// should be proxied gets 503; use the [`proxy`](crate::proxy) layer in this one's place for those.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DispatchLayer;

impl DispatchLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl<S> Layer<S> for DispatchLayer {
    type Service = DispatchService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        DispatchService(inner)
    }
}

/// The service of a [`DispatchLayer`].
#[derive(Clone, Debug)]
pub struct DispatchService<S>(pub(crate) S);

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for DispatchService<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = DispatchFuture<S::Future>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut parts, body) = request.into_parts();
        let (route, outcome) = settle(&mut parts);
        let state = match outcome {
            Ok(()) => State::Served { future: self.0.call(Request::from_parts(parts, body)) },
            Err(answer) => State::Answered { answer },
        };
        DispatchFuture { state, route }
    }
}

/// The route, and the answer unless the host's service is to give it.
fn settle(request: &mut Parts) -> (Option<Route>, Result<(), Answer>) {
    let permit = match Permit::need(&request.extensions, "DispatchLayer") {
        Ok(permit) => permit,
        Err(refusal) => return (None, Err(refusal.into())),
    };
    let (route, clearance) = (permit.route().clone(), permit.clearance);
    if matches!(route, Route::Serve(_) | Route::Wildcard) {
        return (Some(route), Ok(()));
    }
    let context = &*RequestContext::entry(&mut request.extensions);
    let outcome = match &route {
        Route::Redirect(to) => Err(redirect(to, context, &request.method, &request.uri).into()),
        _ if clearance == Clearance::Delegated => {
            let reason =
                "the authorizer left the decision to a backend, and there is no ProxyLayer";
            Err(forbidden(context, reason).into())
        }
        _ => Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the workspace is served elsewhere, and this server has no ProxyLayer",
        )
        .into()),
    };
    (Some(route), outcome)
}

/// The body is a `Status` for the sake of clients that follow no redirect, such as kube-rs.
fn redirect(
    to: &Redirect,
    context: &RequestContext,
    method: &http::Method,
    uri: &http::Uri,
) -> Response<Bytes> {
    let location = to.location(&context.rest(uri));
    let without_query = location.split('?').next().unwrap_or_default();
    let refusal = Refusal::new(
        to.status_code(method),
        format!("the workspace has moved: ask {without_query}"),
    );
    match HeaderValue::try_from(location) {
        Ok(location) => {
            let mut response = refusal.with_header(LOCATION, location).into_response();
            response.headers_mut().remove(WARNING);
            response
        }
        Err(_) => Refusal::bad_request("the request's URI cannot be put in a Location header")
            .into_response(),
    }
}

pin_project! {
    /// The response future of a [`DispatchService`].
    #[derive(Debug)]
    pub struct DispatchFuture<F> {
        #[pin]
        state: State<F>,
        route: Option<Route>,
    }
}

pin_project! {
    #[project = StateProjection]
    #[derive(Debug)]
    enum State<F> {
        Served { #[pin] future: F },
        Answered { answer: Answer },
    }
}

impl<F: Future<Output = Result<Response<B>, E>>, B, E> Future for DispatchFuture<F> {
    type Output = Result<Response<ResponseBody<B>>, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut response = match this.state.project() {
            StateProjection::Served { future } => {
                std::task::ready!(future.poll(cx))?.map(ResponseBody::inner)
            }
            StateProjection::Answered { answer } => answer.take(),
        };
        if let Some(route) = this.route.take() {
            response.extensions_mut().insert(route);
        }
        Poll::Ready(Ok(response))
    }
}
