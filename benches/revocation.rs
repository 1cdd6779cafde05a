//! What a change of rights in one workspace costs while silent watches are open in many.

#![expect(clippy::expect_used, reason = "a benchmark with broken input must not report a figure")]

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use divan::Bencher;
use http::{Request, Response, request::Parts};
use http_body::{Body, Frame};
use kcp_benches::{Tree, is_measuring, member, share};
use kcp_core::rbac::{ClusterRoleBinding, RbacWriter, Subject, WORKSPACE_ACCESS};
use kcp_core::resolve::Resolver;
use kcp_handlers::{LimitLayer, StackLayer};
use tower::{Layer, ServiceExt, service_fn};

fn main() {
    divan::main();
}

struct Silent;

impl Body for Silent {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Pending
    }
}

impl From<Bytes> for Silent {
    fn from(_: Bytes) -> Self {
        Self
    }
}

/// Says which stream was woken.
struct Alarm(usize, mpsc::Sender<usize>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        _ = self.1.send(self.0);
    }
}

/// Each workspace has one watch. The time is that of the write and of checking all that it woke.
#[divan::bench(args = [1_000, 10_000])]
fn change_a_binding(bencher: Bencher<'_, '_>, streams: u64) {
    let tree = Tree { size: if is_measuring() { streams } else { 10 }, fan_out: 100 };
    let (index, mut rights, user) = (tree.index(), RbacWriter::new(), member());
    tree.clusters().for_each(|cluster| share(&mut rights, &cluster, 2));
    rights.mark_all_synced();
    let authenticate = move |_: &Parts| Some(user.clone());
    let service = StackLayer::new(authenticate, Resolver::new(index.reader()), rights.reader())
        .limits(LimitLayer::new().streams(usize::MAX))
        .layer(service_fn(async |_| Ok::<_, Infallible>(Response::new(Silent))));

    let (alarms, woken) = mpsc::channel();
    let mut open = Vec::from_iter((1..=tree.size).enumerate().map(|(place, number)| {
        let uri = format!("/clusters/{}/api/v1/namespaces/shop/pods?watch=1", tree.path(number));
        let request = Request::get(uri).body(Silent).expect("a request");
        let Ok(response) = futures_executor::block_on(service.clone().oneshot(request));
        assert_eq!(response.status(), 200);
        (Box::pin(response.into_body()), Waker::from(Arc::new(Alarm(place, alarms.clone()))))
    }));
    let mut poll = |place: usize| {
        let (body, waker) = &mut open[place];
        assert!(body.as_mut().poll_frame(&mut Context::from_waker(waker)).is_pending());
    };
    (0..tree.size as usize).for_each(&mut poll);

    let clusters = Vec::from_iter(tree.clusters());
    let mut turns = clusters.iter().cycle().enumerate();
    bencher.bench_local(|| {
        let (turn, cluster) = turns.next().expect("a cycle has no end");
        let guest = [Subject::user(format!("guest-{turn}"))];
        rights.insert(cluster, ClusterRoleBinding::new("guests", WORKSPACE_ACCESS, guest));
        assert_eq!(woken.try_iter().map(&mut poll).count(), 1, "only that workspace's watch wakes");
    });
}
