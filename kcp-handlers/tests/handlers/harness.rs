//! The harness passes right stacks, and each of its laws catches a stack that is broken on purpose.
#![cfg(feature = "proptest")]

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use http::{Request, Response, StatusCode, request::Parts};
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::home::{HomeFormat, HomeScheme};
use kcp_core::resolve::{Lookup, Resolver};
use kcp_core::testing::{Failure, Runner};
use kcp_core::{BoxError, WorkspacePath, index::IndexWriter};
use kcp_handlers::home::{Grant, HomeLayer, HomeStore, NewWorkspace, StoredWorkspace};
use kcp_handlers::proxy::{Binding, ProxyLayer, RequestBody};
use kcp_handlers::testing::{Harness, Law, Observation, TestBody, World};
use kcp_handlers::*;
use tower::util::{MapRequestLayer, MapResponseLayer};
use tower::{Layer, service_fn};

fn stack(
    world: &World,
) -> StackLayer<
    impl Authenticator + use<>,
    impl Lookup + use<>,
    impl kcp_core::auth::Authorizer + use<>,
> {
    StackLayer::new(world.authenticator(), world.resolver(), world.authorizer())
}

/// For a stack that is assembled by hand, and lacks more than one thing.
fn only(law: &str) -> Harness {
    Harness::from_laws(Law::built_in().into_iter().filter(|it| it.name() == law))
}

#[track_caller]
fn breaks(law: &str, outcome: Result<(), Failure>) -> Failure {
    let failure = outcome.expect_err("the fault went unnoticed");
    assert_eq!(failure.law(), law, "{failure}");
    failure
}

fn filter(filter: fn(&mut Parts)) -> FilterLayer<impl Filter + Clone> {
    FilterLayer::new(move |request: &mut Parts| {
        filter(request);
        Ok(())
    })
}

#[test]
fn the_ready_made_stack_obeys_every_law() {
    let harness = Harness::new().runner(Runner::new().cases(2500));
    harness
        .check(|world| {
            stack(world).proxy(ProxyLayer::new(world.transport())).layer(world.service())
        })
        .unwrap();
}

