//! Services and futures that make their callers wait.

use std::convert::Infallible;
use std::future::{Ready, poll_fn, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_channel::oneshot;
use futures_util::{FutureExt, future::Shared};
use http::{Request, Response};
use http_body_util::Full;
use tower::Service;

/// Is ready only by taking a permit, which it gives back when it is called or dropped. So the
/// very clone that was ready must be called.
#[derive(Default)]
pub struct Limited {
    free: Arc<AtomicUsize>,
    holds: bool,
}

impl Limited {
    /// Issues the one permit that all its clones share.
    pub fn open(&self) {
        self.free.store(1, SeqCst);
    }
}

impl Clone for Limited {
    fn clone(&self) -> Self {
        Self { free: Arc::clone(&self.free), holds: false }
    }
}

impl Drop for Limited {
    fn drop(&mut self) {
        self.free.fetch_add(self.holds.into(), SeqCst);
    }
}

impl<B> Service<Request<B>> for Limited {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.holds = self.holds || self.free.swap(0, SeqCst) == 1;
        if self.holds { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn call(&mut self, _: Request<B>) -> Self::Future {
        assert!(std::mem::take(&mut self.holds), "called without having been polled ready");
        self.open();
        ready(Ok(Response::default()))
    }
}

/// Is ready, or fails, when the test says so.
#[derive(Clone)]
pub struct Told(pub Shared<oneshot::Receiver<()>>);

impl<B> Service<Request<B>> for Told {
    type Response = Response<Full<Bytes>>;
    type Error = oneshot::Canceled;
    type Future = Ready<Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.0.poll_unpin(cx)
    }

    fn call(&mut self, _: Request<B>) -> Self::Future {
        ready(Ok(Response::default()))
    }
}

pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(|cx| match std::mem::replace(&mut yielded, true) {
        true => Poll::Ready(()),
        false => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await;
}
