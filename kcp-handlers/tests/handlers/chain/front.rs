use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::{HeaderValue, Request};
use kcp_handlers::{
    AcceptLayer, ClusterAnnotationLayer, Filter, FrontLayer, GuardLayer, IdentityLayer,
    ServiceAccountLayer, UserAgentLayer,
};
use serde_json::{Value, json};

use crate::common::{context, filtered};

#[test]
fn the_user_agent_and_accept_reach_the_context() {
    let layers = UserAgentLayer::new().then(AcceptLayer::new());
    let accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
    let parts =
        filtered(&layers, "GET /", &[("user-agent", "kubectl/v1"), ("accept", accept)]).unwrap();
    assert_eq!(
        (context(&parts).user_agent(), context(&parts).accept().unwrap().as_str()),
        (Some("kubectl/v1"), accept)
    );
    assert!(context(&parts).asks_for_partial_metadata());

    let parts = filtered(&layers, "GET /", &[("accept", "*/*")]).unwrap();
    assert_eq!(
        (context(&parts).user_agent(), context(&parts).asks_for_partial_metadata()),
        (None, false)
    );
}

fn token(claims: Value) -> String {
    format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(claims.to_string()))
}

fn bound(cluster: &str) -> String {
    token(json!({"sub": "x", "kubernetes.io": {"namespace": "default", "clusterName": cluster}}))
}

fn rewritten(uri: &str, token: &str, headers: &[(&str, &str)]) -> String {
    let authorization = format!("bearer {token}");
    let headers = [headers, &[("authorization", &authorization)]].concat();
    filtered(&ServiceAccountLayer::new(), &format!("GET {uri}"), &headers).unwrap().uri.to_string()
}

#[test]
fn a_service_accounts_claim_becomes_the_prefix() {
    let legacy = "kubernetes.io/serviceaccount/clusterName";
    assert_eq!(rewritten("/api?x=1", &bound("team"), &[]), "/clusters/team/api?x=1");
    assert_eq!(
        rewritten("/api", &token(json!({legacy: "root:org"})), &[]),
        "/clusters/root:org/api"
    );
    assert_eq!(
        rewritten("/api", &token(json!({legacy: "b", "kubernetes.io": {"clusterName": "a"}})), &[]),
        "/clusters/a/api"
    );
    assert_eq!(
        rewritten("/api", &token(json!({legacy: "b", "kubernetes.io": {}})), &[]),
        "/clusters/b/api"
    );
}

#[test]
fn the_rewrite_keeps_the_original_uri_and_authenticates_nobody() {
    let parts = filtered(
        &FrontLayer::new(),
        "GET /api",
        &[("authorization", &format!("Bearer {}", bound("team")))],
    )
    .unwrap();
    let context = context(&parts);
    assert_eq!((context.requested_cluster().unwrap().as_str(), context.user()), ("team", None));
    assert_eq!(
        (&parts.uri, context.original_uri().unwrap()),
        (&"/api".parse().unwrap(), &"/api".parse().unwrap())
    );
}

#[test]
fn a_request_that_is_already_routed_is_not_rewritten() {
    for uri in ["/clusters/other/api", "/services/x", "*"] {
        assert_eq!(rewritten(uri, &bound("team"), &[]), uri);
    }
    for header in [("x-kubernetes-cluster", "other"), ("x-kubernetes-sharded-request", "true")] {
        assert_eq!(rewritten("/api", &bound("team"), &[header]), "/api");
    }
    assert_eq!(
        rewritten("/api", &bound("team"), &[("x-kubernetes-cluster", "")]),
        "/clusters/team/api"
    );
}

#[test]
fn a_claim_that_is_no_path_is_not_joined_into_one() {
    let odd = [
        token(json!({"kubernetes.io": {"clusterName": 7}})),
        token(json!({})),
        token(json!([null, "team"])),
        token(json!({"kubernetes.io": ["team"]})),
        "opaque".into(),
        "a.!.c".into(),
        format!("{}.extra", bound("team")),
    ];
    for token in ["a/../b", "*", "", "a?b"].map(bound).iter().chain(&odd) {
        assert_eq!(rewritten("/api", token, &[]), "/api", "{token}");
    }
}

