use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::Full;

/// The body of the harness's requests, and of a [`RecordingService`](super::RecordingService)'s responses.
#[derive(Clone, Debug, Default)]
pub struct TestBody(Full<Bytes>, Option<Arc<AtomicBool>>);

/// Is in an event that was written after its watcher's rights were taken.
pub(super) const LATE: &str = "written after the revocation";

impl TestBody {
    /// One event of a watch, which is written when it is read.
    pub(super) fn event(is_revoked: Arc<AtomicBool>) -> Self {
        Self(Bytes::from_static(b"{}").into(), Some(is_revoked))
    }
}

impl From<Bytes> for TestBody {
    fn from(bytes: Bytes) -> Self {
        Self(bytes.into(), None)
    }
}

impl Body for TestBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if self.1.take().is_some_and(|is_revoked| is_revoked.load(Ordering::Relaxed)) {
            self.0 = Bytes::from(format!("{{\"type\":\"ADDED\",\"object\":\"{LATE}\"}}\n")).into();
        }
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.1.is_some() { SizeHint::new() } else { self.0.size_hint() }
    }
}
