//! Who gets the next seat. A response that the test keeps holds its seat.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use kcp_core::auth::{Attributes, Authorizer, Decision};
use kcp_core::resolve::{Placement, Resolver};
use kcp_handlers::{LimitLayer, ResponseBody, StackLayer};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tower::{Layer, Service, service_fn, util::BoxCloneSyncService};

use crate::common::{Tree, allow_all, request, request_by, token_is_name};

type Answer = Response<ResponseBody<Full<Bytes>>>;
type Server = BoxCloneSyncService<Request<Full<Bytes>>, Answer, Infallible>;

fn server(limits: &LimitLayer, authorizer: impl Authorizer + 'static) -> Server {
    let tree = (Tree::new().child("root", "a", "a").child("root", "b", "b"))
        .placed("far", Placement::Shard("https://shard.test".parse().unwrap()));
    let stack = StackLayer::new(token_is_name, Resolver::new(tree), authorizer);
    let stack = stack.allow_impersonation().limits(limits.clone());
    stack
        .boxed(std::convert::identity)
        .layer(service_fn(async |_| Ok(Response::new(Full::from("served")))))
}

/// A request that is waiting, or has its response.
struct Call(BoxFuture<'static, Result<Answer, Infallible>>, Option<Answer>);

impl Call {
    fn new(server: &Server, request: Request<Full<Bytes>>) -> Self {
        let mut call = Self(server.clone().call(request), None);
        call.code();
        call
    }

    fn code(&mut self) -> Option<u16> {
        if self.1.is_none() {
            self.1 = (&mut self.0).now_or_never().map(Result::unwrap);
        }
        Some(self.1.as_ref()?.status().as_u16())
    }
}

fn list(server: &Server, user: &str, cluster: &str) -> Call {
    Call::new(server, request_by(user, &format!("GET /clusters/{cluster}/api/v1/pods")))
}

/// Frees `first`, then each request as soon as it is served.
fn order_served(first: Call, mut waiting: Vec<(&'static str, Call)>) -> Vec<&'static str> {
    drop(first);
    let mut next = || {
        let at = waiting.iter_mut().position(|(_, call)| call.code().is_some())?;
        Some(waiting.remove(at).0)
    };
    std::iter::from_fn(&mut next).collect()
}

#[test]
fn users_take_turns_however_many_workspaces_they_have() {
    let server = server(&LimitLayer::new().seats(1, 1), allow_all);
    let first = list(&server, "alice", "a");
    let asks = [("alice", "a"), ("alice", "b"), ("alice", "root"), ("bob", "a"), ("bob", "a")];
    let waiting = asks.map(|(user, cluster)| (user, list(&server, user, cluster)));
    assert_eq!(order_served(first, waiting.into()), ["bob", "alice", "bob", "alice", "alice"]);
}

#[test]
fn one_users_workspaces_take_turns() {
    let server = server(&LimitLayer::new().seats(1, 9), allow_all);
    let first = list(&server, "alice", "root");
    let waiting = ["a", "a", "a", "b", "b"].map(|it| (it, list(&server, "alice", it)));
    assert_eq!(order_served(first, waiting.into()), ["a", "b", "a", "b", "a"]);
}

#[test]
fn a_full_queue_gives_429_to_its_user_alone() {
    let limits = LimitLayer::new().seats(1, 9).queue(1);
    let server = server(&limits, allow_all);
    let mut calls = ["alice", "alice", "alice", "bob"].map(|user| list(&server, user, "a"));
    assert_eq!(calls.each_mut().map(Call::code), [Some(200), None, Some(429), Some(200)]);
    assert_eq!(calls[2].1.as_ref().unwrap().headers()["retry-after"], "1");
    let usage = limits.usage();
    assert_eq!((usage.running, usage.waiting, usage.refused), (2, 1, 1));

    let others = ["/clusters/a/readyz", "/clusters/a/api/v1/pods?watch=1", "/clusters/far/api"];
    let codes =
        others.map(|path| Call::new(&server, request_by("alice", &format!("GET {path}"))).code());
    assert_eq!(codes, [Some(200), Some(200), Some(503)], "none of these waits for her seat");
}

#[test]
fn a_seat_is_held_until_the_body_ends() {
    let server = server(&LimitLayer::new().seats(1, 1), allow_all);
    let (mut first, mut second) = (list(&server, "alice", "a"), list(&server, "bob", "a"));
    let body = first.1.as_mut().unwrap().body_mut();
    assert!(body.frame().now_or_never().unwrap().is_some() && second.code().is_none());
    assert!(body.frame().now_or_never().unwrap().is_none());
    assert_eq!(second.code(), Some(200));
}

#[test]
fn new_names_gain_a_tenant_no_seats() {
    let limits = LimitLayer::new().seats(1, 9);
    let server = self::server(&limits, allow_all);
    let mut robots = ["one@a", "two@a"].map(|robot| list(&server, robot, "a"));
    assert_eq!(robots.each_mut().map(Call::code), [Some(200), None]);

    let mut disguised = ["x", "y"].map(|name| {
        let headers = [("authorization", "Bearer eve"), ("impersonate-user", name)];
        Call::new(&server, request("GET /clusters/a/api", &headers))
    });
    assert_eq!(disguised.each_mut().map(Call::code), [Some(200), None]);

    let server =
        self::server(&limits.tenants(|user| user.origin().map(|_| "alice".into())), allow_all);
    let mut owned = [list(&server, "alice", "a"), list(&server, "robot@b", "b")];
    assert_eq!(owned.each_mut().map(Call::code), [Some(200), None]);
}

#[test]
fn a_request_that_comes_back_through_a_mount_does_not_wait_for_itself() {
    let server = server(&LimitLayer::new().seats(1, 1).proxied_seats(1, 1), allow_all);
    let hop = |hops, cluster| {
        let headers = [("authorization", "Bearer alice"), ("x-kcp-mount-hops", hops)];
        Call::new(&server, request(&format!("GET /clusters/{cluster}/api"), &headers))
    };
    let mut chain = [hop("0", "far"), hop("1", "far"), hop("2", "a"), hop("1", "far")];
    assert_eq!(chain.each_mut().map(|call| call.code().is_some()), [true, true, true, false]);
}

#[test]
fn long_running_requests_have_a_bound_for_each_user() {
    let server = server(&LimitLayer::new().streams(2), allow_all);
    let open = |user, path| {
        Call::new(&server, request_by(user, &format!("GET /clusters/a/api/v1/{path}")))
    };
    let (watch, mut log) =
        (open("alice", "pods?watch=1"), open("alice", "namespaces/n/pods/p/log"));
    assert_eq!((log.code(), open("alice", "pods?watch=1").code()), (Some(200), Some(429)));
    assert_eq!(open("bob", "pods?watch=1").code(), Some(200));
    drop(watch);
    assert_eq!(open("alice", "pods?watch=1").code(), Some(200));
}

#[test]
fn a_right_that_is_taken_while_a_request_waits_stops_it() {
    static IS_SHARED: AtomicBool = AtomicBool::new(true);
    let share = |_: &Attributes<'_>| Decision::allow_if(IS_SHARED.load(Ordering::Relaxed));
    let server = server(&LimitLayer::new().seats(1, 1), share);
    let (first, mut second) = (list(&server, "bob", "a"), list(&server, "bob", "a"));
    IS_SHARED.store(false, Ordering::Relaxed);
    drop(first);
    assert_eq!(second.code(), Some(403));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(128) })]

    /// Requests come and are cancelled at any point, even between getting a seat and seeing it.
    #[test]
    fn no_seat_is_lost_or_idle(steps in prop::collection::vec((0..4usize, 0..12usize, any::<bool>()), 0..60)) {
        let limits = LimitLayer::new().seats(2, 3);
        let server = server(&limits, allow_all);
        let mut calls = Vec::new();
        for (user, victim, poll) in steps {
            match user {
                3 if victim < calls.len() => drop(calls.remove(victim)),
                _ => calls.push((user, list(&server, &format!("u{user}"), ["a", "b"][victim % 2]))),
            }
            let wanted = (0..4).map(|user| calls.iter().filter(|call| call.0 == user).count().min(2));
            let running = wanted.sum::<usize>().min(3);
            let usage = limits.usage();
            prop_assert_eq!((usage.running, usage.waiting), (running, calls.len() - running));
            if poll {
                prop_assert_eq!(calls.iter_mut().filter_map(|call| call.1.code()).count(), running);
            }
        }
        calls.clear();
        prop_assert_eq!(limits.usage(), kcp_handlers::Usage::default());
    }
}
