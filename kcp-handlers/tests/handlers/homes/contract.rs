//! Tower's contract, and the layer's place in a stack.

use std::convert::Infallible;
use std::future::ready;
use std::task::{Context, Waker};

use bytes::Bytes;
use futures_executor::block_on;
use futures_util::FutureExt;
use http::{Request, Response};
use http_body_util::Full;
use kcp_core::home::HomeFormat;
use kcp_core::resolve::Resolver;
use kcp_handlers::{AuthenticationLayer, FrontLayer, ResolveLayer};
use tower::{Layer, Service};

use super::host::{FORMATS, Host, TILDE, write_in};
use crate::common::{Recorder, request_by, send, status, token_is_name, waiting::Limited};

fn before_homes() -> (FrontLayer, AuthenticationLayer<impl kcp_handlers::Authenticator>) {
    (FrontLayer::new(), AuthenticationLayer::new(token_is_name))
}

#[test]
fn the_service_that_was_polled_ready_is_held_while_a_home_is_made_and_freed_on_cancellation() {
    let (host, inner) = (Host::new(HomeFormat::Base32), Limited::default());
    let mut service = (before_homes(), host.layer()).layer(inner.clone());
    let cx = &mut Context::from_waker(Waker::noop());
    let is_ready = |service: &mut _, cx: &mut Context<'_>| {
        Service::<Request<Full<Bytes>>>::poll_ready(service, cx).is_ready()
    };
    let first = || request_by("alice", &write_in(host.home("alice")));
    assert!(!is_ready(&mut service, cx));
    inner.open();
    assert!(is_ready(&mut service, cx));

    let mut cancelled = Box::pin(service.call(first()));
    assert!((0..4).all(|_| cancelled.poll_unpin(cx).is_pending()));
    assert!(!is_ready(&mut service, cx), "the waiting request has the only permit");
    let steps = host.store.state().steps;
    drop(cancelled);
    assert!(is_ready(&mut service, cx));
    assert_eq!(host.store.state().steps, steps);

    assert_eq!(block_on(service.call(first())).unwrap().status(), 200);
    assert!(is_ready(&mut service, cx));
    assert_eq!(block_on(service.call(request_by("alice", TILDE))).unwrap().status(), 200);
    assert!(is_ready(&mut service, cx), "an answer of the layer's own gives the permit back");
}

#[test]
fn other_requests_cost_no_allocation_and_no_store_call() {
    for format in FORMATS {
        let host = Host::new(format);
        let seen = Recorder::default();
        send(&before_homes().layer(seen.clone()), request_by("alice", &write_in("root:org:team")));
        let request = Request::from_parts(seen.only(), ());
        let answer = |_| ready(Ok::<_, Infallible>(Response::new(Bytes::new())));
        let mut service = host.layer().layer(tower::service_fn(answer));
        let cost = allocation_counter::measure(|| {
            assert!(service.call(request).now_or_never().is_some());
        });
        assert_eq!((cost.count_total, host.store.state().steps), (0, 0));
    }
}

#[test]
fn out_of_order_it_answers_500_and_names_the_layer() {
    let host = Host::new(HomeFormat::Base32);
    let (inner, call) = (|| host.served.clone(), || request_by("alice", TILDE));
    let resolve = ResolveLayer::new(Resolver::path_is_name());
    for (response, cause) in [
        (send(&host.layer().layer(inner()), call()), "ClusterScopeLayer must run before HomeLayer"),
        (
            send(&(FrontLayer::new(), host.layer()).layer(inner()), call()),
            "AuthenticationLayer must run before HomeLayer",
        ),
        (
            send(&(before_homes(), resolve, host.layer()).layer(inner()), call()),
            "HomeLayer must run before ResolveLayer",
        ),
    ] {
        let refusal = status(&response);
        assert!(refusal.code == 500 && refusal.message.ends_with(cause), "{refusal}");
    }
    assert!(host.served.take().is_empty());
}
