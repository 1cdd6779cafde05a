use bytes::Bytes;
use http::{StatusCode, request::Parts};
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::resolve::{Resolver, Route};
use kcp_core::workspace::TenancyApi;
use kcp_core::{Status, WorkspacePath};
use kcp_handlers::*;
use tower::Layer;

use crate::common::{
    Recorder, Tree, allow_all, context, filtered, request, request_by, send, status, token_is_name,
};

type Stack = StackLayer<fn(&Parts) -> Option<User>, Tree, fn(&Attributes<'_>) -> Decision>;

fn stack() -> Stack {
    let tree = Tree::new().child("root", "team", "cteam").mount(
        "root",
        "old",
        "Redirect",
        "/clusters/root:team",
    );
    StackLayer::new(token_is_name, Resolver::new(tree), allow_all)
}

#[test]
fn the_service_sees_the_resolved_cluster_and_the_response_tells_the_route() {
    let host = Recorder::default();
    let response = send(
        &stack().layer(host.clone()),
        request_by("alice", "GET /clusters/root:team/api/v1/pods"),
    );
    let seen = host.only();
    assert_eq!(
        (seen.uri.path(), context(&seen).cluster().unwrap().name().as_str()),
        ("/api/v1/pods", "cteam")
    );
    assert_eq!(response.body(), "served");
    assert!(
        matches!(response.extensions().get(), Some(Route::Serve(cluster)) if cluster.name() == "cteam")
    );

    send(&stack().layer(host.clone()), request_by("alice", "GET /clusters/*/api/v1/pods"));
    let seen = host.only();
    assert_eq!((context(&seen).cluster(), context(&seen).is_wildcard()), (None, true));
}

#[test]
fn an_unresolved_path_never_reaches_the_service() {
    let host = Recorder::default();
    let service = stack().layer(host.clone());
    assert_eq!(send(&service, request_by("alice", "GET /clusters/root:nope/api")).status(), 403);
    assert!(
        status(&send(&service, request_by("alice", "GET /api")))
            .message
            .contains("start its path with /clusters/")
    );
    assert_eq!(
        send(&service, request_by("alice", "DELETE /clusters/*/api/v1/watch/pods")).status(),
        405
    );

    let alone =
        (FrontLayer::new(), ResolveLayer::new(Resolver::new(Tree::new()))).layer(host.clone());
    assert_eq!(send(&alone, request("GET /clusters/root:nope/api", &[])).status(), 403);
    assert!(host.take().is_empty());
}

#[test]
fn a_lookup_that_is_not_synced_asks_for_a_retry() {
    let mut tree = Tree::new();
    tree.synced = false;
    let service = StackLayer::new(token_is_name, Resolver::new(tree), |_: &Attributes<'_>| {
        Decision::NoOpinion
    })
    .layer(Recorder::default());
    let response = send(&service, request_by("alice", "GET /clusters/root:nope/api"));
    assert_eq!(
        (status(&response).code, response.headers()["retry-after"].to_str().unwrap()),
        (503, "1")
    );
}

#[test]
fn a_redirect_keeps_the_rest_and_is_not_cached() {
    let front = FrontLayer::new().identity(IdentityLayer::new().allow_any_cluster());
    let service = stack().front(front).layer(Recorder::default());
    for (method, code) in [("GET", 301), ("POST", 308)] {
        let response = send(
            &service,
            request_by("alice", &format!("{method} /clusters/root:old/api/v1/pods:abc?a=%20b")),
        );
        assert_eq!(status(&response).code, code);
        assert_eq!(response.headers()["location"], "/clusters/root:team/api/v1/pods:abc?a=%20b");
        assert_eq!(response.headers()["cache-control"], "no-store");
        assert!(
            matches!(response.extensions().get(), Some(Route::Redirect(_)))
                && !response.headers().contains_key("warning")
        );
    }
}

#[test]
fn an_outer_layer_reads_what_inner_ones_annotated() {
    let annotate = FilterLayer::new(|request: &mut Parts| {
        let audit = context(request).audit().unwrap();
        audit.add("example.com/quota", format!("{} left", 0));
        audit.add("kcp.io/cluster", "forged");
        Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "over quota"))
    });
    let mut request = request_by("alice", "GET /clusters/root:team/api");
    let kept = AuditAnnotations::attach(request.extensions_mut());
    let early = request.extensions().clone();
    let response = send(&(stack(), annotate).layer(Recorder::default()), request);
    let expected = [
        ("tenancy.kcp.io/workspace", "root:team"),
        ("kcp.io/cluster", "cteam"),
        ("authorization.k8s.io/decision", "allow"),
        ("example.com/quota", "0 left"),
    ];
    let expected = expected.map(|(key, value)| (key.to_owned(), value.to_owned()));
    assert_eq!(response.extensions().get::<AuditAnnotations>().unwrap().to_vec(), expected);
    assert_eq!(RequestContext::of(&early).unwrap().audit().unwrap().to_vec(), expected);
    assert!(kept.request_info().is_some());
}

