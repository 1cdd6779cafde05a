//! tower's contract: readiness, backpressure and cancellation.

use std::convert::Infallible;
use std::future::{Pending, pending};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response, request::Parts};
use http_body::Body;
use http_body_util::Full;
use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::{BoxError, resolve::Resolver};
use kcp_handlers::{
    AuditAnnotations, AuthenticationLayer, Authenticator, StackLayer, server::Server,
};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::common::{Recorder, Tree, allow_all, request_by, token_is_name};

/// Like a concurrency limit: readiness is a permit that a clone does not inherit.
#[derive(Default)]
struct Permits {
    open: Arc<AtomicBool>,
    calls: Arc<AtomicUsize>,
    has_permit: bool,
}

impl Clone for Permits {
    fn clone(&self) -> Self {
        Self { open: Arc::clone(&self.open), calls: Arc::clone(&self.calls), has_permit: false }
    }
}

impl<B> Service<Request<B>> for Permits {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Pending<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.has_permit = self.open.load(SeqCst);
        if self.has_permit { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn call(&mut self, _: Request<B>) -> Self::Future {
        assert!(std::mem::take(&mut self.has_permit), "called without being ready");
        self.calls.fetch_add(1, SeqCst);
        pending()
    }
}

/// Waits until it is opened, holding a share of the `Arc` meanwhile.
#[derive(Clone, Default)]
struct Gate(Arc<AtomicBool>);

impl Gate {
    async fn wait(&self) {
        let open = Arc::clone(&self.0);
        std::future::poll_fn(|_| if open.load(SeqCst) { Poll::Ready(()) } else { Poll::Pending })
            .await;
    }
}

impl Authenticator for Gate {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        self.wait().await;
        Ok(token_is_name(request))
    }
}

impl Authorizer for Gate {
    async fn authorize(&self, _: &Attributes<'_>) -> Result<Decision, BoxError> {
        self.wait().await;
        Ok(Decision::Allow)
    }
}

const LINE: &str = "GET /clusters/root/api";

#[test]
fn the_service_that_was_polled_ready_is_the_one_called() {
    let (host, first, second) = (Permits::default(), Gate::default(), Gate::default());
    let stack = StackLayer::new(first.clone(), Resolver::new(Tree::new()), second.clone());
    let mut service = (Server::<()>::new().layer(), stack).layer(host.clone());
    let mut is_ready =
        || ServiceExt::<Request<Full<Bytes>>>::ready(&mut service).now_or_never().is_some();
    assert!(!is_ready());
    host.open.store(true, SeqCst);
    assert!(is_ready());

    let mut response = Box::pin(service.call(request_by("alice", LINE)));
    host.open.store(false, SeqCst);
    for gate in [first, second] {
        assert!(response.as_mut().now_or_never().is_none());
        assert_eq!(host.calls.load(SeqCst), 0);
        gate.0.store(true, SeqCst);
    }
    assert!(response.as_mut().now_or_never().is_none());
    assert_eq!(host.calls.load(SeqCst), 1);
}

#[test]
fn dropping_a_response_cancels_the_check_and_serves_nothing() {
    let (host, gate) = (Recorder::default(), Gate::default());
    let mut service = StackLayer::new(token_is_name, Resolver::new(Tree::new()), gate.clone())
        .layer(host.clone());
    let idle = Arc::strong_count(&gate.0);
    let mut response = Box::pin(service.call(request_by("alice", LINE)));
    assert!(response.as_mut().now_or_never().is_none());
    assert_eq!(Arc::strong_count(&gate.0), idle + 1);
    drop(response);
    assert_eq!(Arc::strong_count(&gate.0), idle);
    assert!(host.take().is_empty());
}

#[test]
fn a_cancelled_request_is_audited_as_far_as_it_came() {
    for (is_authenticated, user, cluster) in
        [(false, None, None), (true, Some("alice"), Some("root"))]
    {
        let authenticator = Gate(Arc::new(is_authenticated.into()));
        let stack = StackLayer::new(authenticator, Resolver::new(Tree::new()), Gate::default());
        let mut request = request_by("alice", LINE);
        let audit = AuditAnnotations::attach(request.extensions_mut());
        assert!(stack.layer(Recorder::default()).call(request).now_or_never().is_none());

        assert_eq!(audit.get("tenancy.kcp.io/workspace").unwrap(), "root");
        assert_eq!(audit.request_info().unwrap().path(), "/api");
        assert_eq!(audit.user().as_ref().map(User::name), user);
        assert_eq!(audit.get("kcp.io/cluster").as_deref(), cluster);
        assert_eq!(audit.get("authorization.k8s.io/decision"), None);
    }
}

