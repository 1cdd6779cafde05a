use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::{fmt, sync::Arc};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG, VARY};
use http::{HeaderValue, Request, Response, StatusCode, response::Parts};
use http_body::Body;
use http_body_util::BodyExt;
use kcp_core::{Accept, BoxError};
use pin_project_lite::pin_project;
use tower::{Layer, Service};

use super::render::{Progress, Renderer};
use super::watch::WatchBody;
use super::{TableLayer, negotiate};
use crate::{FilterFuture, Refusal, ResponseBody};

/// How much of a list is converted in one poll, which takes well under a millisecond. A long list
/// then holds up no other task.
const BYTES_PER_POLL: usize = 64 << 10;

impl<S> Layer<S> for TableLayer {
    type Service = TableService<S>;

    fn layer(&self, inner: S) -> TableService<S> {
        TableService { inner, config: Arc::new(self.clone()) }
    }
}

/// The service of [`TableLayer`].
#[derive(Clone, Debug)]
pub struct TableService<S> {
    inner: S,
    config: Arc<TableLayer>,
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for TableService<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = FilterFuture<TableFuture<S::Future>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut parts, body) = request.into_parts();
        match negotiate::take_conversion(&mut parts) {
            Ok(conversion) => FilterFuture::passed(TableFuture {
                renderer: conversion.map(|it| Renderer::new(it, self.config.clone())),
                future: self.inner.call(Request::from_parts(parts, body)),
                converting: None,
            }),
            Err(refusal) => FilterFuture::answered(refusal.into()),
        }
    }
}

pin_project! {
    /// The response to a request that a [`TableService`] has passed.
    pub struct TableFuture<F> {
        #[pin]
        future: F,
        renderer: Option<Renderer>,
        converting: Option<BoxFuture<'static, Response<Bytes>>>,
    }
}

impl<F, B, E> Future for TableFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Output = Result<Response<ResponseBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let converting = match this.converting {
            Some(converting) => converting,
            None => {
                let (mut head, body) = ready!(this.future.poll(cx))?.into_parts();
                let Some(mut renderer) = this.renderer.take().filter(|_| is_plain_json(&head))
                else {
                    return Poll::Ready(Ok(Response::from_parts(head, ResponseBody::inner(body))));
                };
                renderer.printer = head.extensions.remove();
                // These describe the bytes that are about to be replaced.
                head.headers.remove(CONTENT_LENGTH);
                head.headers.remove(ETAG);
                head.headers.append(VARY, HeaderValue::from_static("Accept"));
                if renderer.conversion.is_watch {
                    let events = ResponseBody::stream(WatchBody::new(body, renderer));
                    return Poll::Ready(Ok(Response::from_parts(head, events)));
                }
                this.converting.insert(Box::pin(respond(head, convert(body, renderer))))
            }
        };
        converting.as_mut().poll(cx).map(|response| Ok(response.map(Into::into)))
    }
}

impl<F> fmt::Debug for TableFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableFuture").finish_non_exhaustive()
    }
}

fn is_plain_json(head: &Parts) -> bool {
    let media = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is_json = media.and_then(|media| Accept::new(media).ranges().next()).is_some_and(|media| {
        media.main_type().eq_ignore_ascii_case("application")
            && media.subtype().eq_ignore_ascii_case("json")
    });
    is_json
        && matches!(head.status, StatusCode::OK | StatusCode::CREATED | StatusCode::ACCEPTED)
        && head.headers.get(CONTENT_ENCODING).is_none_or(|coding| coding == "identity")
}

async fn respond(
    head: Parts,
    body: impl Future<Output = Result<Vec<u8>, Refusal>>,
) -> Response<Bytes> {
    match body.await {
        Ok(body) => Response::from_parts(head, body.into()),
        Err(refusal) => {
            // The host's metrics and logs may still want what its service noted.
            let mut response = refusal.into_response();
            *response.extensions_mut() = head.extensions;
            response
        }
    }
}

async fn convert(
    body: impl Body<Data = Bytes, Error: Into<BoxError>>,
    mut renderer: Renderer,
) -> Result<Vec<u8>, Refusal> {
    let bytes = read(body, &renderer).await?;
    let Ok(json) = str::from_utf8(&bytes) else { return Ok(bytes) };
    let mut progress = Progress::default();
    let converted = poll_fn(|cx| {
        let converted = renderer.advance(json, &mut progress, BYTES_PER_POLL);
        if converted.is_pending() {
            cx.waker().wake_by_ref();
        }
        converted
    });
    Ok(converted.await?.unwrap_or(bytes))
}

/// Reads all of `body`, and gives up as soon as it is known to be too long.
async fn read(
    body: impl Body<Data = Bytes, Error: Into<BoxError>>,
    renderer: &Renderer,
) -> Result<Vec<u8>, Refusal> {
    let (mut body, mut bytes) = (pin!(body), Vec::new());
    loop {
        let room = renderer.limit().saturating_sub(bytes.len());
        if body.size_hint().lower() > room as u64 {
            return Err(renderer.too_large());
        }
        let Some(frame) = body.frame().await else { return Ok(bytes) };
        let data = frame.map_err(|error| broke_off(error.into()))?.into_data().unwrap_or_default();
        if data.len() > room {
            return Err(renderer.too_large());
        }
        bytes.extend_from_slice(&data);
    }
}

fn broke_off(error: BoxError) -> Refusal {
    tracing::error!(%error, "a response broke off while it was being converted");
    let message = "the answer broke off before it could be converted";
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, message)
}
