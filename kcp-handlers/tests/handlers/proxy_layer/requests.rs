//! What is forwarded, where to, and with which headers.

use http::{Version, request::Parts};
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::resolve::Route;
use kcp_handlers::proxy::{Binding, ClientCertificate, Timeout};
use kcp_handlers::{FrontLayer, ResolveLayer};
use tower::Layer;

use super::mock::{Mock, PODS, by_alice, call, call_as, delegate, lines, stack, target, tree};
use crate::common::{Recorder, allow_all, request, send, status, token_is_name};

const IDENTITY: [&str; 3] =
    ["x-kcp-mount-hops: 1", "x-remote-group: system:authenticated", "x-remote-user: alice"];

fn impersonate() -> Binding {
    Binding::impersonate("s3cret".parse().unwrap())
}

fn certificate() -> ClientCertificate {
    ClientCertificate::from_pem("chain", "key")
}

#[test]
fn the_rest_of_the_path_and_the_query_go_after_the_target() {
    let mock = Mock::ok();
    for (path, uri) in [
        ("root:edge/api/v1/pods?limit=5&x=%2F", "https://edge.test/api/v1/pods?limit=5&x=%2F"),
        ("root:edge", "https://edge.test/"),
        ("root:path/version", "https://edge.test/other/version"),
        ("root:kcp:child/api", "https://kcp.test/clusters/root:a:child/api"),
        ("root:far/api", "https://shard.test/clusters/far/api"),
    ] {
        let response = mock.call(&format!("GET /clusters/{path}"), &[]);
        assert_eq!(response.body(), "proxied");
        assert!(matches!(response.extensions().get(), Some(Route::Proxy(_))));
        assert_eq!(mock.seen.only().uri, uri);
    }
}

#[test]
fn nothing_else_reaches_the_transport() {
    let mock = Mock::ok();
    for (line, code) in [
        ("GET /clusters/root/api", 200),
        ("GET /clusters/root:moved/api", 301),
        ("GET /clusters/root:edge:child/api", 403),
        ("GET /clusters/root:banned/api", 503),
        ("GET /clusters/root:edge/clusters/other/api", 400),
        ("GET /clusters/root:far/%63lusters/other/api", 400),
        ("GET /clusters/root:path/../api", 400),
        ("GET /clusters/root:path/%2e%2e%2fapi", 400),
        ("TRACE /clusters/root:edge/api", 405),
        ("CONNECT /clusters/root:edge/api", 405),
    ] {
        assert_eq!(mock.call(line, &[]).status(), code, "{line}");
    }
    let stranger = request(PODS, &[("x-remote-user", "admin")]);
    assert_eq!(send(&mock.service(tree()), stranger).status(), 401);
    let closed = |request: &Attributes<'_>| Decision::allow_if(request.resource() != "workspaces");
    assert_eq!(call(mock.proxy(), closed, PODS, &[]).status(), 403);
    assert!(mock.seen.take().is_empty());
}

#[test]
fn without_authorization_before_it_the_layer_forwards_nothing() {
    let mock = Mock::ok();
    let policy = kcp_core::resolve::TargetPolicy::new();
    let resolve = ResolveLayer::new(kcp_core::resolve::Resolver::new(tree()).with_policy(policy));
    let service = (FrontLayer::new(), resolve, mock.proxy()).layer(Recorder::default());
    let response = send(&service, by_alice("GET /clusters/root:far/api", &[]));
    assert!(status(&response).message.contains("AuthorizationLayer must run before"));
    assert!(mock.seen.take().is_empty());
}

#[test]
fn by_default_a_backend_gets_the_identity_and_none_of_the_callers_claims() {
    let mock = Mock::ok();
    let dropped = [
        "Cookie",
        "Proxy-Authorization",
        "X-REMOTE-GROUP",
        "X-Remote-User",
        "X-Remote-Uid",
        "X-Remote-Extra-Scopes",
        "X_Remote_Group",
        "Proxy_Authorization",
        "X_Kcp_Mount_Hops",
        "Transfer_Encoding",
        "Content_Length",
        "Sec-WebSocket_Protocol",
        "X-Forwarded-For",
        "X-Forwarded-Uri",
        "Forwarded",
        "X-Real-IP",
        "X-Kubernetes-Cluster",
        "Host",
        "Keep-Alive",
        "Proxy-Connection",
        "TE",
        "Trailer",
        "Upgrade",
        "HTTP2-Settings",
        "Expect",
    ];
    let kept = [("accept", "application/json"), ("audit-id", "7")];
    let headers = [&dropped.map(|name| (name, "system:masters"))[..], &kept].concat();
    for line in [PODS, "GET /clusters/root:far/api"] {
        mock.call(line, &headers);
        let expected = [&["accept: application/json", "audit-id: 7"][..], &IDENTITY].concat();
        assert_eq!(lines(&mock.seen.only().headers), expected);
    }
}

