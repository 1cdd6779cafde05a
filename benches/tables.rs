//! What a table costs, for lists of two sizes ten times apart.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use divan::{Bencher, black_box, counter::ItemsCount};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Request, Response, Uri};
use kcp_handlers::ResponseBody;
use kcp_handlers::table::{TableLayer, TableProvider};
use serde_json::{Value, json};
use tower::{Layer, Service};

#[global_allocator]
static ALLOCATOR: divan::AllocProfiler = divan::AllocProfiler::system();

const SIZES: [usize; 2] = [500, 5000];

fn main() {
    divan::main();
}

fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

/// Running Pods with a sidecar, or custom resources of the same shape.
fn list(api_version: &str, size: usize) -> Value {
    let status = |name| {
        json!({
            "name": name, "ready": true, "started": true, "restartCount": 1,
            "state": {"running": {"startedAt": "2026-01-02T00:00:00Z"}},
            "lastState": {"terminated": {"exitCode": 1, "finishedAt": "2026-01-02T00:00:00Z"}},
        })
    };
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
        .map(|type_| json!({"type": type_, "status": "True"}));
    let pod = |number| {
        json!({
            "metadata": {
                "name": format!("web-{number}"), "namespace": "shop", "resourceVersion": "7",
                "creationTimestamp": "2026-01-01T00:00:00Z", "labels": {"example.com/app": "web"},
            },
            "spec": {
                "nodeName": "node",
                "initContainers": [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}],
                "containers": [{"name": "web", "image": "web:1"}],
            },
            "status": {
                "phase": "Running", "podIPs": [{"ip": "192.0.2.1"}], "conditions": conditions,
                "initContainerStatuses": [status("proxy")], "containerStatuses": [status("web")],
            },
        })
    };
    json!({"apiVersion": api_version, "kind": "PodList", "items": Vec::from_iter((0..size).map(pod))})
}

fn convert(bencher: Bencher, provider: &TableProvider, api_version: &str, size: usize) {
    let list = list(api_version, size);
    assert_eq!(provider.convert(&list, now()).map(|table| table.rows.len()), Ok(size));
    bencher.counter(ItemsCount::new(size)).bench(|| provider.convert(black_box(&list), now()));
}

#[divan::bench(args = SIZES)]
fn convert_pods(bencher: Bencher, size: usize) {
    convert(bencher, &TableProvider::new(), "v1", size);
}

#[divan::bench(args = SIZES)]
#[expect(clippy::expect_used, reason = "the CRD is fixed")]
fn convert_custom_resources(bencher: Bencher, size: usize) {
    let columns = json!([
        {"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"},
        {"name": "App", "type": "string", "jsonPath": r".metadata.labels.example\.com/app"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ]);
    let versions = json!([{"name": "v1", "additionalPrinterColumns": columns}]);
    let crd =
        json!({"spec": {"group": "example.com", "names": {"kind": "Pod"}, "versions": versions}});
    let provider = TableProvider::new().with_crd(&crd).expect("a valid CRD");
    convert(bencher, &provider, "example.com/v1", size);
}

/// A service whose every answer is this JSON.
struct Host(Bytes);

impl Service<Request<()>> for Host {
    type Response = Response<ResponseBody<String>>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request<()>) -> Self::Future {
        let mut response = Response::new(self.0.clone().into());
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        ready(Ok(response))
    }
}

/// From the bytes of a list to the bytes of the answer.
fn through_layer(bencher: Bencher, accept: &'static str, size: usize) {
    let host = Host(list("v1", size).to_string().into());
    let mut service = TableLayer::new(TableProvider::new(), now).layer(host);
    bencher.counter(ItemsCount::new(size)).bench_local(|| {
        let mut request = Request::new(());
        *request.uri_mut() = Uri::from_static("/api/v1/pods");
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accept));
        let Ok(response) = futures_executor::block_on(service.call(request));
        assert!(response.headers().contains_key("vary"), "the answer was not converted");
        response
    });
}

#[divan::bench(args = SIZES)]
fn layer_table(bencher: Bencher, size: usize) {
    through_layer(bencher, "application/json;as=Table;g=meta.k8s.io;v=v1", size);
}

#[divan::bench(args = SIZES)]
fn layer_partial_metadata(bencher: Bencher, size: usize) {
    through_layer(
        bencher,
        "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        size,
    );
}
