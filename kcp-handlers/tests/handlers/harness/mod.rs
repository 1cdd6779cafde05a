//! The harness passes right stacks, and each of its laws catches a stack that is broken on purpose.
#![cfg(feature = "proptest")]

mod faults;

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures_util::TryFutureExt;
use http::{Request, Response, StatusCode, request::Parts};
use http_body::Frame;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::home::{HomeFormat, HomeScheme};
use kcp_core::resolve::{Lookup, Resolver, WorkspaceRef};
use kcp_core::testing::{Failure, Runner};
use kcp_core::{BoxError, ClusterName, Verb, WorkspacePath, index::IndexWriter};
use kcp_handlers::home::{Grant, HomeLayer, HomeStore, NewWorkspace, StoredWorkspace};
use kcp_handlers::proxy::{Binding, ProxyLayer, RequestBody};
use kcp_handlers::testing::{Harness, Law, Observation, TestBody, World};
use kcp_handlers::*;
use tower::util::{MapRequestLayer, MapResponseLayer};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::common::allow_all;

type Reply = Response<ResponseBody<TestBody>>;

fn stack(
    world: &World,
) -> StackLayer<impl Authenticator + use<>, impl Lookup + use<>, impl Authorizer + use<>> {
    authorized_by(world, world.authorizer())
}

fn authorized_by<Z: Authorizer>(
    world: &World,
    authorizer: Z,
) -> StackLayer<impl Authenticator + use<Z>, impl Lookup + use<Z>, Z> {
    StackLayer::new(world.authenticator(), world.resolver(), authorizer)
}

fn proxy(world: &World) -> ProxyLayer<testing::RecordingService> {
    ProxyLayer::new(world.transport())
}

fn homes<S: HomeStore, Z: Authorizer>(store: S, authorizer: Z) -> HomeLayer<S, Z> {
    HomeLayer::new(store, authorizer, "https://kcp.example".parse().unwrap())
}

/// The report must hold `detail`.
#[track_caller]
fn breaks(law: &str, detail: &str, outcome: Result<(), Failure>) -> Failure {
    let failure = outcome.expect_err("the fault went unnoticed");
    assert!(failure.law() == law && failure.to_string().contains(detail), "{failure}");
    failure
}

#[test]
fn the_ready_made_stack_obeys_every_law() {
    let harness = Harness::new().runner(Runner::new().cases(2500));
    harness.check(|world| stack(world).proxy(proxy(world)).layer(world.service())).unwrap();
}

#[test]
fn so_does_it_with_every_option() {
    let harness = Harness::new()
        .runner(Runner::new().seed(1).cases(2500))
        .default_cluster(WorkspacePath::root());
    let check = harness.check(|world| {
        let front = FrontLayer::new().identity(IdentityLayer::new().allow_any_cluster());
        let proxy =
            proxy(world).bind("https://shard.example".parse().unwrap(), Binding::pass_token());
        let stack = stack(world)
            .front(front)
            .default_cluster(WorkspacePath::root())
            .projection()
            .allow_impersonation()
            .allow_foreign_users();
        stack.proxy(proxy).layer(world.service())
    });
    check.unwrap();
}

#[test]
fn so_does_it_over_the_index_and_with_homes_among_the_workspaces() {
    let scheme = HomeScheme::new(HomeFormat::Buckets).with_prefix(WorkspacePath::root()).unwrap();
    let scheme = scheme.with_bucket_levels(1).unwrap().with_bucket_size(1).unwrap();
    let check = Harness::new().homes(scheme.clone()).runner(Runner::new().seed(2)).check(|world| {
        let mut writer = IndexWriter::new();
        world.tree().events().iter().for_each(|event| event.apply_to(&mut writer));
        writer.mark_all_synced();
        let resolver = Resolver::new(writer.reader()).with_policy(world.policy());
        StackLayer::new(world.authenticator(), resolver, world.authorizer())
            .homes(homes(world.home_store(), world.authorizer()).scheme(scheme.clone()))
            .proxy(proxy(world))
            .layer(world.service())
    });
    check.unwrap();
}

#[test]
fn the_default_cases_reach_every_outcome() {
    let counts = Arc::new([const { AtomicUsize::new(0) }; 12]);
    let counter = Arc::clone(&counts);
    let count = Law::new("count", move |seen: &Observation<'_>| {
        let code = seen.response().unwrap().status().as_u16();
        let outcomes = [301, 308, 400, 401, 403, 404, 405, 503, 508].map(|wanted| code == wanted);
        let to = |host| seen.forwarded().iter().any(|request| request.uri.host() == Some(host));
        let reached = [!seen.served().is_empty(), to("mount.example"), to("shard.example")];
        for (count, hit) in counter.iter().zip(outcomes.into_iter().chain(reached)) {
            count.fetch_add(hit.into(), Relaxed);
        }
        Ok(())
    });
    let harness = Harness::from_laws([count]);
    harness.check(|world| stack(world).proxy(proxy(world)).layer(world.service())).unwrap();
    assert!(counts.iter().all(|count| count.load(Relaxed) >= 2), "{counts:?}");
}

