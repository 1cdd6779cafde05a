//! Following a mount's redirect, over a transport that dials nothing.

use std::{
    convert::Infallible,
    future::{Ready, ready},
    sync::atomic::{AtomicBool, Ordering},
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
};

use bytes::Bytes;
use futures_executor::block_on;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use kcp_core::resolve::MAX_LINKS;
use kcp_handlers::client::{ClientError, FollowRedirectLayer, Redirected};
use tower::{Layer, Service, ServiceExt, service_fn};

type Sent = Request<Full<Bytes>>;

const FIRST: &str = "https://a.test/clusters/old/api/v1/pods?dryRun=All";

fn layer() -> FollowRedirectLayer {
    FollowRedirectLayer::new("https://a.test".parse().unwrap())
}

fn post(uri: &str, body: impl Into<Bytes>) -> Sent {
    let request = Request::post(uri).header("authorization", "Bearer t").header("host", "a.test");
    request.body(Full::new(body.into())).unwrap()
}

/// Sends one request to a transport that gives each of `redirects` in turn, and then 200.
fn exchange(
    layer: FollowRedirectLayer,
    request: Sent,
    redirects: &[(u16, &str)],
) -> (Result<Response<()>, ClientError>, Vec<Sent>) {
    let redirect = |&(code, location): &(u16, &str)| {
        Response::builder().status(code).header("location", location).body(()).unwrap()
    };
    let mut responses = redirects.iter().map(redirect).collect::<Vec<_>>().into_iter();
    let (record, sent) = std::sync::mpsc::channel();
    let transport = service_fn(move |request| {
        record.send(request).unwrap();
        ready(Ok::<_, Infallible>(responses.next().unwrap_or_default()))
    });
    let outcome = block_on(layer.layer(transport).oneshot(request));
    (outcome.map_err(|error| *error.downcast().unwrap()), sent.try_iter().collect())
}

#[test]
fn a_write_stays_a_write_with_its_body_and_query() {
    for code in [301, 302, 307, 308] {
        let told = Arc::new(Mutex::new(Vec::new()));
        let record = told.clone();
        let layer = layer().on_redirect(move |to| record.lock().unwrap().push(to.clone()));
        let hops = [(code, "/clusters/mid/api/v1/pods"), (code, "/clusters/new/api/v1/pods?x")];
        let (response, mut sent) = exchange(layer, post(FIRST, "pod"), &hops);

        let last = sent.pop().unwrap();
        assert_eq!(last.uri(), "https://a.test/clusters/new/api/v1/pods?dryRun=All");
        assert_eq!(last.method(), "POST");
        assert_eq!(last.headers()["authorization"], "Bearer t");
        assert_eq!(block_on(last.into_body().collect()).unwrap().to_bytes(), "pod");

        let redirected = response.unwrap().extensions_mut().remove::<Redirected>().unwrap();
        assert_eq!(redirected.server(), &"https://a.test/clusters/new");
        assert_eq!(*told.lock().unwrap(), [redirected]);
    }
}

#[test]
fn credentials_go_only_to_the_first_origin_and_allowed_https_hosts() {
    for (server, followed) in [
        ("https://A.test:443", true),
        ("https://b.test:6443", true),
        ("//b.test:6443", true),
        ("https://b.test", false),
        ("http://b.test:6443", false),
        ("http://a.test", false),
        ("http://a.test:443", false),
        ("https://a.test:8443", false),
        ("https://a.test.c.test", false),
        ("//c.test", false),
    ] {
        let layer = layer().allow_redirect_to("b.test:6443".parse().unwrap());
        let location = format!("{server}/clusters/new/api/v1/pods");
        let (outcome, sent) = exchange(layer, post(FIRST, ""), &[(308, &location)]);
        assert_eq!(sent.len(), if followed { 2 } else { 1 }, "{server}");
        match outcome {
            Ok(_) => assert!(followed && !sent[1].headers().contains_key("host"), "{server}"),
            Err(error) => assert_eq!(error.redirected_to().unwrap().path(), "/clusters/new"),
        }
    }
}

#[test]
fn a_bare_path_is_on_the_server_that_sent_it() {
    let layer = layer().allow_redirect_to("b.test".parse().unwrap());
    let hops = [(308, "https://b.test/api/v1/pods"), (308, "/clusters/new/api/v1/pods")];
    let (_, sent) = exchange(layer, post(FIRST, ""), &hops);
    assert_eq!(sent[2].uri(), "https://b.test/clusters/new/api/v1/pods?dryRun=All");
}

#[test]
fn a_redirect_that_is_not_a_mounts_passes_as_it_is() {
    for redirect in [
        (303, "/clusters/new/api/v1/pods"),
        (302, "/login"),
        (308, "/clusters/old/api/v1/secrets"),
        (308, "/clusters/new/../api/v1/pods"),
        (308, "https://a.test@c.test/api/v1/pods"),
        (308, "new/api/v1/pods"),
        (308, ""),
    ] {
        let (response, sent) = exchange(layer(), post(FIRST, ""), &[redirect]);
        let response = response.unwrap();
        assert_eq!((response.status().as_u16(), sent.len()), (redirect.0, 1), "{redirect:?}");
        assert!(response.extensions().get::<Redirected>().is_none());
    }
}

