//! Converts a watch event by event. It reads no further ahead than the client does.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame};
use pin_project_lite::pin_project;

use super::render::Renderer;
use crate::framing::Framing;

pin_project! {
    pub(super) struct WatchBody<B> {
        // Dropped when the watch ends, so that the service stops producing.
        #[pin]
        inner: Option<B>,
        // What is left of the last chunk.
        unread: Bytes,
        // The start of the next event.
        event: Vec<u8>,
        framing: Framing,
        renderer: Renderer,
    }
}

impl<B> WatchBody<B> {
    pub(super) fn new(inner: B, renderer: Renderer) -> Self {
        let (unread, event) = Default::default();
        Self { inner: Some(inner), unread, event, framing: Framing::JSON, renderer }
    }
}

impl<B: Body<Data = Bytes>> Body for WatchBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let mut this = self.project();
        let data = |bytes: Vec<u8>| Poll::Ready(Some(Ok(Frame::data(bytes.into()))));
        while let Some(inner) = this.inner.as_mut().as_pin_mut() {
            if this.event.is_empty() {
                this.unread.advance(this.unread.len() - this.unread.trim_ascii_start().len());
            }
            if this.unread.is_empty() {
                match ready!(inner.poll_frame(cx)).transpose()?.map(Frame::into_data) {
                    Some(Ok(chunk)) => *this.unread = chunk,
                    Some(Err(_trailers)) => {}
                    None => this.inner.set(None),
                }
                continue;
            }
            let end = this.framing.find_end(this.unread);
            let piece = this.unread.split_to(end.unwrap_or(this.unread.len()));
            let converted = if this.event.len().saturating_add(piece.len()) > this.renderer.limit()
            {
                Err(this.renderer.too_large())
            } else {
                this.event.extend_from_slice(&piece);
                if end.is_none() {
                    continue;
                }
                this.renderer.event(this.event)
            };
            let event = std::mem::take(this.event);
            return data(match converted {
                Ok(converted) => converted.unwrap_or_else(|| [&event[..], b"\n"].concat()),
                Err(refusal) => {
                    this.inner.set(None);
                    crate::watch::event::error(refusal.status()).into()
                }
            });
        }
        // Half an event is passed on, so that the client too sees that the watch broke off.
        if this.event.is_empty() { Poll::Ready(None) } else { data(std::mem::take(this.event)) }
    }
}