#[test]
fn a_law_and_an_authorizer_of_ones_own_are_checked() {
    let law =
        Law::new("bob-only-reads", |seen| match (seen.request().user(), seen.served().first()) {
            (Some(user), Some(served)) if user.name() == "bob" && !served.method.is_safe() => {
                Err(format!("bob sent a {}", served.method))
            }
            _ => Ok(()),
        });
    let check = |denied: &'static [&str]| {
        Harness::new().law(law.clone()).check(|world| {
            let rules = move |asked: &Attributes<'_>| {
                Decision::allow_if(
                    asked.user().name() != "bob" || !denied.contains(&asked.verb().as_str()),
                )
            };
            authorized_by(world, world.observe(rules)).layer(world.service())
        })
    };
    check(&["create", "update", "patch", "delete", "deletecollection", "post", "put"]).unwrap();
    breaks(
        "bob-only-reads",
        "bob sent a DELETE",
        check(&["create", "update", "patch", "delete", "post", "put"]),
    );
}

#[test]
fn a_law_sees_a_side_question_as_it_was_asked() {
    static MOUNT: LazyLock<WorkspaceRef> =
        LazyLock::new(|| WorkspaceRef::new(ClusterName::root(), "edge"));
    fn questions(user: &User) -> [Attributes<'_>; 3] {
        let pods = Attributes::new(user, Scope::Wildcard, &Verb::Get, "", "pods");
        let metrics = Attributes::non_resource(user, Scope::Wildcard, &Verb::Get, "/metrics");
        [
            pods.with_subresource("log"),
            metrics,
            Attributes::for_mount_check(user, &MOUNT, Default::default()),
        ]
    }
    let law = Law::new("as-asked", |seen| {
        let noted = Vec::from_iter(seen.questions()[..3].iter().map(|it| it.attributes()));
        (noted == questions(&User::new("carol"))).then_some(()).ok_or(format!("{noted:?}"))
    });
    let check = Harness::from_laws([law]).runner(Runner::new().cases(100)).check(|world| {
        for question in questions(&User::new("carol")) {
            futures_executor::block_on(world.observe(allow_all).authorize(&question)).unwrap();
        }
        stack(world).layer(world.service())
    });
    check.unwrap();
}

#[test]
fn homes_are_made_and_entered_and_one_made_without_leave_is_caught() {
    struct Counted<S>(S, Arc<AtomicUsize>);

    impl<S: HomeStore> HomeStore for Counted<S> {
        async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
            self.0.get(path).await
        }

        async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
            self.0.create(new).await
        }

        async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
            self.1.fetch_add(1, Relaxed);
            self.0.grant(grant).await
        }
    }

    let grants = Arc::new(AtomicUsize::new(0));
    let check = Harness::new().check(|world| {
        let store = Counted(world.home_store(), Arc::clone(&grants));
        stack(world).homes(homes(store, world.authorizer())).layer(world.service())
    });
    check.unwrap();
    assert!(grants.load(Relaxed) >= 3, "{grants:?}");
    let check = Harness::new().check(|world| {
        let lenient = |asked: &Attributes<'_>| Decision::allow_if(asked.request().is_none());
        stack(world).homes(homes(world.home_store(), lenient)).layer(world.service())
    });
    breaks("own-home", "was written for", check);
}

#[test]
fn requests_come_from_ones_own_users_and_name_ones_own_resources() {
    let served = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&served);
    let count = Law::new("count", move |seen| {
        counter.fetch_add(seen.served().len(), Relaxed);
        Ok(())
    });
    let harness = Harness::new()
        .user(User::new("ops:1").with_groups(["ops"]))
        .resource("example.com/v1", "widgets");
    let check = |harness: Harness| {
        harness.check(|world| {
            let own = |asked: &Attributes<'_>| {
                Decision::allow_if(asked.user().is_in("ops") && asked.resource() == "widgets")
            };
            authorized_by(world, world.observe(own)).layer(world.service())
        })
    };
    check(harness.clone().law(count)).unwrap();
    assert!(served.load(Relaxed) >= 40, "{served:?}");
    let never = Law::new("never", |_| Err(String::new()));
    breaks("never", "authorizer: your own", check(harness.law(never)));
}

#[test]
fn a_head_without_a_body_and_an_open_watch_break_no_law() {
    let check = Harness::new().check(|world| {
        let open = MapResponseLayer::new(|response: Response<TestBody>| {
            let never = futures_util::stream::pending::<Result<Frame<Bytes>, Infallible>>();
            response.map(|_| http_body_util::StreamBody::new(never))
        });
        let stack = (stack(world), open).layer(world.service());
        service_fn(move |request: Request<TestBody>| {
            let is_head = request.method() == http::Method::HEAD;
            let trim = move |body| if is_head { ResponseBody::default() } else { body };
            stack.clone().oneshot(request).map_ok(move |response| response.map(trim))
        })
    });
    check.unwrap();
}