#[test]
fn so_does_it_with_every_option() {
    let harness = Harness::new()
        .runner(Runner::new().seed(1).cases(2500))
        .default_cluster(WorkspacePath::root());
    let check = harness.check(|world| {
        let front = FrontLayer::new().identity(IdentityLayer::new().allow_any_cluster());
        let proxy = ProxyLayer::new(world.transport())
            .bind("https://shard.example".parse().unwrap(), Binding::pass_token());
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
        let homes = HomeLayer::new(
            world.home_store(),
            world.authorizer(),
            "https://kcp.example".parse().unwrap(),
        );
        StackLayer::new(world.authenticator(), resolver, world.authorizer())
            .homes(homes.scheme(scheme.clone()))
            .proxy(ProxyLayer::new(world.transport()))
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
    Harness::from_laws([count])
        .check(|world| {
            stack(world).proxy(ProxyLayer::new(world.transport())).layer(world.service())
        })
        .unwrap();
    assert!(counts.iter().all(|count| count.load(Relaxed) >= 2), "{counts:?}");
}

#[test]
fn taking_the_path_for_the_name_is_caught() {
    let check = Harness::new().check(|world| {
        StackLayer::new(world.authenticator(), Resolver::path_is_name(), world.authorizer())
            .layer(world.service())
    });
    breaks("resolved-cluster", check);
}

#[test]
fn leaving_dispatch_out_is_caught() {
    let check = only("resolved-cluster").check(|world| {
        let access = (
            AuthenticationLayer::new(world.authenticator()),
            ResolveLayer::new(world.resolver()),
            AuthorizationLayer::new(world.authorizer()),
        );
        (FrontLayer::new(), access, GuardLayer::new()).layer(world.service())
    });
    assert!(
        breaks("resolved-cluster", check)
            .to_string()
            .contains("served here in no resolved cluster")
    );
}

#[test]
fn an_undeclared_default_cluster_is_caught() {
    breaks(
        "resolved-cluster",
        Harness::new().check(|world| {
            stack(world).default_cluster(WorkspacePath::root()).layer(world.service())
        }),
    );
}

#[test]
fn a_transport_that_dials_another_place_is_caught() {
    let check = Harness::new().check(|world| {
        let astray = MapRequestLayer::new(|mut request: Request<RequestBody<TestBody>>| {
            *request.uri_mut() = "https://other.example/".parse().unwrap();
            request
        });
        stack(world).proxy(ProxyLayer::new(astray.layer(world.transport()))).layer(world.service())
    });
    breaks("resolved-cluster", check);
}

#[test]
fn letting_strangers_in_is_caught() {
    let check = Harness::new().check(|world| {
        let real = world.authenticator();
        let lenient = move |request: &Parts| {
            futures_executor::block_on(real.authenticate(request))
                .unwrap()
                .or(Some(User::new("alice")))
        };
        StackLayer::new(lenient, world.resolver(), world.authorizer()).layer(world.service())
    });
    assert!(breaks("authorized", check).to_string().contains("no valid credentials"));
}

#[test]
fn authorizing_after_serving_is_caught() {
    let check = only("authorized").check(|world| {
        let (service, authorize) = (world.service(), AuthorizationLayer::new(world.authorizer()));
        let too_early = FilterLayer::new(move |request: &mut Parts| {
            if RequestContext::of(&request.extensions).and_then(RequestContext::cluster).is_some() {
                drop(tower::Service::call(
                    &mut service.clone(),
                    Request::from_parts(request.clone(), ()),
                ));
            }
            Ok(())
        });
        let tenancy =
            (AuthenticationLayer::new(world.authenticator()), ResolveLayer::new(world.resolver()));
        (FrontLayer::new(), tenancy, GuardLayer::new(), too_early, authorize, DispatchLayer::new())
            .layer(world.service())
    });
    assert!(
        breaks("authorized", check).to_string().contains("although the authorizer's answer was")
    );
}

#[test]
fn an_authorizer_that_is_never_asked_is_caught() {
    let check = Harness::new().check(|world| {
        StackLayer::new(world.authenticator(), world.resolver(), |_: &Attributes<'_>| {
            Decision::Allow
        })
        .layer(world.service())
    });
    assert!(breaks("authorized", check).to_string().contains("had allowed nothing"));
}

#[test]
fn a_stack_that_the_harness_cannot_see_into_does_not_pass() {
    let own = service_fn(async |_: Request<TestBody>| {
        Ok::<_, Infallible>(Response::new(TestBody::default()))
    });
    assert!(
        breaks("authorized", Harness::new().check(|_| own)).to_string().contains("it was answered")
    );
    breaks("enough-cases", Harness::new().check(|world| stack(world).layer(own)));
    let check = Harness::new().check(|world| {
        StackLayer::new(|_: &Parts| None, world.resolver(), world.authorizer())
            .layer(world.service())
    });
    assert!(breaks("enough-cases", check).to_string().contains("world.authenticator()"));
}

#[test]
fn a_mount_whose_workspace_is_not_checked_is_caught() {
    let check = Harness::new().check(|world| {
        let gates_are_open = |asked: &Attributes<'_>| Decision::allow_if(asked.request().is_none());
        let authorizer = kcp_core::auth::Authorizer::or(gates_are_open, world.authorizer());
        StackLayer::new(world.authenticator(), world.resolver(), authorizer).layer(world.service())
    });
    assert!(breaks("authorized", check).to_string().contains("without leave to get the Workspace"));
}

#[test]
fn a_prefix_stripped_twice_is_caught_and_shrunk() {
    let strip_again = filter(|request| {
        if let Some((_, rest)) =
            request.uri.path().strip_prefix("/clusters/").and_then(|after| after.split_once('/'))
        {
            request.uri = format!("/{rest}").parse().unwrap();
        }
    });
    let check = |harness: Harness| {
        harness.check(|world| (stack(world), &strip_again).layer(world.service()))
    };
    let failure = breaks("same-request", check(Harness::new().runner(Runner::new().seed(7))));
    let smallest = "tree:\n  cluster root\nauthorizer: Allow\nrequest: GET /clusters/root/clusters/root/api/v1/pods\n  authorization: Bearer alice-s3cret";
    assert_eq!(failure.case(), smallest);
    assert!(format!("{failure:?}").ends_with("to replay: Runner::new().seed(7).cases(1000)"));
    assert_eq!(check(Harness::new().runner(failure.runner())), Err(failure));
}

#[test]
fn a_method_override_after_authorization_is_caught() {
    let check = Harness::new().check(|world| {
        (stack(world), filter(|request| request.method = http::Method::GET)).layer(world.service())
    });
    breaks("same-request", check);
}

#[test]
fn believing_an_identity_header_is_caught() {
    let check = Harness::new().check(|world| {
        let real = world.authenticator();
        let credulous = move |request: &Parts| {
            let user = futures_executor::block_on(real.authenticate(request)).unwrap()?;
            Some(
                request
                    .headers
                    .get("impersonate-user")
                    .map_or(user, |name| User::new(name.to_str().unwrap())),
            )
        };
        StackLayer::new(credulous, world.resolver(), world.authorizer()).layer(world.service())
    });
    breaks("impersonation", check);
}

#[test]
fn leaving_the_guard_out_is_caught() {
    let check = only("wildcard-reads").check(|world| {
        let access = (
            AuthenticationLayer::new(world.authenticator()),
            ResolveLayer::new(world.resolver()),
            AuthorizationLayer::new(world.authorizer()),
        );
        (FrontLayer::new(), access, DispatchLayer::new()).layer(world.service())
    });
    breaks("wildcard-reads", check);
}

#[test]
fn passing_tokens_to_a_mount_is_caught() {
    let check = Harness::new().check(|world| {
        let proxy = ProxyLayer::new(world.transport())
            .bind("https://mount.example".parse().unwrap(), Binding::pass_token());
        stack(world).proxy(proxy).layer(world.service())
    });
    assert!(breaks("no-leaks", check).to_string().contains("authorization: Bearer"));
}

#[test]
fn copying_a_claimed_identity_to_a_backend_is_caught() {
    let check = Harness::new().check(|world| {
        let keep = filter(|request| {
            if let Some(group) = request.headers.get("x-remote-group").cloned() {
                request.headers.insert("x-original-group", group);
            }
        });
        (keep, stack(world).proxy(ProxyLayer::new(world.transport()))).layer(world.service())
    });
    assert!(breaks("no-leaks", check).to_string().contains("x-original-group: spoofed"));
}

type Reply = Response<ResponseBody<TestBody>>;

fn with_responses(change: fn(Reply) -> Reply) -> Result<(), Failure> {
    Harness::new()
        .check(|world| (MapResponseLayer::new(change), stack(world)).layer(world.service()))
}

#[test]
fn a_301_for_a_write_is_caught() {
    let check = with_responses(|mut response| {
        if response.status() == StatusCode::PERMANENT_REDIRECT {
            *response.status_mut() = StatusCode::MOVED_PERMANENTLY;
        }
        response
    });
    assert!(breaks("redirects-end", check).to_string().contains("which clients follow with a GET"));
}

#[test]
fn endless_redirects_walks_and_waits_are_caught() {
    let again = service_fn(async |request: Request<TestBody>| {
        Response::builder()
            .status(308)
            .header("location", request.uri().to_string())
            .body(TestBody::default())
    });
    assert!(
        breaks("redirects-end", Harness::new().check(|_| again)).to_string().contains("never ends")
    );

    let never =
        service_fn(|_: Request<TestBody>| std::future::pending::<Result<Reply, Infallible>>());
    assert!(
        breaks("redirects-end", Harness::new().check(|_| never))
            .to_string()
            .contains("never answered")
    );

    let check = Harness::new().check(|world| {
        let resolver = world.resolver();
        let walk = FilterLayer::new(move |_: &mut Parts| {
            while resolver.lookup().cluster(&kcp_core::ClusterName::root()).is_some() {}
            Ok(())
        });
        (walk, stack(world)).layer(world.service())
    });
    assert!(breaks("redirects-end", check).to_string().contains("still going"));
}

#[test]
fn a_refusal_that_is_no_status_is_caught() {
    breaks(
        "status-refusals",
        with_responses(|response| response.map(|_| Bytes::from("no").into())),
    );
    let wrong_code = with_responses(|mut response| {
        if response.status() == StatusCode::FORBIDDEN {
            *response.status_mut() = StatusCode::NOT_FOUND;
        }
        response
    });
    breaks("status-refusals", wrong_code);
    let check = Harness::new().check(|world| {
        let broken =
            service_fn(async |_: Request<TestBody>| Err::<Response<TestBody>, _>("broken"));
        stack(world).layer(broken)
    });
    breaks("status-refusals", check);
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
            StackLayer::new(world.authenticator(), world.resolver(), world.observe(rules))
                .layer(world.service())
        })
    };
    check(&["create", "update", "patch", "delete", "deletecollection", "post", "put"]).unwrap();
    breaks("bob-only-reads", check(&["create", "update", "patch", "delete", "post", "put"]));
}