#[test]
fn connection_removes_the_callers_headers_and_never_the_proxys() {
    let mock = Mock::ok();
    let headers = [
        ("connection", "close, X-Secret ,,not a name"),
        ("connection", "x-remote-user,x-remote-group,x-kcp-mount-hops"),
        ("x-secret", "1"),
    ];
    mock.call(PODS, &headers);
    assert_eq!(lines(&mock.seen.only().headers), IDENTITY);
}

#[test]
fn framing_and_version_are_left_to_the_transport() {
    let mock = Mock::ok();
    let mut request = by_alice(PODS, &[("transfer-encoding", "chunked"), ("content-length", "3")]);
    *request.version_mut() = Version::HTTP_2;
    send(&mock.service(tree()), request);
    let seen = mock.seen.only();
    assert_eq!(
        (lines(&seen.headers), seen.version),
        (IDENTITY.map(String::from).into(), Version::HTTP_11)
    );
}

#[test]
fn a_second_spelling_of_a_framing_header_goes_and_the_true_length_stays() {
    let headers =
        [("transfer_encoding", "chunked"), ("content_length", "1"), ("content-length", "5")];
    let mock = Mock::answering(200, &headers);
    assert_eq!(lines(mock.call(PODS, &headers).headers()), ["content-length: 5"]);
    assert_eq!(lines(&mock.seen.only().headers), [&["content-length: 5"][..], &IDENTITY].concat());
}

#[test]
fn a_token_in_a_websocket_protocol_is_a_credential() {
    let mock = Mock::ok();
    let token = "base64url.bearer.authorization.k8s.io.YWxpY2U";
    let both = format!("v5.channel.k8s.io, {token},v4.channel.k8s.io");
    for (proxy, offered, forwarded) in [
        (mock.proxy(), &*both, Some("v5.channel.k8s.io, v4.channel.k8s.io")),
        (mock.proxy(), token, None),
        (mock.bound(Binding::pass_token()), &both, Some("v5.channel.k8s.io, v4.channel.k8s.io")),
    ] {
        call(proxy, allow_all, PODS, &[("sec-websocket-protocol", offered)]);
        let headers = mock.seen.only().headers;
        assert_eq!(
            headers.get("sec-websocket-protocol").map(|value| value.to_str().unwrap()),
            forwarded
        );
    }
}

#[test]
fn each_binding_tells_the_backend_what_it_says() {
    let mock = Mock::ok();
    let impersonated = ["impersonate-group: system:authenticated", "impersonate-user: alice"];
    for (binding, expected) in [
        (Binding::pass_token(), vec!["authorization: Bearer alice"]),
        (impersonate(), [&["authorization: Bearer s3cret"][..], &impersonated].concat()),
        (Binding::impersonate_with_certificate(certificate()), impersonated.into()),
        (Binding::no_identity(), vec![]),
    ] {
        let seen = mock.sent(binding, PODS, &[("x-remote-group", "root"), ("cookie", "a=b")]);
        assert_eq!(lines(&seen.headers), [&expected[..], &IDENTITY[..1]].concat());
    }
}

#[test]
fn a_binding_applies_to_exactly_its_url() {
    let mock = Mock::ok();
    let binding = impersonate().with_client_certificate(certificate());
    for (name, is_bound) in [("edge", true), ("path", false), ("port", false), ("far", false)] {
        let seen = mock.sent(binding.clone(), &format!("GET /clusters/root:{name}/api"), &[]);
        assert_eq!(seen.headers.contains_key("authorization"), is_bound, "{name}");
        let pem = target(&seen).client_certificate().map(ClientCertificate::pem);
        assert_eq!(pem, is_bound.then(|| ("chain".into(), "key".into())), "{name}");
    }
}

#[test]
fn a_tenants_ca_verifies_only_a_target_that_gets_no_secret() {
    let mock = Mock::ok();
    for (binding, ca) in [
        (Binding::remote_headers(), Some("tenant")),
        (Binding::no_identity(), Some("tenant")),
        (Binding::no_identity().with_ca_bundle("host"), Some("host")),
        (Binding::pass_token().with_ca_bundle("host"), Some("host")),
        (Binding::pass_token(), None),
        (impersonate(), None),
        (Binding::impersonate_with_certificate(certificate()), None),
        (Binding::no_identity().with_client_certificate(certificate()), None),
    ] {
        assert_eq!(target(&mock.sent(binding, PODS, &[])).ca_bundle().cloned(), ca.map(Into::into));
    }
}

