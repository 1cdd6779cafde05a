use kcp_handlers::{ClusterScopeLayer, Filter, FrontLayer};

use crate::common::{context, filtered};

const HEADER: &str = "x-kubernetes-cluster";

/// `<cluster> <uri>`, or the refusal.
fn scoped(layer: &impl Filter, uri: &str, headers: &[(&str, &str)]) -> String {
    match filtered(layer, &format!("GET {uri}"), headers) {
        Ok(parts) => {
            assert_eq!(context(&parts).original_uri().unwrap(), uri);
            format!(
                "{} {}",
                context(&parts).requested_cluster().map_or("-", |cluster| cluster.as_str()),
                parts.uri
            )
        }
        Err(refusal) => format!("{} {refusal}", refusal.status().code),
    }
}

#[test]
fn the_prefix_comes_off_once() {
    let twice = ClusterScopeLayer::new().then(ClusterScopeLayer::new());
    for (uri, expected) in [
        ("/clusters/root:a/api/v1/pods?watch=1", "root:a /api/v1/pods?watch=1"),
        ("/clusters/a/clusters/b/api", "a /clusters/b/api"),
        ("/clusters/root", "root /"),
        ("/clusters/root/", "root /"),
        ("/clusters/root?x=1/2", "root /?x=1/2"),
        ("/clusters/%2A/api?x=%61", "* /api?x=%61"),
        ("/clusters/root%3aa/api", "root:a /api"),
        ("https://kcp.example:6443/clusters/root/api", "root https://kcp.example:6443/api"),
        ("/apis/g/v/clusters/x", "- /apis/g/v/clusters/x"),
        ("/clustersets/x", "- /clustersets/x"),
        ("*", "- *"),
    ] {
        assert_eq!(scoped(&twice, uri, &[]), expected);
    }
}

#[test]
fn a_resource_named_clusters_is_no_prefix() {
    let parts = filtered(&FrontLayer::new(), "GET /apis/g/v/clusters/x", &[]).unwrap();
    let info = context(&parts).request_info().unwrap();
    assert_eq!(
        (context(&parts).requested_cluster(), info.resource(), info.name()),
        (None, "clusters", Some("x"))
    );
}

#[test]
fn the_path_comes_before_the_header_and_the_header_before_the_default() {
    let layer = ClusterScopeLayer::new().default_cluster("fallback".parse().unwrap());
    assert_eq!(scoped(&layer, "/clusters/a/api", &[(HEADER, "B!")]), "a /api");
    assert_eq!(scoped(&layer, "/api", &[(HEADER, "root:b"), (HEADER, "root:b")]), "root:b /api");
    assert_eq!(scoped(&layer, "/api", &[(HEADER, "*")]), "* /api");
    assert_eq!(scoped(&layer, "/api", &[(HEADER, "")]), "fallback /api");
    assert!(
        scoped(&layer, "/api", &[(HEADER, "a/b")])
            .starts_with("400 in the X-Kubernetes-Cluster header: invalid")
    );
    assert!(scoped(&layer, "/api", &[(HEADER, "a"), (HEADER, "b")]).starts_with("400"));
}

#[test]
fn an_invalid_workspace_path_is_a_bad_request() {
    for uri in [
        "/clusters/",
        "/clusters/Root/api",
        "/clusters/root:/api",
        "/clusters/root:*/api",
        "/clusters/%252A/api",
        "/clusters/%ff/api",
    ] {
        assert!(
            scoped(&ClusterScopeLayer::new(), uri, &[]).starts_with("400 invalid workspace path"),
            "{uri}"
        );
    }
}

