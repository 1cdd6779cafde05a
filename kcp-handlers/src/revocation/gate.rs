use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Frame;
use kcp_core::BoxError;

use super::Lease;
use crate::framing::Framing;

type Next = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

/// Passes a body's frames while a lease holds.
///
/// The lease is checked after a frame has been produced, so that whatever was revoked before the
/// frame's contents happened is seen as revoked.
pub(crate) struct Gate {
    lease: Lease,
    /// Set for a watch.
    events: Option<Framing>,
    held: Option<Frame<Bytes>>,
    is_revoked: bool,
}

impl Gate {
    pub(super) fn new(lease: Lease, events: Option<Framing>) -> Self {
        Self { lease, events, held: None, is_revoked: false }
    }

    pub(crate) fn holds_a_frame(&self) -> bool {
        self.held.is_some()
    }

    pub(crate) fn poll_frame(
        &mut self,
        cx: &mut Context<'_>,
        mut next: impl FnMut(&mut Context<'_>) -> Next,
    ) -> Next {
        if !self.is_revoked {
            if self.held.is_none() {
                match next(cx) {
                    Poll::Ready(Some(Ok(frame))) => self.held = Some(frame),
                    Poll::Ready(end) => return Poll::Ready(end),
                    Poll::Pending => ready!(self.lease.poll_revoked(cx)),
                }
            }
            if self.held.is_some() && ready!(self.lease.poll_holds(cx)) {
                let data = self.held.as_ref().and_then(Frame::data_ref);
                if let (Some(events), Some(data)) = (&mut self.events, data) {
                    events.pass(data);
                }
                return Poll::Ready(self.held.take().map(Ok));
            }
            self.is_revoked = true;
        }

        let Some(events) = &mut self.events else {
            return Poll::Ready(Some(Err("the request is no longer permitted".into())));
        };
        if events.is_between_events() {
            return Poll::Ready(None);
        }
        // The event that was begun happened while the lease held.
        let frame = match self.held.take() {
            Some(frame) => Some(frame),
            None => ready!(next(cx)).transpose()?,
        };
        let data = frame.and_then(|frame| frame.into_data().ok());
        Poll::Ready(data.map(|data| Ok(Frame::data(data.slice(..events.finish(&data))))))
    }
}