#[test]
fn a_panic_is_reported_with_its_case() {
    let fragile = filter(|request| assert!(request.uri.query().is_none(), "a query"));
    let failure = breaks(
        "no-panic",
        Harness::new().check(|world| (&fragile, stack(world)).layer(world.service())),
    );
    assert!(failure.case().contains("GET /clusters/root/api/v1/pods?"), "{failure}");
}

#[test]
fn running_a_request_without_its_impersonation_is_caught() {
    let drop_it = filter(|request| {
        for name in ["impersonate-user", "impersonate-group", "impersonate-extra-x"] {
            request.headers.remove(name);
        }
    });
    breaks(
        "impersonation",
        Harness::new().check(|world| (&drop_it, stack(world)).layer(world.service())),
    );
}

#[test]
fn a_chain_that_shows_anothers_link_at_its_end_is_caught() {
    let check = Harness::new().check(|world| {
        let (resolver, authorizer) = (world.resolver(), world.authorizer());
        // It refuses every loop ahead of a redirect, also one that the caller may not see.
        let refuse_loops = FilterLayer::new(move |request: &mut Parts| {
            let context = RequestContext::of(&request.extensions).unwrap();
            let resolution = resolver
                .resolve(context.requested_cluster().unwrap(), context.request_info().unwrap());
            let is_closed = resolution
                .loop_ahead()
                .is_some_and(|links| links.iter().any(|it| it.name() == "closed"));
            if is_closed {
                Err(Refusal::new(StatusCode::FORBIDDEN, "no such workspace"))
            } else {
                Ok(())
            }
        });
        StackLayer::new(world.authenticator(), world.resolver(), authorizer)
            .after_guards(refuse_loops)
            .layer(world.service())
    });
    assert!(
        breaks("closed-looks-unknown", check).to_string().contains("with no such workspace: 30")
    );
}