#[test]
fn a_request_that_is_never_polled_or_whose_authorizer_panics_is_audited() {
    fn audited(authorizer: impl Authorizer + 'static) -> (bool, Option<User>) {
        let stack = StackLayer::new(token_is_name, Resolver::new(Tree::new()), authorizer);
        let mut request = request_by("alice", LINE);
        let audit = AuditAnnotations::attach(request.extensions_mut());
        let call = AssertUnwindSafe(|| drop(stack.layer(Recorder::default()).call(request)));
        (catch_unwind(call).is_err(), audit.user())
    }
    let alice = Some(User::new("alice").with_groups([User::AUTHENTICATED]));
    assert_eq!(audited(Gate::default()), (false, alice.clone()));
    assert_eq!(audited(|_: &Attributes<'_>| panic!("a host's bug")), (true, alice));
}

#[test]
fn a_body_is_read_no_faster_than_it_is_wanted() {
    let reads = Arc::new(AtomicUsize::new(0));
    let endless = service_fn(|_: Request<Full<Bytes>>| {
        let reads = Arc::clone(&reads);
        let frames = futures_util::stream::repeat_with(move || {
            Ok::<_, Infallible>(http_body::Frame::data(Bytes::from(vec![
                reads.fetch_add(1, SeqCst) as u8,
            ])))
        });
        std::future::ready(Ok::<_, Infallible>(Response::new(http_body_util::StreamBody::new(
            frames,
        ))))
    });
    let service = (
        Server::<()>::new().layer(),
        StackLayer::new(token_is_name, Resolver::new(Tree::new()), allow_all),
    )
        .layer(endless);
    let response = service
        .oneshot(request_by("alice", "GET /clusters/root/api/v1/pods?watch=1"))
        .now_or_never()
        .unwrap()
        .unwrap();
    let mut body = std::pin::pin!(response.into_body());
    for wanted in 0..3 {
        assert_eq!(reads.load(SeqCst), wanted);
        assert!(body.as_mut().poll_frame(&mut Context::from_waker(Waker::noop())).is_ready());
    }
}

#[test]
fn with_ready_answers_only_the_permit_is_allocated() {
    let alice = User::new("alice").with_groups([User::AUTHENTICATED]);
    let host = service_fn(|_: Request<Full<Bytes>>| {
        pending::<Result<Response<Full<Bytes>>, Infallible>>()
    });
    let mut service = (
        AuthenticationLayer::new(move |_: &Parts| Some(alice.clone())),
        kcp_handlers::AuthorizationLayer::new(allow_all),
    )
        .layer(host);
    let front = kcp_handlers::Filter::then(
        kcp_handlers::FrontLayer::new(),
        kcp_handlers::ResolveLayer::new(Resolver::new(Tree::new())),
    );
    let mut request = Some(Request::from_parts(
        crate::common::filtered(&front, LINE, &[]).unwrap(),
        Full::default(),
    ));
    let counted = allocation_counter::measure(|| {
        assert!(service.call(request.take().unwrap()).now_or_never().is_none())
    });
    assert_eq!(counted.count_total, 1);
}

#[test]
fn the_whole_stack_makes_at_most_twelve_allocations_for_a_plain_request_and_its_response() {
    let alice = User::new("alice").with_groups([User::AUTHENTICATED]);
    let host = service_fn(async |_: Request<Full<Bytes>>| {
        Ok::<_, Infallible>(Response::new(Full::<Bytes>::default()))
    });
    let authenticate = move |_: &Parts| Some(alice.clone());
    let mut service =
        StackLayer::new(authenticate, Resolver::path_is_name(), allow_all).layer(host);
    let line = "GET /clusters/kvdk2spgmbix/apis/apps/v1/namespaces/shop/deployments";
    let mut request = Some(request_by("alice", line));
    let counted = allocation_counter::measure(|| {
        assert!(service.call(request.take().unwrap()).now_or_never().is_some())
    });
    assert!(counted.count_total <= 12, "{counted:?}");
}