#[test]
fn a_request_without_a_host_stays_below_the_url_that_is_added_to_it() {
    for (server, target, sent_again) in [
        ("https://a.test", "/clusters/new", Some("/clusters/new/api")),
        ("https://a.test/base/", "https://a.test/base/clusters/new", Some("/clusters/new/api")),
        ("https://a.test/base", "/basement/clusters/new", None),
        ("https://a.test/clusters/old", "/clusters/new", None),
        ("https://a.test/clusters/old", "/clusters/old:new", None),
        ("https://a.test", "https://b.test/clusters/new", None),
    ] {
        let layer = FollowRedirectLayer::new(server.parse().unwrap())
            .allow_redirect_to("b.test".parse().unwrap());
        let (outcome, sent) = exchange(layer, post("/api", ""), &[(308, &format!("{target}/api"))]);
        assert_eq!(sent.get(1).map(|request| request.uri().path()), sent_again);
        if sent_again.is_none() {
            assert!(outcome.unwrap_err().redirected_to().unwrap().as_str().ends_with(target));
        }
    }
}

#[test]
fn redirects_are_followed_up_to_the_limit() {
    let hops = [(308, "/clusters/new/api/v1/pods"); MAX_LINKS + 1];
    assert_eq!(exchange(layer(), post(FIRST, ""), &hops[1..]).0.unwrap().status(), 200);
    let (outcome, sent) = exchange(layer(), post(FIRST, ""), &hops);
    assert!(outcome.unwrap_err().to_string().contains("more than 16 times"));
    assert_eq!(sent.len(), MAX_LINKS + 1);
}

#[test]
fn a_body_is_sent_again_up_to_the_limit() {
    let hop = [(308, "/clusters/new/api/v1/pods")];
    let send = |size: usize, hops| exchange(layer(), post(FIRST, vec![0; size]), hops).0;
    assert!(send(16 << 20, &hop).is_ok());
    assert!(send((16 << 20) + 1, &[]).is_ok());
    assert!(send((16 << 20) + 1, &hop).unwrap_err().to_string().contains("over 16 MiB"));
}

/// Takes as many calls as it has permits, and like most services remembers one waker.
#[derive(Clone, Default)]
struct Gate(Arc<Mutex<(usize, Option<Waker>)>>);

impl Gate {
    fn permit(&self) {
        let mut state = self.0.lock().unwrap();
        state.0 += 1;
        state.1.take().into_iter().for_each(Waker::wake);
    }
}

impl Service<Sent> for Gate {
    type Response = Response<()>;
    type Error = Infallible;
    type Future = Ready<Result<Response<()>, Infallible>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        let mut state = self.0.lock().unwrap();
        if state.0 > 0 {
            return Poll::Ready(Ok(()));
        }
        state.1 = Some(cx.waker().clone());
        Poll::Pending
    }

    fn call(&mut self, request: Sent) -> Self::Future {
        let mut state = self.0.lock().unwrap();
        state.0 = state.0.checked_sub(1).expect("called while not ready");
        let code = if request.uri() == FIRST { 308 } else { 200 };
        let response = Response::builder().status(code).header("location", "/api/v1/pods");
        ready(Ok(response.body(()).unwrap()))
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
fn every_hop_waits_for_readiness_and_no_waiter_is_forgotten() {
    let gate = Gate::default();
    let mut service = layer().layer(gate.clone());
    let (hop, caller) = (Arc::new(Woken::default()), Arc::new(Woken::default()));
    let (hop_waker, caller_waker) = (hop.clone().into(), caller.clone().into());
    let mut hop_cx = Context::from_waker(&hop_waker);
    let mut caller_cx = Context::from_waker(&caller_waker);

    gate.permit();
    assert!(service.poll_ready(&mut caller_cx).is_ready());
    let mut response = std::pin::pin!(service.call(post(FIRST, "")));
    assert!(response.as_mut().poll(&mut hop_cx).is_pending());
    assert!(service.poll_ready(&mut caller_cx).is_pending());
    assert!(!hop.0.load(Ordering::SeqCst) && !caller.0.load(Ordering::SeqCst));

    gate.permit();
    assert!(hop.0.load(Ordering::SeqCst) && caller.0.load(Ordering::SeqCst));
    let outcome = response.as_mut().poll(&mut hop_cx);
    assert!(matches!(outcome, Poll::Ready(Ok(response)) if response.status() == 200));
}

#[test]
fn a_response_that_is_dropped_between_hops_makes_no_further_call() {
    let gate = Gate::default();
    let mut service = layer().layer(gate.clone());
    let mut cx = Context::from_waker(std::task::Waker::noop());
    gate.permit();
    assert!(service.poll_ready(&mut cx).is_ready());
    assert!(std::pin::pin!(service.call(post(FIRST, ""))).poll(&mut cx).is_pending());
    gate.permit();
    assert!(service.poll_ready(&mut cx).is_ready(), "the permit is still there");
}
