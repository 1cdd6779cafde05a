use bytes::Bytes;
use kcp_core::WorkspacePath;
use kcp_handlers::{ClusterScopeLayer, Filter, FrontLayer, GuardLayer};

use crate::common::filtered;

fn code(line: &str, headers: &[(&str, &str)]) -> u16 {
    let front =
        FrontLayer::new().scope(ClusterScopeLayer::new().default_cluster(WorkspacePath::root()));
    filtered(&front.then(GuardLayer::new()), line, headers)
        .map_or_else(|refusal| refusal.status().code, |_| 200)
}

#[test]
fn the_wildcard_only_lists_and_watches() {
    for rest in [
        "/api/v1/pods",
        "/api/v1/pods?watch=1",
        "/api/v1/watch/pods",
        "/api/v1/namespaces/a/pods",
        "/apis",
        "/version",
    ] {
        for (method, expected) in [
            ("GET", 200),
            ("HEAD", 200),
            ("POST", 405),
            ("PUT", 405),
            ("PATCH", 405),
            ("DELETE", 405),
            ("OPTIONS", 405),
            ("get", 405),
        ] {
            assert_eq!(
                code(&format!("{method} /clusters/*{rest}"), &[]),
                expected,
                "{method} {rest}"
            );
        }
    }
    for rest in ["/api/v1/namespaces/a/pods/b", "/api/v1/namespaces/a", "/api/v1/proxy/nodes/n"] {
        assert_eq!(code(&format!("GET /clusters/*{rest}"), &[]), 405, "{rest}");
        assert_eq!(code(&format!("GET {rest}"), &[("x-kubernetes-cluster", "*")]), 405, "{rest}");
        assert_eq!(code(&format!("DELETE /clusters/root{rest}"), &[]), 200, "{rest}");
    }
}

#[test]
fn a_legacy_watch_path_takes_no_other_method_in_any_cluster() {
    assert_eq!(code("GET /clusters/root/api/v1/watch/pods", &[]), 200);
    let refusal = filtered(
        &FrontLayer::new().then(GuardLayer::new()),
        "DELETE /clusters/root/api/v1/watch/pods",
        &[],
    )
    .unwrap_err();
    let response = refusal.into_response::<Bytes>();
    assert_eq!(
        (response.status().as_u16(), response.headers()["allow"].to_str().unwrap()),
        (405, "GET, HEAD")
    );
}

#[test]
fn a_workspace_never_shows_the_servers_own_paths() {
    for path in [
        "/metrics",
        "/metrics/slis",
        "/%6detrics",
        "/debug/pprof",
        "/logs",
        "/flagz",
        "/statusz",
        "/services/workspaces/theirs/all/apis",
    ] {
        assert_eq!(code(&format!("GET /clusters/root{path}"), &[]), 404, "{path}");
        assert_eq!(code(&format!("GET /clusters/*{path}"), &[]), 404, "{path}");
        assert_eq!(
            code(&format!("GET {path}"), &[("x-kubernetes-cluster", "mine")]),
            404,
            "{path}"
        );
        assert_eq!(code(&format!("GET {path}"), &[]), 200, "{path}");
    }
    for path in ["/metricsx", "/api/v1/services", "/apis/metrics.k8s.io"] {
        assert_eq!(code(&format!("GET /clusters/root{path}"), &[]), 200, "{path}");
    }
}
