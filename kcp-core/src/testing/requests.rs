use std::fmt;

use http::Method;
use proptest::prelude::*;
use proptest::sample::select;

/// A well-formed Kubernetes request, without a `/clusters/<path>` prefix.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApiRequest {
    /// The method.
    pub method: Method,
    /// The path, which starts with `/`.
    pub path: String,
    /// The query: empty, or starting with `?`.
    pub query: String,
}

impl fmt::Debug for ApiRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.method, self.path, self.query)
    }
}

/// Requests of every verb: for core and grouped resources, with or without a namespace, a name, a
/// subresource, an identity or selectors; on legacy `/watch/` paths; and for discovery.
/// They shrink towards `GET /api/v1/pods`.
pub fn api_request() -> impl Strategy<Value = ApiRequest> {
    api_request_for(&[])
}

/// The same, mostly for resources of your own, each given as `("example.com/v1", "widgets")`.
pub fn api_request_for(own: &[(String, String)]) -> impl Strategy<Value = ApiRequest> + use<> {
    const METHODS: &[Method] = &[
        Method::GET,
        Method::GET,
        Method::GET,
        Method::HEAD,
        Method::POST,
        Method::PUT,
        Method::PATCH,
        Method::DELETE,
        Method::OPTIONS,
    ];
    const RESOURCES: &[(&str, &str)] = &[
        ("/api/v1", "pods"),
        ("/api/v1", "secrets"),
        ("/api/v1", "namespaces"),
        ("/apis/apps/v1", "deployments"),
        ("/apis/tenancy.kcp.io/v1alpha1", "workspaces"),
        ("/apis/clusterregistry.k8s.io/v1alpha1", "clusters"),
    ];
    const OBJECTS: &[&str] = &["", "", "", "/x", "/x", "/~", "/x/status", "/x/proxy/a/b"];
    const OTHERS: &[&str] =
        &["/api", "/api/v1", "/apis", "/apis/apps/v1", "/version", "/", "/metrics"];
    const QUERIES: &[&str] = &[
        "",
        "",
        "",
        "?watch=true",
        "?limit=500",
        "?labelSelector=a%3Db",
        "?fieldSelector=metadata.name%3Dx",
    ];

    let sometimes = |text, chance| {
        proptest::bool::weighted(chance).prop_map(move |yes| if yes { text } else { "" })
    };
    let own = own.iter().map(|(version, resource)| {
        let root = if version.contains('/') { "apis" } else { "api" };
        (format!("/{root}/{version}"), resource.clone())
    });
    let built_in = RESOURCES.iter().map(|&(api, resource)| (api.into(), resource.into()));
    let often = own.clone().cycle().take(own.len().max(2 * RESOURCES.len()));
    let resource = (
        select(Vec::from_iter(often.chain(built_in))),
        sometimes("/watch", 0.15),
        sometimes("/namespaces/shop", 0.4),
        sometimes(":abc", 0.15),
        select(OBJECTS),
    )
        .prop_map(|((api, resource), watch, namespace, identity, object)| {
            format!("{api}{watch}{namespace}/{resource}{identity}{object}")
        });
    let path = prop_oneof![4 => resource, 1 => select(OTHERS).prop_map(String::from)];
    (select(METHODS), path, select(QUERIES)).prop_map(|(method, path, query)| ApiRequest {
        method,
        path,
        query: query.into(),
    })
}
