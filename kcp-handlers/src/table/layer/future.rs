use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG, VARY};
use http::{HeaderValue, Response, StatusCode, response::Parts};
use http_body::Body;
use kcp_core::{Accept, BoxError};
use pin_project_lite::pin_project;

use super::render::{Progress, Renderer};
use super::watch::WatchBody;
use crate::{Refusal, ResponseBody};

/// How much of a list is converted in one poll, which takes well under a millisecond. A long list
/// then holds up no other task.
const BYTES_PER_POLL: usize = 64 << 10;

pin_project! {
    /// The future of [`TableService`](super::TableService).
    pub struct TableFuture<F, B> {
        #[pin]
        state: State<F, B>,
    }
}

pin_project! {
    #[project = StateProjection]
    enum State<F, B> {
        Called { #[pin] future: F, renderer: Option<Renderer> },
        Reading { #[pin] body: B, head: Response<()>, json: Vec<u8>, renderer: Option<Renderer> },
        Converting { head: Response<()>, json: String, renderer: Renderer, progress: Box<Progress> },
        Refused { refusal: Refusal },
    }
}

impl<F, B> TableFuture<F, B> {
    pub(super) fn called(future: F, renderer: Option<Renderer>) -> Self {
        Self { state: State::Called { future, renderer } }
    }

    pub(super) fn refused(refusal: Refusal) -> Self {
        Self { state: State::Refused { refusal } }
    }
}

impl<F, B, E> Future for TableFuture<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Output = Result<Response<ResponseBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = self.project().state;
        Poll::Ready(Ok(loop {
            match state.as_mut().project() {
                StateProjection::Called { future, renderer } => {
                    let (mut head, body) = ready!(future.poll(cx))?.into_parts();
                    let Some(mut renderer) = renderer.take().filter(|_| is_plain_json(&head))
                    else {
                        break Response::from_parts(head, ResponseBody::inner(body));
                    };
                    renderer.printer = head.extensions.remove();
                    // These describe the bytes that are about to be replaced.
                    head.headers.remove(CONTENT_LENGTH);
                    head.headers.remove(ETAG);
                    head.headers.append(VARY, HeaderValue::from_static("Accept"));
                    if renderer.conversion.is_watch {
                        let events = ResponseBody::stream(WatchBody::new(body, renderer));
                        break Response::from_parts(head, events);
                    }
                    let head = Response::from_parts(head, ());
                    state.set(State::Reading {
                        body,
                        head,
                        json: Vec::new(),
                        renderer: Some(renderer),
                    });
                }
                StateProjection::Reading { body, head, json, renderer } => {
                    let Some(reader) = renderer else { return Poll::Pending };
                    let read = ready!(poll_read(body, json, reader, cx));
                    let head = std::mem::take(head);
                    match (read, String::from_utf8(std::mem::take(json)), renderer.take()) {
                        (Ok(()), Ok(json), Some(renderer)) => {
                            state.set(State::Converting {
                                head,
                                json,
                                renderer,
                                progress: Box::default(),
                            });
                        }
                        (read, json, _) => {
                            let json = json.map_or_else(|error| error.into_bytes(), Into::into);
                            break respond(head, read.map(|()| json));
                        }
                    }
                }
                StateProjection::Converting { head, json, renderer, progress } => {
                    let Poll::Ready(converted) = renderer.advance(json, progress, BYTES_PER_POLL)
                    else {
                        cx.waker().wake_by_ref();
                        return Poll::Pending;
                    };
                    let json = std::mem::take(json).into_bytes();
                    break respond(std::mem::take(head), converted.map(|it| it.unwrap_or(json)));
                }
                StateProjection::Refused { refusal } => break refusal.clone().into_response(),
            }
        }))
    }
}

fn respond<B>(mut head: Response<()>, body: Result<Vec<u8>, Refusal>) -> Response<ResponseBody<B>> {
    match body {
        Ok(body) => head.map(|()| Bytes::from(body).into()),
        Err(refusal) => {
            // The host's metrics and logs may still want what its service noted.
            let mut response = refusal.into_response();
            std::mem::swap(response.extensions_mut(), head.extensions_mut());
            response
        }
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

/// Reads all of `body` into `json`, and gives up as soon as it is known to be too long.
fn poll_read<B: Body<Data = Bytes, Error: Into<BoxError>>>(
    mut body: Pin<&mut B>,
    json: &mut Vec<u8>,
    renderer: &Renderer,
    cx: &mut Context<'_>,
) -> Poll<Result<(), Refusal>> {
    loop {
        let room = renderer.limit().saturating_sub(json.len());
        if body.size_hint().lower() > room as u64 {
            return Poll::Ready(Err(renderer.too_large()));
        }
        match ready!(body.as_mut().poll_frame(cx)).map(|frame| frame.map(|frame| frame.into_data()))
        {
            None => return Poll::Ready(Ok(())),
            Some(Ok(Ok(data))) if data.len() > room => {
                return Poll::Ready(Err(renderer.too_large()));
            }
            Some(Ok(Ok(data))) => json.extend_from_slice(&data),
            Some(Ok(Err(_trailers))) => {}
            Some(Err(error)) => {
                let error: BoxError = error.into();
                tracing::error!(%error, "a response broke off while it was being converted");
                let message = "the answer broke off before it could be converted";
                return Poll::Ready(Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, message)));
            }
        }
    }
}

impl<F, B> fmt::Debug for TableFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableFuture").finish_non_exhaustive()
    }
}
