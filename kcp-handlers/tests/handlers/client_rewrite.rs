//! The client layers that rewrite a URI.

use std::convert::Infallible;

use futures_channel::oneshot;
use futures_executor::block_on;
use futures_util::FutureExt;
use http::{Method, Request, Uri};
use kcp_core::{RequestInfo, RequestedCluster};
use kcp_handlers::client::{
    AddIdentityLayer, ClientError, InCluster, TargetClusterLayer, split_server_url,
};
use proptest::{prelude::*, test_runner::RngSeed};
use tower::{Layer, Service, ServiceExt, service_fn, util::BoxService};

use crate::common::waiting::Told;

type Echo = BoxService<Request<()>, String, Infallible>;

/// The URI that the inner service gets, or the layer's error.
fn send<L>(layer: &L, request: Request<()>) -> Result<String, String>
where
    L: Layer<Echo, Service: Service<Request<()>, Response = String, Error = tower::BoxError>>,
{
    let echo = service_fn(|request: Request<()>| async move { Ok(request.uri().to_string()) });
    block_on(layer.layer(echo.boxed()).oneshot(request))
        .map_err(|error| error.downcast::<ClientError>().unwrap().to_string())
}

fn get(uri: &str) -> Request<()> {
    Request::get(uri).body(()).unwrap()
}

fn cluster(text: &str) -> RequestedCluster {
    text.parse().unwrap()
}

fn identities(identity: &str) -> AddIdentityLayer {
    AddIdentityLayer::new().identity("g.io", "widgets", identity.parse().unwrap()).identity(
        "",
        "services",
        identity.parse().unwrap(),
    )
}

#[test]
fn the_cluster_takes_the_place_of_any_prefix() {
    let layer = TargetClusterLayer::new(cluster("root:t"));
    for (given, sent) in [
        ("/api/v1/pods?watch=1", "/clusters/root:t/api/v1/pods?watch=1"),
        ("/", "/clusters/root:t/"),
        ("/metrics", "/clusters/root:t/metrics"),
        ("/clusters/old?x=/clusters/y", "/clusters/root:t?x=/clusters/y"),
        ("https://h:1/clusters/%2A/api", "https://h:1/clusters/root:t/api"),
        ("/clusters/a/clusters/b/api", "/clusters/root:t/clusters/b/api"),
        ("/apis/g/v/clusters/x", "/clusters/root:t/apis/g/v/clusters/x"),
        ("/api/v1/namespaces/clusters/pods", "/clusters/root:t/api/v1/namespaces/clusters/pods"),
        ("https://h/base/version", "https://h/base/clusters/root:t/version"),
        ("/services/x/api/clusters/*/apis", "/services/x/api/clusters/root:t/apis"),
    ] {
        assert_eq!(send(&layer, get(given)).unwrap(), sent);
    }
}

#[test]
fn a_request_may_name_its_own_cluster() {
    let mut request = get("/clusters/a/api");
    request.extensions_mut().insert(InCluster::new(RequestedCluster::Wildcard));
    let layer = TargetClusterLayer::new(cluster("root"));
    assert_eq!(send(&layer, request).unwrap(), "/clusters/*/api");
}

#[test]
fn a_request_that_cannot_be_targeted_is_not_sent() {
    let layer = TargetClusterLayer::new(cluster("root"));
    assert!(send(&layer, get("*")).unwrap_err().contains("needs a path"));
    assert!(send(&layer, get("host:443")).unwrap_err().contains("cannot rewrite"));
}

#[test]
fn only_a_trailing_prefix_is_split_off_a_server_url() {
    for (url, server, expected) in [
        ("https://h/clusters/root:a/", "https://h/", Some("root:a")),
        ("https://h/clusters/x/clusters/%2A", "https://h/clusters/x", Some("*")),
        ("https://h/clusters/root/api", "https://h/clusters/root/api", None),
        ("https://h/clusters/Bad", "https://h/clusters/Bad", None),
        ("https://h", "https://h/", None),
    ] {
        let expected = (server.parse::<Uri>().unwrap(), expected.map(cluster));
        assert_eq!(split_server_url(&url.parse().unwrap()), expected);
    }
}

#[test]
fn only_the_resource_of_a_wildcard_request_gets_the_identity() {
    // `#` marks where it goes.
    for uri in [
        "/clusters/*/apis/g.io/v1/widgets#?watch=1",
        "https://h/services/x/clusters/%2A/apis/g.io/v1/widgets#/",
        "/clusters/*/apis/g.io/v1/namespaces/widgets/widgets#/widgets/status",
        "/clusters/*/api/v1/services#",
        "/clusters/*/api/v1/watch/namespaces/services/services#",
        "/clusters/*/apis/other.io/v1/widgets",
        "/clusters/*/apis/g.io/v1/widgetsets",
        "/clusters/*/api/v1/namespaces/services",
        "/clusters/*/apis/g.io/v1",
        "/clusters/root/api/v1/services",
        "/api/v1/services",
    ] {
        let sent = send(&identities("id"), get(&uri.replace('#', ""))).unwrap();
        assert_eq!(sent, uri.replace('#', ":id"));
    }
    let anywhere = identities("id").in_any_cluster();
    assert_eq!(send(&anywhere, get("/api/v1/services")).unwrap(), "/api/v1/services:id");
}

#[test]
fn an_identity_is_never_added_twice() {
    let send = |resource| send(&identities("id"), get(&format!("/clusters/*/api/v1/{resource}")));
    assert_eq!(send("services:id").unwrap(), "/clusters/*/api/v1/services:id");
    assert_eq!(send("services%3Aid").unwrap(), "/clusters/*/api/v1/services%3Aid");
    assert!(send("services:other").unwrap_err().contains(r#"identity "other" for "services""#));
    assert!(send("services:").unwrap_err().contains("no identity follows"));
    assert!(send("namespaces%2Fa/services/b").unwrap_err().contains("encoded slash"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_server_reads_the_identity_that_the_client_was_given(identity in "[^/]{1,20}") {
        let layer = identities(&identity);
        let sent = send(&layer, get("/clusters/*/api/v1/services?watch=1")).unwrap();
        prop_assert_eq!(&send(&layer, get(&sent)).unwrap(), &sent);

        let mut info = RequestInfo::parse(&Method::GET, &sent["/clusters/*".len()..]).unwrap();
        prop_assert_eq!(info.take_identity().unwrap(), identity.parse().ok());
        prop_assert_eq!((info.verb().as_str(), info.resource()), ("watch", "services"));
    }
}

#[test]
fn the_layers_are_ready_only_when_the_inner_service_is() {
    for is_ready in [true, false] {
        let (tell, told) = oneshot::channel();
        let layers = (TargetClusterLayer::new(cluster("*")), identities("id"));
        let mut service = layers.layer(Told(told.shared()));
        let mut ready = ServiceExt::<Request<()>>::ready(&mut service);
        assert!((&mut ready).now_or_never().is_none());
        is_ready.then(move || tell.send(()));
        let error = ready.now_or_never().unwrap().err();
        assert_eq!(error.map(|it| it.is::<oneshot::Canceled>()), (!is_ready).then_some(true));
    }
}