#[test]
fn each_layer_annotates_before_the_next_one_runs() {
    let mut request = request_by("alice", "GET /clusters/root/api");
    let kept = AuditAnnotations::attach(request.extensions_mut());
    kept.add("kcp.io/cluster", "forged");
    let expect = |user: Option<&'static str>, cluster: &'static str| {
        let kept = kept.clone();
        FilterLayer::new(move |_: &mut Parts| {
            assert_eq!(kept.get("tenancy.kcp.io/workspace").unwrap(), "root");
            assert_eq!(kept.user().as_ref().map(User::name), user);
            assert_eq!(kept.get("kcp.io/cluster").unwrap(), cluster);
            Ok(())
        })
    };
    let layers = (
        (FrontLayer::new(), expect(None, "forged")),
        (AuthenticationLayer::new(token_is_name), expect(Some("alice"), "forged")),
        (ResolveLayer::new(Resolver::new(Tree::new())), expect(Some("alice"), "root")),
    );
    assert_eq!(send(&layers.layer(Recorder::default()), request).status(), 200);
}

#[test]
fn the_workspace_can_be_annotated_after_authorization() {
    let layers = (
        (AuditLayer::new(), ClusterScopeLayer::new(), RequestInfoLayer::new()),
        (AuthenticationLayer::new(token_is_name), ResolveLayer::new(Resolver::new(Tree::new()))),
        (AuthorizationLayer::new(allow_all), ClusterAnnotationLayer::new()),
    );
    let request = request_by("alice", "GET /clusters/root/api");
    let response = send(&layers.layer(Recorder::default()), request);
    let audit = response.extensions().get::<AuditAnnotations>().unwrap();
    assert_eq!(audit.get("tenancy.kcp.io/workspace").unwrap(), "root");
}

#[test]
fn a_refusal_in_the_stack_is_audited_as_far_as_the_request_came() {
    let reads_workspace = |request: &Parts| {
        let workspace = context(request).audit()?.get("tenancy.kcp.io/workspace")?;
        (workspace == "root").then(|| User::new("alice"))
    };
    let deny = |_: &Attributes<'_>| Decision::Deny("no".into());
    let stack = StackLayer::new(reads_workspace, Resolver::new(Tree::new()), deny);
    for (uri, code, values) in [
        ("/clusters/Root/api", 400, &[][..]),
        ("/clusters/root/api/v1/watch", 400, &["root"]),
        ("/clusters/other/api", 401, &["other"]),
        ("/clusters/root/api", 403, &["root", "root", "forbid", "no"]),
    ] {
        let response = send(&stack.layer(Recorder::default()), request(&format!("GET {uri}"), &[]));
        let audit = response.extensions().get::<AuditAnnotations>().unwrap();
        assert_eq!((response.status().as_u16(), audit.user().is_some()), (code, code == 403));
        assert_eq!(Vec::from_iter(audit.to_vec().into_iter().map(|it| it.1)), values, "{uri}");
    }
}

/// The URI that the host's service gets, or the refusal's code.
fn projected(stack: &Stack, uri: &str) -> String {
    let host = Recorder::default();
    let response = send(&stack.layer(host.clone()), request_by("alice", &format!("GET {uri}")));
    host.take()
        .pop()
        .map_or_else(|| response.status().as_str().to_owned(), |seen| seen.uri.to_string())
}

#[test]
fn workspaces_are_projected_from_the_resolved_cluster() {
    const API: &str = "/apis/tenancy.kcp.io/v1alpha1";
    let on = stack().projection();
    for (path, rest, cluster) in [
        ("root:team", "/workspaces?watch=1", Some("cteam")),
        ("root:team", "/workspaces/~", Some("cteam")),
        ("root", "/workspaces/team", Some("root")),
        ("root", "/workspaces?fieldSelector=metadata.name%3D~", Some("root")),
        ("root", "/workspaces/~", None),
        ("root", "/workspacesets", None),
        ("root", "/namespaces/a/workspaces", None),
        ("*", "/workspaces", None),
    ] {
        let prefix = cluster
            .map(|cluster| format!("/services/workspaces/{cluster}/all"))
            .unwrap_or_default();
        assert_eq!(
            projected(&on, &format!("/clusters/{path}{API}{rest}")),
            format!("{prefix}{API}{rest}")
        );
    }
    assert_eq!(
        projected(&stack(), &format!("/clusters/root{API}/workspaces")),
        format!("{API}/workspaces")
    );
    for other in ["/apis/other/v1alpha1/workspaces", "/apis/tenancy.kcp.io/v2/workspaces"] {
        assert_eq!(projected(&on, &format!("/clusters/root{other}")), other);
    }
}

