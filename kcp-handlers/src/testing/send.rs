//! Sends one request through a stack, with no runtime.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use bytes::{BufMut, BytesMut};
use http::{Request, Response, Uri, header::LOCATION};
use http_body::Body;
use http_body_util::BodyExt;
use kcp_core::{BoxError, resolve::MAX_LINKS};
use tower::Service;

use super::observation::Outcome;
use super::{TestBody, TestRequest};

/// Calls `on_head` between the response's head and its body. A body that stays open, as a watch's
/// does, counts as far as it has come.
pub(super) fn send<S, B>(
    stack: &mut S,
    request: Request<TestBody>,
    on_head: impl FnOnce(),
) -> Outcome
where
    S: Service<Request<TestBody>, Response = Response<B>, Error: Into<BoxError>>,
    B: Body<Error: Into<BoxError>>,
{
    let exchange = async {
        poll_fn(|cx| stack.poll_ready(cx)).await.map_err(Into::into)?;
        stack.call(request).await.map_err(Into::<BoxError>::into)
    };
    let (head, body) = match run_until_stalled(exchange) {
        Some(Ok(response)) => response.into_parts(),
        Some(Err(error)) => return Outcome::Failed(error.to_string()),
        None => return Outcome::Stalled,
    };
    on_head();
    let (mut body, mut bytes) = (pin!(body), BytesMut::new());
    for _ in 0..1000 {
        match run_until_stalled(body.frame()).flatten() {
            Some(Ok(frame)) => frame.into_data().into_iter().for_each(|data| bytes.put(data)),
            Some(Err(error)) => return Outcome::Failed(error.into().to_string()),
            None => break,
        }
    }
    Outcome::Answered(Response::from_parts(head, bytes.freeze()))
}

/// Whether a client that followed local redirects would never arrive.
pub(super) fn redirects_for_ever<S, B>(
    stack: &mut S,
    request: &TestRequest,
    first: &Outcome,
) -> bool
where
    S: Service<Request<TestBody>, Response = Response<B>, Error: Into<BoxError>>,
    B: Body<Error: Into<BoxError>>,
{
    let local_location = |outcome: &Outcome| match outcome {
        Outcome::Answered(response) if response.status().is_redirection() => {
            Uri::try_from(response.headers().get(LOCATION)?.as_bytes())
                .ok()
                .filter(|uri| uri.authority().is_none())
        }
        _ => None,
    };
    let locations = std::iter::successors(local_location(first), |location| {
        let mut request = request.to_http();
        *request.uri_mut() = location.clone();
        local_location(&send(stack, request, || {}))
    });
    locations.take(2 * MAX_LINKS).count() == 2 * MAX_LINKS
}

/// Polls while the future wakes itself. With no runtime, nothing else could.
fn run_until_stalled<F: Future>(future: F) -> Option<F::Output> {
    struct Woken(AtomicBool);

    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::SeqCst);
        }
    }

    let woken = Arc::new(Woken(AtomicBool::new(true)));
    let (waker, mut future) = (Waker::from(Arc::clone(&woken)), pin!(future));
    (0..10_000).take_while(|_| woken.0.swap(false, Ordering::SeqCst)).find_map(|_| {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    })
}
