//! Stacks that are broken on purpose.

use super::*;

/// For a stack that is assembled by hand, and lacks more than one thing.
fn only(law: &str) -> Harness {
    Harness::from_laws(Law::built_in().into_iter().filter(|it| it.name() == law))
}

fn filter(filter: fn(&mut Parts)) -> FilterLayer<impl Filter + Clone> {
    FilterLayer::new(move |request: &mut Parts| {
        filter(request);
        Ok(())
    })
}

/// From the front to authorization.
fn up_to_the_permit(
    world: &World,
) -> (
    FrontLayer,
    AuthenticationLayer<impl Authenticator + use<>>,
    ResolveLayer<impl Lookup + use<>>,
    AuthorizationLayer<impl Authorizer + use<>>,
) {
    (
        FrontLayer::new(),
        AuthenticationLayer::new(world.authenticator()),
        ResolveLayer::new(world.resolver()),
        AuthorizationLayer::new(world.authorizer()),
    )
}

/// Checks a stack whose authenticator changes what the real one says.
fn with_users(change: fn(Option<User>, &Parts) -> Option<User>) -> Result<(), Failure> {
    Harness::new().check(|world| {
        let real = world.authenticator();
        let own = move |request: &Parts| {
            change(futures_executor::block_on(real.authenticate(request)).unwrap(), request)
        };
        StackLayer::new(own, world.resolver(), world.authorizer()).layer(world.service())
    })
}

fn with_responses(change: impl Fn(Reply) -> Reply + Copy) -> Result<(), Failure> {
    Harness::new()
        .check(|world| (MapResponseLayer::new(change), stack(world)).layer(world.service()))
}

/// Checks a stack that answers with the code `to` in place of `from`.
fn recoded(from: StatusCode, to: StatusCode) -> Result<(), Failure> {
    with_responses(|mut response| {
        if response.status() == from {
            *response.status_mut() = to;
        }
        response
    })
}

#[test]
fn taking_the_path_for_the_name_is_caught() {
    let check = Harness::new().check(|world| {
        StackLayer::new(world.authenticator(), Resolver::path_is_name(), world.authorizer())
            .layer(world.service())
    });
    breaks("resolved-cluster", "it was served here", check);
}

#[test]
fn leaving_dispatch_out_is_caught() {
    let check = only("resolved-cluster")
        .check(|world| (up_to_the_permit(world), GuardLayer::new()).layer(world.service()));
    breaks("resolved-cluster", "served here in no resolved cluster", check);
}

#[test]
fn an_undeclared_default_cluster_is_caught() {
    let check = Harness::new()
        .check(|world| stack(world).default_cluster(WorkspacePath::root()).layer(world.service()));
    breaks("resolved-cluster", "names no valid workspace", check);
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
    breaks("resolved-cluster", "forwarded to https://other.example", check);
}

#[test]
fn letting_strangers_in_is_caught() {
    breaks(
        "authorized",
        "no valid credentials",
        with_users(|user, _| user.or(Some(User::new("alice")))),
    );
}

#[test]
fn authorizing_after_serving_is_caught() {
    let check = only("authorized").check(|world| {
        let service = world.service();
        let too_early = FilterLayer::new(move |request: &mut Parts| {
            if RequestContext::of(&request.extensions).and_then(RequestContext::cluster).is_some() {
                drop(service.clone().call(Request::from_parts(request.clone(), ())));
            }
            Ok(())
        });
        let (front, authenticate, resolve, authorize) = up_to_the_permit(world);
        let tenancy = (front, authenticate, resolve, GuardLayer::new());
        (tenancy, too_early, authorize, DispatchLayer::new()).layer(world.service())
    });
    breaks("authorized", "although the authorizer's answer was", check);
}

#[test]
fn an_authorizer_that_is_never_asked_is_caught() {
    let check =
        Harness::new().check(|world| authorized_by(world, allow_all).layer(world.service()));
    breaks("authorized", "had allowed nothing", check);
}

#[test]
fn a_stack_that_the_harness_cannot_see_into_does_not_pass() {
    let own = service_fn(async |_: Request<TestBody>| {
        Ok::<_, Infallible>(Response::new(TestBody::default()))
    });
    breaks("authorized", "it was answered", Harness::new().check(|_| own));
    breaks(
        "enough-cases",
        "world.service()",
        Harness::new().check(|world| stack(world).layer(own)),
    );
    breaks("enough-cases", "world.authenticator()", with_users(|_, _| None));
}

#[test]
fn a_mount_whose_workspace_is_not_checked_is_caught() {
    let check = Harness::new().check(|world| {
        let gates_are_open = |asked: &Attributes<'_>| Decision::allow_if(asked.request().is_none());
        authorized_by(world, gates_are_open.or(world.authorizer())).layer(world.service())
    });
    breaks("authorized", "without leave to get the Workspace", check);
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
    let check = |runner| {
        Harness::new()
            .runner(runner)
            .check(|world| (stack(world), &strip_again).layer(world.service()))
    };
    let failure = breaks("same-request", "the handler saw", check(Runner::new().seed(7)));
    let smallest = "tree:\n  cluster root\nauthorizer: Allow\nrequest: GET /clusters/root/clusters/root/api/v1/pods\n  authorization: Bearer alice-s3cret";
    assert_eq!(failure.case(), smallest);
    assert!(format!("{failure:?}").ends_with("to replay: Runner::new().seed(7).cases(1000)"));
    assert_eq!(check(failure.runner()), Err(failure));
}

