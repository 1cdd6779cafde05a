//! Nothing that happens after a right is gone reaches the one who lost it.

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use futures_channel::mpsc;
use futures_executor::block_on;
use futures_util::FutureExt;
use http::{Request, Response, request::Parts};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use kcp_core::auth::{Attributes, Authorizer, Decision, TryAgain, User, try_fn};
use kcp_core::index::IndexWriter;
use kcp_core::resolve::Resolver;
use kcp_core::workspace::{LogicalCluster, Workspace};
use kcp_core::{BoxError, ClusterName, WatchEvent};
use kcp_handlers::{Lease, Revocations, StackLayer};
use serde_json::json;
use tower::{Layer, ServiceExt, service_fn};

use crate::common::request_by;

const WATCH: &str = "api/v1/pods?watch=1";

#[derive(Clone, Copy, PartialEq)]
enum Says {
    Yes,
    No,
    Later,
    HiddenNo,
}

impl Says {
    fn answer(self) -> Result<bool, TryAgain> {
        match self {
            Self::Later => Err(TryAgain::new("away")),
            Self::HiddenNo => Err(TryAgain::new("away").hiding_refusal()),
            says => Ok(says == Self::Yes),
        }
    }
}

struct Bob(Arc<Mutex<Says>>);

impl kcp_handlers::Authenticator for Bob {
    async fn authenticate(&self, _: &Parts) -> Result<Option<User>, BoxError> {
        Ok(self.0.lock().unwrap().answer()?.then(|| User::new("bob")))
    }
}

/// A server whose authenticator and authorizer announce nothing, with clusters `a` and `b`.
struct World {
    index: IndexWriter,
    token: Arc<Mutex<Says>>,
    says: Arc<Mutex<Says>>,
}

impl World {
    fn new() -> Self {
        let mut index = IndexWriter::new();
        for cluster in ["root", "a", "b"] {
            index.apply(WatchEvent::Apply(cluster.parse().unwrap(), LogicalCluster::local()));
        }
        index.mark_all_synced();
        let mut world =
            Self { index, token: Arc::new(Says::Yes.into()), says: Arc::new(Says::Yes.into()) };
        world.link("one", "a");
        world.link("two", "b");
        world
    }

    fn link(&mut self, name: &str, target: &str) {
        let spec =
            json!({"URL": format!("/clusters/{target}"), "mount": {"type": "LogicalCluster"}});
        let link = serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec}));
        self.index.apply::<Workspace>(WatchEvent::Apply(ClusterName::root(), link.unwrap()));
    }

    fn say(&self, says: Says) {
        *self.says.lock().unwrap() = says;
    }

    fn authorizer(&self) -> impl Authorizer + use<> {
        let says = Arc::clone(&self.says);
        try_fn(move |_: &Attributes<'_>| says.lock().unwrap().answer().map(Decision::allow_if))
    }

    fn open(&self, workspace: &str, path: &str) -> Stream {
        self.open_with(self.authorizer(), &format!("{workspace}/{path}"), 200, "application/json")
    }

    fn open_with(
        &self,
        authorizer: impl Authorizer + 'static,
        path: &str,
        code: u16,
        media: &str,
    ) -> Stream {
        let bob = Bob(Arc::clone(&self.token));
        let stack = StackLayer::new(bob, Resolver::new(self.index.reader()), authorizer);
        let (feed, frames) = mpsc::unbounded();
        let frames = Mutex::new(Some(frames));
        let service = stack.layer(service_fn(|_: Request<_>| {
            let body = StreamBody::new(frames.lock().unwrap().take().unwrap());
            let response = Response::builder().status(code).header("content-type", media);
            std::future::ready(response.body(body))
        }));
        let request = request_by("bob", &format!("GET /clusters/root:{path}"));
        let (head, body) = block_on(service.oneshot(request)).unwrap().into_parts();
        let (lease, ended) = (Lease::of(&head.extensions).cloned(), stack.revocations());
        Stream { feed, body: body.boxed_unsync(), wakes: Arc::default(), lease, ended }
    }
}

type Chunk = Result<Frame<Bytes>, BoxError>;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

struct Stream {
    feed: mpsc::UnboundedSender<Chunk>,
    body: UnsyncBoxBody<Bytes, BoxError>,
    wakes: Arc<Wakes>,
    lease: Option<Lease>,
    ended: Revocations,
}

impl Stream {
    /// All that the client can read now, then `<end>` or `<error>` unless the body stays open.
    fn read(&mut self) -> String {
        let waker = Waker::from(Arc::clone(&self.wakes));
        let mut text = String::new();
        loop {
            match Pin::new(&mut self.body).poll_frame(&mut Context::from_waker(&waker)) {
                Poll::Ready(Some(Ok(frame))) => {
                    text += str::from_utf8(frame.data_ref().unwrap()).unwrap()
                }
                Poll::Ready(Some(Err(_))) => return text + "<error>",
                Poll::Ready(None) => return text + "<end>",
                Poll::Pending => return text,
            }
        }
    }