#[test]
fn a_stack_that_never_asks_again_is_caught() {
    let check = Harness::new().check(|world| {
        let access = (
            AuthenticationLayer::new(world.authenticator()),
            ResolveLayer::new(world.resolver()),
            AuthorizationLayer::new(world.authorizer()),
        );
        (FrontLayer::new(), access, GuardLayer::new(), DispatchLayer::new()).layer(world.service())
    });
    breaks("revocation", check);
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

    let (url, grants) = (|| "https://kcp.example".parse().unwrap(), Arc::new(AtomicUsize::new(0)));
    let check = Harness::new().check(|world| {
        let store = Counted(world.home_store(), Arc::clone(&grants));
        stack(world).homes(HomeLayer::new(store, world.authorizer(), url())).layer(world.service())
    });
    check.unwrap();
    assert!(grants.load(Relaxed) >= 3, "{grants:?}");
    let check = Harness::new().check(|world| {
        let lenient = |asked: &Attributes<'_>| Decision::allow_if(asked.request().is_none());
        stack(world)
            .homes(HomeLayer::new(world.home_store(), lenient, url()))
            .layer(world.service())
    });
    breaks("own-home", check);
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
            StackLayer::new(world.authenticator(), world.resolver(), world.observe(own))
                .layer(world.service())
        })
    };
    check(harness.clone().law(count)).unwrap();
    assert!(served.load(Relaxed) >= 40, "{served:?}");
    let never = Law::new("never", |_| Err(String::new()));
    assert!(breaks("never", check(harness.law(never))).case().contains("authorizer: your own"));
}

#[test]
fn a_head_without_a_body_and_an_open_watch_break_no_law() {
    type Open = http_body_util::StreamBody<
        futures_util::stream::Pending<Result<http_body::Frame<Bytes>, Infallible>>,
    >;
    let check = Harness::new().check(|world| {
        let open = MapResponseLayer::new(|response: Response<TestBody>| {
            response.map(|_| Open::new(futures_util::stream::pending()))
        });
        let stack = (stack(world), open).layer(world.service());
        service_fn(move |request: Request<TestBody>| {
            let (is_head, called) = (
                request.method() == http::Method::HEAD,
                tower::ServiceExt::oneshot(stack.clone(), request),
            );
            async move {
                called
                    .await
                    .map(|it| it.map(|body| if is_head { Bytes::new().into() } else { body }))
            }
        })
    });
    check.unwrap();
}