#[test]
fn a_delegated_request_passes_only_if_the_backend_is_told_who_is_calling() {
    let mock = Mock::ok();
    for binding in [Binding::remote_headers(), Binding::pass_token(), impersonate()] {
        assert_eq!(call(mock.bound(binding), delegate, PODS, &[]).status(), 200);
        mock.seen.only();
    }
    let denied = call(mock.proxy(), |_: &Attributes<'_>| Decision::NoOpinion, PODS, &[]);
    let without_token = stack(tree(), |_: &Parts| Some(User::new("alice")), delegate);
    let without_token =
        without_token.proxy(mock.bound(Binding::pass_token())).layer(Recorder::default());
    let outranked_token = Binding::pass_token().with_client_certificate(certificate());
    let no_proxy = stack(tree(), token_is_name, delegate).layer(Recorder::default());
    for response in [
        call(mock.bound(outranked_token), delegate, PODS, &[]),
        send(&no_proxy, by_alice(PODS, &[])),
        call(mock.bound(Binding::no_identity()), delegate, PODS, &[]),
        call(mock.bound(Binding::no_identity()), delegate, PODS, &[("x-kcp-mount-hops", "3")]),
        call(mock.bound(Binding::pass_token()), delegate, PODS, &[("connection", "authorization")]),
        send(&without_token, request(PODS, &[])),
        send(&without_token, request(PODS, &[("sec-websocket-protocol", "v5.channel.k8s.io")])),
    ] {
        assert_eq!(response.status(), 403);
        assert_eq!((response.headers(), response.body()), (denied.headers(), denied.body()));
    }
    assert!(mock.seen.take().is_empty());
}

#[test]
fn hops_are_counted_up_to_the_limit() {
    let mock = Mock::ok();
    let call = |counts: &[&str]| {
        let headers: Vec<_> = counts.iter().map(|&count| ("x-kcp-mount-hops", count)).collect();
        mock.call(PODS, &[&headers[..], &[("connection", "x-kcp-mount-hops")]].concat())
    };
    for made in 0..3 {
        assert_eq!(call(&[&made.to_string()]).status(), 200);
        assert_eq!(mock.seen.only().headers["x-kcp-mount-hops"], (made + 1).to_string());
    }
    for counts in [&["3"][..], &["0", "3"], &["3, 0"], &["99999999999999999999999"]] {
        assert!(status(&call(counts)).message.contains("3 times"));
        assert_eq!(call(counts).status(), 508);
    }
    let to_shard = |count| mock.call("GET /clusters/root:far/api", &[("x-kcp-mount-hops", count)]);
    assert_eq!([to_shard("2").status(), to_shard("3").status()], [200, 508]);
    assert_eq!(mock.seen.only().headers["x-kcp-mount-hops"], "3");
    for count in ["-1", "+1", "", "one"] {
        assert_eq!(call(&[count]).status(), 400);
    }
    assert!(mock.seen.take().is_empty());
}

#[test]
fn a_uri_that_outgrows_its_limit_on_the_way_is_refused() {
    let mock = Mock::ok();
    let tree =
        tree().mount("root", "long", "Proxy", &format!("https://edge.test/{}", "a".repeat(40_000)));
    let line = format!("GET /clusters/root:long/api?{}", "b".repeat(40_000));
    assert_eq!(send(&mock.service(tree), by_alice(&line, &[])).status(), 414);
}

#[test]
fn the_transport_is_told_which_requests_may_stay_silent() {
    let mock = Mock::ok();
    for (path, timeout) in [
        ("pods", Timeout::Normal),
        ("pods?watch=false", Timeout::Normal),
        ("namespaces/n/pods/log", Timeout::Normal),
        ("pods?watch=1", Timeout::Unlimited),
        ("watch/pods", Timeout::Unlimited),
        ("namespaces/n/pods/p/log?follow=true", Timeout::Unlimited),
        ("namespaces/n/pods/p/exec", Timeout::Unlimited),
    ] {
        mock.call(&format!("GET /clusters/root:edge/api/v1/{path}"), &[]);
        assert_eq!(target(&mock.seen.only()).timeout(), timeout, "{path}");
    }
}

#[test]
fn secrets_never_show_in_debug() {
    let mock = Mock::ok();
    let binding =
        impersonate().with_client_certificate(ClientCertificate::from_pem("s3cret", "s3cret"));
    let proxy = mock.bound(binding);
    call(proxy.clone(), allow_all, PODS, &[]);
    let seen = mock.seen.only();
    let shown = format!("{proxy:?} {seen:?} {:?}", target(&seen));
    assert!(
        shown.contains("edge.test") && !shown.contains("s3cret") && !shown.contains("115"),
        "{shown}"
    );
    for token in ["", "two words", "line\n", "é"] {
        assert!(token.parse::<kcp_handlers::proxy::BearerToken>().is_err());
    }
}

#[test]
fn an_anonymous_caller_cannot_add_to_its_identity() {
    let mock = Mock::ok();
    call_as(&User::anonymous(), mock.proxy(), PODS, &[("x-remote-group", "system:masters")]);
    let expected = [
        "x-kcp-mount-hops: 1",
        "x-remote-group: system:unauthenticated",
        "x-remote-user: system:anonymous",
    ];
    assert_eq!(lines(&mock.seen.only().headers), expected);
}