#[test]
fn a_method_override_after_authorization_is_caught() {
    let check = Harness::new().check(|world| {
        (stack(world), filter(|request| request.method = http::Method::GET)).layer(world.service())
    });
    breaks("same-request", "the handler saw", check);
}

#[test]
fn believing_an_identity_header_is_caught() {
    let check = with_users(|user, request| {
        let claimed = request.headers.get("impersonate-user");
        user.map(|user| claimed.map_or(user, |name| User::new(name.to_str().unwrap())))
    });
    breaks("impersonation", "no leave to impersonate", check);
}

#[test]
fn leaving_the_guard_out_is_caught() {
    let check = only("wildcard-reads")
        .check(|world| (up_to_the_permit(world), DispatchLayer::new()).layer(world.service()));
    breaks("wildcard-reads", "across all clusters", check);
}

#[test]
fn passing_tokens_to_a_mount_is_caught() {
    let check = Harness::new().check(|world| {
        let proxy =
            proxy(world).bind("https://mount.example".parse().unwrap(), Binding::pass_token());
        stack(world).proxy(proxy).layer(world.service())
    });
    breaks("no-leaks", "authorization: Bearer", check);
}

#[test]
fn copying_a_claimed_identity_to_a_backend_is_caught() {
    let check = Harness::new().check(|world| {
        let keep = filter(|request| {
            if let Some(group) = request.headers.get("x-remote-group").cloned() {
                request.headers.insert("x-original-group", group);
            }
        });
        (keep, stack(world).proxy(proxy(world))).layer(world.service())
    });
    breaks("no-leaks", "x-original-group: spoofed", check);
}

#[test]
fn endless_redirects_walks_and_waits_are_caught() {
    let again = service_fn(async |request: Request<TestBody>| {
        Response::builder()
            .status(308)
            .header("location", request.uri().to_string())
            .body(TestBody::default())
    });
    breaks("redirects-end", "never ends", Harness::new().check(|_| again));

    let never =
        service_fn(|_: Request<TestBody>| std::future::pending::<Result<Reply, Infallible>>());
    breaks("redirects-end", "never answered", Harness::new().check(|_| never));

    let check = Harness::new().check(|world| {
        let resolver = world.resolver();
        let walk = FilterLayer::new(move |_: &mut Parts| {
            while resolver.lookup().cluster(&kcp_core::ClusterName::root()).is_some() {}
            Ok(())
        });
        (walk, stack(world)).layer(world.service())
    });
    breaks("redirects-end", "still going", check);
}

#[test]
fn a_chain_that_shows_anothers_link_at_its_end_is_caught() {
    let check = Harness::new().check(|world| {
        let resolver = world.resolver();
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
        stack(world).after_guards(refuse_loops).layer(world.service())
    });
    breaks("closed-looks-unknown", "with no such workspace: 30", check);
}

#[test]
fn a_301_for_a_write_is_caught() {
    let check = recoded(StatusCode::PERMANENT_REDIRECT, StatusCode::MOVED_PERMANENTLY);
    breaks("redirects-end", "which clients follow with a GET", check);
}

#[test]
fn a_refusal_that_is_no_status_is_caught() {
    let plain = with_responses(|response| response.map(|_| Bytes::from("no").into()));
    breaks("status-refusals", "not a JSON Status", plain);
    breaks(
        "status-refusals",
        "a 404 is not",
        recoded(StatusCode::FORBIDDEN, StatusCode::NOT_FOUND),
    );
    let broken = service_fn(async |_: Request<TestBody>| Err::<Response<TestBody>, _>("broken"));
    breaks(
        "status-refusals",
        "in place of a response",
        Harness::new().check(|world| stack(world).layer(broken)),
    );
}

#[test]
fn a_panic_is_reported_with_its_case() {
    let fragile = filter(|request| assert!(request.uri.query().is_none(), "a query"));
    let check = Harness::new().check(|world| (&fragile, stack(world)).layer(world.service()));
    breaks("no-panic", "request: GET /clusters/root/api/v1/pods?", check);
}

#[test]
fn running_a_request_without_its_impersonation_is_caught() {
    let drop_it = filter(|request| {
        for name in ["impersonate-user", "impersonate-group", "impersonate-extra-x"] {
            request.headers.remove(name);
        }
    });
    let check = Harness::new().check(|world| (&drop_it, stack(world)).layer(world.service()));
    breaks("impersonation", "no leave to impersonate", check);
}

#[test]
fn a_stack_that_never_asks_again_is_caught() {
    let check = Harness::new().check(|world| {
        (up_to_the_permit(world), GuardLayer::new(), DispatchLayer::new()).layer(world.service())
    });
    breaks("revocation", "a watch went on", check);
}