    fn after(&mut self, chunk: &'static str) -> String {
        self.feed.unbounded_send(Ok(Frame::data(chunk.into()))).unwrap();
        self.read()
    }
}

#[test]
fn an_authorizer_with_no_new_code_is_asked_again_before_more_is_delivered() {
    let world = World::new();
    let mut watch = world.open("one", WATCH);
    assert_eq!(watch.after("{\"n\":1}\n"), "{\"n\":1}\n");
    world.say(Says::No);
    assert_eq!(watch.after("{\"n\":2}\n"), "<end>");
    assert!(watch.feed.is_closed() && watch.ended.count() == 1);
}

#[test]
fn a_token_that_stops_working_ends_its_streams() {
    let world = World::new();
    let (mut watch, mut log) =
        (world.open("one", WATCH), world.open("one", "api/v1/namespaces/n/pods/p/log"));
    *world.token.lock().unwrap() = Says::No;
    assert_eq!([watch.after("{}\n"), log.after("a line\n")], ["<end>", "<error>"]);
}

#[test]
fn an_outage_is_no_revocation() {
    let world = World::new();
    let mut watch = world.open("one", WATCH);
    world.say(Says::Later);
    *world.token.lock().unwrap() = Says::Later;
    assert_eq!(watch.after("{}\n"), "{}\n");
}

#[test]
fn a_refusal_that_is_told_as_an_outage_ends_a_watch_at_either_stage() {
    for fails_at_authentication in [true, false] {
        let world = World::new();
        let mut watch = world.open("one", WATCH);
        match fails_at_authentication {
            true => *world.token.lock().unwrap() = Says::HiddenNo,
            false => world.say(Says::HiddenNo),
        }
        assert_eq!(watch.after("{}\n"), "<end>");
    }
}

#[test]
fn a_watch_ends_between_events_wherever_its_chunks_are_cut() {
    let json = ("application/json", "{\"a\":\"}\\\"\\\\\",\n\"b\":[{}]}\n", "{\"secret\":1}\n");
    let protobuf =
        ("application/vnd.kubernetes.protobuf;stream=watch", "\0\0\0\x03a\n}", "\0\0\0\x01s");
    for (media, event, next) in [json, protobuf] {
        for cut in 1..event.trim_end().len() {
            let world = World::new();
            let mut watch =
                world.open_with(world.authorizer(), &format!("one/{WATCH}"), 200, media);
            let first = watch.after(&event[..cut]);
            world.say(Says::No);
            let rest = watch.after([&event[cut..], next].concat().leak());
            assert_eq!(first + &rest, format!("{event}<end>"), "cut at {cut}");
        }
    }
}

#[test]
fn a_silent_stream_ends_when_its_path_leads_elsewhere_and_no_other_wakes() {
    let mut world = World::new();
    let (mut one, mut two) = (world.open("one", WATCH), world.open("two", WATCH));
    assert_eq!([one.read(), two.read()], ["", ""]);
    world.link("one", "b");
    assert_eq!([one.wakes.0.load(Relaxed), two.wakes.0.load(Relaxed)], [1, 0]);
    assert_eq!([one.read(), two.read()], ["<end>", ""]);

    world.link("two", "root:one");
    assert_eq!(two.read(), "", "it still leads to b");
    world.index.apply(WatchEvent::Delete("b".parse().unwrap(), LogicalCluster::local()));
    assert_eq!((two.wakes.0.load(Relaxed), &*two.read()), (2, "<end>"));
}

#[test]
fn an_event_waits_for_an_authorizer_that_must_ask_another_server() {
    struct Remote(Mutex<Vec<futures_channel::oneshot::Receiver<bool>>>);

    impl Authorizer for Remote {
        async fn authorize(&self, _: &Attributes<'_>) -> Result<Decision, BoxError> {
            let reply = self.0.lock().unwrap().pop();
            Ok(Decision::allow_if(match reply {
                Some(reply) => reply.await?,
                None => true,
            }))
        }
    }

    for (allowed, seen) in [(true, "{}\n"), (false, "<end>")] {
        let remote = Arc::new(Remote(Mutex::default()));
        let mut watch = World::new().open_with(
            Arc::clone(&remote),
            &format!("one/{WATCH}"),
            200,
            "application/json",
        );
        let (reply, replied) = futures_channel::oneshot::channel();
        remote.0.lock().unwrap().push(replied);
        assert_eq!(watch.after("{}\n"), "");
        reply.send(allowed).unwrap();
        assert_eq!(watch.read(), seen);
    }
}

#[test]
fn an_upgraded_connection_has_a_lease() {
    let mut world = World::new();
    let exec = world.open_with(world.authorizer(), "one/api/v1/namespaces/n/pods/p/exec", 101, "");
    let mut lease = exec.lease.unwrap();
    assert!(block_on(lease.holds()) && lease.revoked().now_or_never().is_none());
    world.link("one", "nowhere");
    assert!(lease.revoked().now_or_never().is_some());
    world.link("one", "a");
    assert!(!block_on(lease.holds()), "a lease that was lost stays lost");
}
