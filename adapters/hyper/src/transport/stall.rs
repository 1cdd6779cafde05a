//! Gives up on a backend that stops talking.

use std::task::{Context, Poll, ready};
use std::{pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use kcp_core::BoxError;
use tokio::time::{Instant, Sleep, sleep_until};

/// A place among the streams of a shared connection, which is taken until this is dropped.
pub(super) type Slot = Arc<()>;

#[derive(Debug, thiserror::Error)]
#[error("timed out after {1:?} of waiting for {0}")]
pub(super) struct TimedOut(pub(super) &'static str, pub(super) Duration);

#[derive(Clone, Copy, Debug)]
pub(super) struct Limit {
    time: Duration,
    /// With none, the time starts again at each pause.
    start: Option<Instant>,
}

impl Limit {
    pub(super) fn in_all(time: Duration) -> Self {
        Self { time, start: Some(Instant::now()) }
    }

    pub(super) fn per_pause(time: Duration) -> Self {
        Self { time, start: None }
    }

    pub(super) fn deadline(self) -> Instant {
        self.start.unwrap_or_else(Instant::now) + self.time.min(crate::FOREVER)
    }

    pub(super) fn error(self) -> TimedOut {
        TimedOut("the backend's answer", self.time)
    }
}

/// A backend's body, which ends in an error if the backend stalls. The time that the caller takes
/// to read does not count as a pause.
#[derive(Debug)]
pub struct BackendBody {
    body: Incoming,
    limit: Option<Limit>,
    timer: Option<Pin<Box<Sleep>>>,
    _slot: Option<Slot>,
}

impl BackendBody {
    pub(super) fn new(body: Incoming, limit: Option<Limit>, slot: Option<Slot>) -> Self {
        Self { body, limit, timer: None, _slot: slot }
    }
}

impl Body for BackendBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.timer = None;
            return Poll::Ready(frame.map(|frame| frame.map_err(Into::into)));
        }
        let Some(limit) = self.limit else {
            return Poll::Pending;
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(limit.deadline())));
        ready!(timer.as_mut().poll(cx));
        Poll::Ready(Some(Err(limit.error().into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