#[test]
fn a_token_over_16_kib_passes_unread() {
    let padded = |len: usize| format!("{:A<len$}", bound("team"));
    assert_eq!(rewritten("/api", &padded(16 * 1024), &[]), "/clusters/team/api");
    assert_eq!(rewritten("/api", &padded(16 * 1024 + 1), &[]), "/api");
}

/// `<uri> <resource> <identity>`, or the refusal's code.
fn split(front: &FrontLayer, uri: &str) -> String {
    filtered(front, &format!("GET {uri}"), &[]).map_or_else(
        |refusal| refusal.status().code.to_string(),
        |parts| {
            let (info, identity) =
                (context(&parts).request_info().unwrap(), context(&parts).identity());
            assert_eq!(*info, kcp_core::RequestInfo::new(&parts.method, &parts.uri).unwrap());
            format!(
                "{} {} {}",
                parts.uri,
                info.resource(),
                identity.map_or("-", |identity| identity.as_str())
            )
        },
    )
}

#[test]
fn the_identity_leaves_the_resource_and_nothing_else() {
    for (rest, expected) in [
        ("/api/v1/services:abc?watch=1&x=a:b", "/api/v1/services?watch=1&x=a:b services abc"),
        ("/apis/g:1/v/namespaces/w:1/w:1/w:1", "/apis/g:1/v/namespaces/w:1/w/w:1 w 1"),
        ("/api/v1/watch/pods%3aa%20b:c/", "/api/v1/watch/pods/ pods a b:c"),
        ("/api/v1/pods", "/api/v1/pods pods -"),
        ("/apis/g:1", "/apis/g:1  -"),
        ("/api/v1/namespaces/a:x/pods:x", "/api/v1/namespaces/a:x/pods pods x"),
        ("/api/v1/services:", "400"),
        ("/api/v1/:abc", "400"),
        ("/api/v1/..:abc", "400"),
        ("/api/v1/%2e%3Aabc", "400"),
        ("/api/v1/namespaces:abc/shop/secrets", "400"),
    ] {
        assert_eq!(split(&FrontLayer::new(), &format!("/clusters/*{rest}")), expected);
    }
}

#[test]
fn identities_outside_the_wildcard_are_an_option() {
    let uri = "/clusters/root/api/v1/services:abc";
    assert_eq!(split(&FrontLayer::new(), uri), "/api/v1/services:abc services:abc -");
    assert_eq!(
        split(&FrontLayer::new().identity(IdentityLayer::new().allow_any_cluster()), uri),
        "/api/v1/services services abc"
    );
}

#[test]
fn the_cluster_annotations_key_is_configuration() {
    let front = FrontLayer::new()
        .annotation(ClusterAnnotationLayer::new().key("tenancy.kcp.dev/workspace"))
        .then(ClusterAnnotationLayer::new().key("second"));
    let parts = filtered(&front, "GET /clusters/root:a/api", &[]).unwrap();
    assert_eq!(
        context(&parts).audit().unwrap().to_vec(),
        ["tenancy.kcp.dev/workspace", "second"].map(|key| (key.into(), "root:a".into()))
    );
}

#[test]
fn the_synchronous_chain_allocates_at_most_six_times_and_once_for_a_long_path() {
    let chain = FrontLayer::new().then(GuardLayer::new());
    for (cluster, most) in [("root", 6), ("root:users:fp:ma:alice-7j3dvetjoi6i3oh2", 7)] {
        let request =
            Request::get(format!("/clusters/{cluster}/apis/apps/v1/namespaces/shop/deployments"))
                .header("user-agent", HeaderValue::from_static("kubectl/v1.34.3"))
                .header("accept", HeaderValue::from_static("application/json"))
                .header("authorization", HeaderValue::from_static("Bearer opaque"));
        let (mut parts, ()) = request.body(()).unwrap().into_parts();
        let counted = allocation_counter::measure(|| chain.apply(&mut parts).unwrap());
        assert!((1..=most).contains(&counted.count_total), "{cluster}: {counted:?}");
    }
}
