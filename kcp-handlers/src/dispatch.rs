use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{LOCATION, WARNING};
use http::{Extensions, HeaderValue, Request, Response, StatusCode};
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

    #[inline(always)]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let mut notes = Extensions::new();
        let state = match Permit::need(request.extensions(), "DispatchLayer") {
            Ok(permit) => {
                notes.insert(permit.route().clone());
                match permit.route() {
                    Route::Serve(_) | Route::Wildcard => {
                        State::Served { future: self.0.call(request) }
                    }
                    _ => State::Answered { answer: elsewhere(permit, &request) },
                }
            }
            Err(refusal) => State::Answered { answer: refusal.into() },
        };
        DispatchFuture { state, notes }
    }
}

/// The answer to a request that is not served here.
#[cold]
fn elsewhere<B>(permit: &Permit, request: &Request<B>) -> Answer {
    match (permit.route(), RequestContext::of(request.extensions())) {
        (Route::Redirect(to), Some(context)) => {
            redirect(to, context, request.method(), request.uri()).into()
        }
        (_, Some(context)) if permit.clearance == Clearance::Delegated => {
            let reason =
                "the authorizer left the decision to a backend, and there is no ProxyLayer";
            forbidden(context, reason).into()
        }
        _ => Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the workspace is served elsewhere, and this server has no ProxyLayer",
        )
        .into(),
    }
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
        // For the response. They are one pointer, where a route would be moved with the future.
        notes: Extensions,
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
        response.extensions_mut().extend(std::mem::take(this.notes));
        Poll::Ready(Ok(response))
    }
}