#[test]
fn the_older_generation_is_configuration() {
    let host = Recorder::default();
    let stack = StackLayer::new(token_is_name, Resolver::path_is_name(), allow_all)
        .tenancy_api(TenancyApi::KCP_DEV)
        .projection();
    let headers = [("authorization", "Bearer alice"), ("x-kubernetes-cluster", "root:org")];
    send(
        &stack.layer(host.clone()),
        request("GET /apis/tenancy.kcp.dev/v1beta1/workspaces", &headers),
    );
    assert_eq!(
        host.only().uri,
        "/services/workspaces/root:org/all/apis/tenancy.kcp.dev/v1beta1/workspaces"
    );
}

#[test]
fn a_client_cannot_send_a_projected_path() {
    let stack = stack().default_cluster(WorkspacePath::root()).projection();
    for prefix in ["/clusters/root:team/services", "/services", "/%73ervices"] {
        assert_eq!(projected(&stack, &format!("{prefix}/workspaces/theirs/all/apis")), "404");
    }
    assert_eq!(projected(&stack, "/services/other"), "/services/other");
}

#[test]
fn a_layer_without_its_prerequisite_answers_500_and_names_it() {
    fn names(filter: impl Filter, expected: &str) {
        let refusal = filtered(&filter, "GET /clusters/root/api", &[]).unwrap_err();
        assert!(
            refusal.status().code == 500 && refusal.to_string().contains(expected),
            "{refusal}"
        );
    }
    let (scope, info) = (ClusterScopeLayer::new, RequestInfoLayer::new);
    let resolve = || ResolveLayer::new(Resolver::new(Tree::new()));
    names(WildcardGuardLayer::new(), "ClusterScopeLayer must run before WildcardGuardLayer");
    names(
        scope().then(WildcardGuardLayer::new()),
        "RequestInfoLayer must run before WildcardGuardLayer",
    );
    names(ServerPathGuardLayer::new(), "ClusterScopeLayer must run before ServerPathGuardLayer");
    names(scope().then(IdentityLayer::new()), "RequestInfoLayer must run before IdentityLayer");
    names(
        scope().then(ClusterAnnotationLayer::new()),
        "AuditLayer must run before ClusterAnnotationLayer",
    );
    names(
        scope().then(ServiceAccountLayer::new()),
        "ServiceAccountLayer must run before ClusterScopeLayer",
    );
    names(info().then(scope()), "ClusterScopeLayer must run before RequestInfoLayer");
    names(resolve(), "ClusterScopeLayer must run before ResolveLayer");
    names(
        FrontLayer::new().then(resolve()).then(IdentityLayer::new()),
        "IdentityLayer must run before ResolveLayer",
    );
    names(
        FrontLayer::new().then(resolve()).then(info()),
        "RequestInfoLayer must run before ResolveLayer",
    );
    names(
        FrontLayer::new().then(resolve()).then(ProjectionLayer::new()),
        "AuthorizationLayer must run before ProjectionLayer",
    );

    let host = Recorder::default();
    let (authenticate, authorize) =
        (AuthenticationLayer::new(token_is_name), AuthorizationLayer::new(allow_all));
    let request = || request_by("alice", "GET /clusters/root/api");
    for (response, expected) in [
        (
            send(&(FrontLayer::new(), resolve(), &authorize).layer(host.clone()), request()),
            "AuthenticationLayer must run before",
        ),
        (
            send(&(FrontLayer::new(), &authenticate, &authorize).layer(host.clone()), request()),
            "ResolveLayer must run before",
        ),
        (
            send(
                &(FrontLayer::new(), &authenticate, resolve(), DispatchLayer::new())
                    .layer(host.clone()),
                request(),
            ),
            "AuthorizationLayer must run before",
        ),
        (
            send(&(stack(), resolve()).layer(host.clone()), request()),
            "ResolveLayer must run before AuthorizationLayer",
        ),
        (
            send(&(stack(), &authenticate).layer(host.clone()), request()),
            "AuthenticationLayer must run before AuthorizationLayer",
        ),
    ] {
        assert!(
            response.status() == 500 && status(&response).message.contains(expected),
            "{response:?}"
        );
    }
    assert!(host.take().is_empty());
}

#[test]
fn any_text_stays_text_in_a_warning() {
    let warning = |message: &str| {
        Refusal::new(StatusCode::BAD_REQUEST, message).into_response::<Bytes>().headers()["warning"]
            .to_str()
            .unwrap()
            .to_owned()
    };
    assert_eq!(warning("a\"b\\c\r\nX: é"), r#"299 - "a\"b\\c\\r\\nX: \\u{e9}""#);
    let longest_path = "a".repeat(WorkspacePath::MAX_LEN);
    assert!(warning(&longest_path).contains(&longest_path));
    let cut = warning(&"\"".repeat(100_000));
    assert!(cut.len() < 8000 && cut.ends_with(r#"\"...""#));
    assert_eq!(Refusal::from(Status::default()).status_code(), 500);
}
