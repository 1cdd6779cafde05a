//! Streaming, cancellation and readiness, polled by hand.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_channel::oneshot;
use futures_executor::block_on;
use futures_util::{FutureExt, StreamExt, stream, stream::FuturesUnordered};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use kcp_core::BoxError;
use kcp_handlers::proxy::{ProxyLayer, RequestBody};
use tower::{Layer, ServiceExt, service_fn, util::BoxCloneService};

use super::mock::{EDGE, Mock, PODS, by_alice, stack, tree};
use crate::common::waiting::{Limited, Told};
use crate::common::{Recorder, allow_all, request_by, send, token_is_name};

macro_rules! over {
    ($transport:expr) => {
        stack(tree(), token_is_name, allow_all)
            .proxy(ProxyLayer::new($transport))
            .layer(Recorder::default())
    };
}

fn echo<B>(request: Request<B>) -> Ready<Result<Response<B>, BoxError>> {
    ready(Ok(Response::new(request.into_body())))
}

#[test]
fn bodies_are_read_only_as_fast_as_the_caller_reads() {
    let made = Arc::new(AtomicUsize::new(0));
    let counter = made.clone();
    let endless = stream::repeat_with(move || {
        counter.fetch_add(1, SeqCst);
        Ok::<_, Infallible>(Frame::data(Bytes::from("chunk")))
    });
    let request = by_alice(PODS, &[]).map(|_| StreamBody::new(endless));
    let mut body = block_on(over!(service_fn(echo)).oneshot(request)).unwrap().into_body();
    for read in 0..3 {
        assert_eq!(made.load(SeqCst), read);
        assert_eq!(block_on(body.frame()).unwrap().unwrap().into_data().unwrap(), "chunk");
    }
    drop(body);
    assert_eq!(Arc::strong_count(&made), 1, "the backend's body is dropped with the caller's");
}

#[test]
fn a_callers_trailers_are_dropped() {
    let trailers =
        HeaderMap::from_iter([("x-remote-user".parse().unwrap(), "admin".parse().unwrap())]);
    let frames = stream::iter([Frame::data(Bytes::from("{}")), Frame::trailers(trailers)]);
    let request = by_alice(PODS, &[]).map(|_| StreamBody::new(frames.map(Ok::<_, Infallible>)));
    let seen =
        block_on(block_on(over!(service_fn(echo)).oneshot(request)).unwrap().collect()).unwrap();
    assert!(seen.trailers().is_none());
    assert_eq!(seen.to_bytes(), "{}");
}

type Reply = Response<Full<Bytes>>;
type Outbound = Request<RequestBody<Full<Bytes>>>;
/// Who called, and the way to answer them.
type Calls = Arc<Mutex<Vec<(HeaderValue, oneshot::Sender<Reply>)>>>;

/// A transport that answers only when the test does.
fn answered_by_hand() -> (BoxCloneService<Outbound, Reply, oneshot::Canceled>, Calls) {
    let calls = Calls::default();
    let noted = calls.clone();
    let transport = service_fn(move |request: Outbound| {
        let (reply, replied) = oneshot::channel();
        noted.lock().unwrap().push((request.headers()["x-remote-user"].clone(), reply));
        replied
    });
    (transport.boxed_clone(), calls)
}

#[test]
fn interleaved_requests_keep_their_own_users_and_a_dropped_one_is_cancelled() {
    let (transport, calls) = answered_by_hand();
    let service = over!(transport);
    let [mut alice, mut bob, mut gone] = ["alice", "bob", "gone"]
        .map(|user| Box::pin(service.clone().oneshot(request_by(user, PODS))));
    for future in [&mut bob, &mut gone, &mut alice] {
        assert!(future.now_or_never().is_none());
    }
    drop(gone);
    for (user, reply) in calls.lock().unwrap().drain(..) {
        let delivered = reply.send(Response::new(user.as_bytes().to_vec().into())).is_ok();
        assert_eq!(delivered, user != "gone");
    }
    for (future, user) in [(alice, "alice"), (bob, "bob")] {
        assert_eq!(block_on(block_on(future).unwrap().collect()).unwrap().to_bytes(), user);
    }
}

#[test]
fn a_dropped_discovery_request_cancels_the_call_to_the_target() {
    let (transport, calls) = answered_by_hand();
    let mount = serde_json::json!({"resources": [{"resource": "pods"}]});
    let picking = serde_json::json!({"spec": {"URL": EDGE, "cluster": "root", "mount": mount}});
    let stack = stack(tree().workspace("root", "picking", picking), token_is_name, allow_all);
    let service = stack.proxy(ProxyLayer::new(transport)).layer(Recorder::default());
    let mut response =
        Box::pin(service.oneshot(by_alice("GET /clusters/root:picking/api/v1", &[])));
    let cancelled =
        || Vec::from_iter(calls.lock().unwrap().iter().map(|(_, reply)| reply.is_canceled()));
    assert!(response.as_mut().now_or_never().is_none());
    assert_eq!(cancelled(), [false]);
    drop(response);
    assert_eq!(cancelled(), [true]);
}

#[test]
fn a_busy_transport_holds_up_only_forwarded_requests() {
    let transport = Limited::default();
    let service = over!(transport.clone());
    let mut forwarded = pin!(service.clone().oneshot(by_alice(PODS, &[])));
    assert!(forwarded.as_mut().now_or_never().is_none());
    assert_eq!(send(&service, by_alice("GET /clusters/root/api", &[])).body(), "served");
    transport.open();
    assert_eq!(block_on(forwarded).unwrap().status(), 200);
}

#[test]
fn a_transport_that_gets_ready_or_fails_is_heard_whenever_it_does() {
    for (is_ready, code) in [(true, 200), (false, 502)] {
        for is_late in [false, true] {
            let (tell, told) = oneshot::channel();
            let mut tell = Some(move || is_ready.then(|| tell.send(())));
            tell.take_if(|_| !is_late).map(|tell| tell());
            // It polls a future again only once that has been woken.
            let mut woken = FuturesUnordered::new();
            woken.push(over!(Told(told.shared())).oneshot(by_alice(PODS, &[])));
            if let Some(tell) = tell {
                assert!(woken.next().now_or_never().is_none());
                tell();
            }
            let response = woken.next().now_or_never().flatten().unwrap().unwrap();
            assert_eq!(response.status(), code, "late: {is_late}");
        }
    }
}

#[test]
fn the_service_is_ready_when_the_inner_one_is() {
    let inner = Limited::default();
    let service =
        stack(tree(), token_is_name, allow_all).proxy(Mock::ok().proxy()).layer(inner.clone());
    let mut served = pin!(service.oneshot(by_alice("GET /clusters/root/api", &[])));
    assert!(served.as_mut().now_or_never().is_none());
    inner.open();
    assert_eq!(block_on(served).unwrap().status(), 200);
}