#[test]
fn a_uri_that_two_parsers_could_read_differently_is_a_bad_request() {
    for (uri, fault) in [
        ("/clusters/a%2Fb/api", "encoded slash"),
        ("/clusters/a/api/v1/namespaces/a%2fpods", "encoded slash"),
        ("/clusters/a/api/v1/nodes/n/proxy%2Fx", "encoded slash"),
        ("/clusters/a/api/v1/nodes/a%2Fb/proxy/x", "encoded slash"),
        ("/clusters/a/api/v1/namespaces//pods", "empty segment"),
        ("/clusters/a/api/v1/namespaces/proxy//x", "empty segment"),
        ("/clusters/a/api/v1/nodes/n/log//proxy/x", "empty segment"),
        ("/clusters/a/api/v1/pods//", "empty segment"),
        ("/clusters//api", "empty segment"),
        ("//clusters/a/api", "empty segment"),
        ("/clusters/a/../b/api", "'..' segment"),
        ("/clusters/a/api/.", "'..' segment"),
        ("/api/%2e%2E/x", "'..' segment"),
        ("/clusters/a/api/v1/nodes/n/proxy/../../secrets", "'..' segment"),
        ("/clusters/a/api/v1/nodes/n/proxy/x%2F..%2Fy", "'..' segment"),
        ("/clusters/a/%%32%65%%32%65/x", "two hex digits"),
        ("/clusters/a/x%", "two hex digits"),
        ("/clusters/a/x%+1", "two hex digits"),
    ] {
        let answer = scoped(&ClusterScopeLayer::new(), uri, &[]);
        assert!(answer.starts_with("400 ambiguous") && answer.contains(fault), "{uri}: {answer}");
    }
}

#[test]
fn an_ambiguity_is_found_wherever_it_is() {
    for (before, after) in (0..40).flat_map(|before| (1..20).map(move |after| (before, after))) {
        for fault in ["//", "/./", "%2F"] {
            let uri = format!("/clusters/a/x{}{fault}{}", "a".repeat(before), "b".repeat(after));
            assert!(scoped(&ClusterScopeLayer::new(), &uri, &[]).starts_with("400"), "{uri}");
        }
    }
}

#[test]
fn a_proxy_tail_and_a_query_are_left_as_they_are() {
    for rest in [
        "/api/v1/nodes/n/proxy//a%2Fb//",
        "/api/v1/namespaces/a/services/https:web:443/proxy/%2F",
        "/api/v1/pods/?a=//../%2F%",
        "/api/v1/secrets/.a..",
        "/.well-known/a%20b",
    ] {
        assert_eq!(
            scoped(&ClusterScopeLayer::new(), &format!("/clusters/a{rest}"), &[]),
            format!("a {rest}")
        );
        assert_eq!(scoped(&ClusterScopeLayer::new(), rest, &[]), format!("- {rest}"));
    }
}

#[test]
fn needless_escapes_are_decoded_so_that_routers_agree() {
    assert_eq!(
        scoped(&ClusterScopeLayer::new(), "/%63lusters/a/api/v1/%6Eamespaces/%7E%2D%2561", &[]),
        "a /api/v1/namespaces/~-%2561"
    );
    assert_eq!(scoped(&ClusterScopeLayer::new(), "/%61pi", &[]), "- /api");
}

#[test]
fn the_front_stage_takes_a_scope_filter() {
    let scope = ClusterScopeLayer::new().default_cluster("root:a".parse().unwrap());
    assert_eq!(scoped(&FrontLayer::new().scope(scope), "/api", &[]), "root:a /api");
}

#[test]
fn a_path_is_taken_up_to_its_limits() {
    let outcome = |path: &str| scoped(&FrontLayer::new(), &format!("/clusters/{path}/api"), &[]);
    for (fits, limit) in [("a".repeat(63), "63"), ("a:".repeat(2047) + "aa", "4096")] {
        assert_eq!(outcome(&fits), format!("{fits} /api"));
        let refusal = outcome(&(fits + "a"));
        assert!(
            refusal.starts_with("400") && refusal.ends_with(&format!("limit is {limit}")),
            "{refusal}"
        );
    }
}
