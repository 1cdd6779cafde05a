//! The whole stack over a proxy layer, as a host would build it.

use axum::body::Body;
use base64::{Engine, engine::general_purpose::STANDARD};
use http::{Request, Response, StatusCode, request::Parts};
use kcp_core::ClusterName;
use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::resolve::{Lookup, Placement, Resolver, TargetPolicy, WorkspaceEntry};
use kcp_core::workspace::Workspace;
use kcp_handlers::{StackLayer, proxy::ProxyLayer};
use kcp_hyper::Transport;
use serde_json::{Value, json};
use tower::{Layer, ServiceExt, util::BoxCloneSyncService};

use crate::backend::Backend;
use crate::common::{DEADLINE, text};

pub type Service = BoxCloneSyncService<Request<Body>, Response<Body>, std::convert::Infallible>;

/// `root:0`, `root:1` and so on.
struct Mounts(Vec<WorkspaceEntry>);

impl Lookup for Mounts {
    fn cluster(&self, _: &ClusterName) -> Option<Placement> {
        Some(Placement::Local)
    }

    fn workspace(&self, _: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.0.get(name.parse::<usize>().ok()?).cloned()
    }
}

/// A Workspace's `spec`.
pub fn mount(url: &str, ca_pem: Option<&str>) -> Value {
    json!({"URL": url, "caBundle": ca_pem.map(|pem| STANDARD.encode(pem)), "mount": {}})
}

/// With the transport's default settings.
pub fn proxy() -> ProxyLayer<Transport> {
    ProxyLayer::new(Transport::builder().build().unwrap())
}

/// A front whose one mount is `backend`, with its CA.
pub fn in_front_of(backend: &Backend) -> Service {
    front(proxy(), &[mount(&backend.url, Some(&backend.ca_pem))])
}

pub fn front(proxy: ProxyLayer<Transport>, specs: &[Value]) -> Service {
    front_with(proxy, specs, |_: &Attributes<'_>| Decision::Allow)
}

pub fn front_with(
    proxy: ProxyLayer<Transport>,
    specs: &[Value],
    authorizer: impl Authorizer + 'static,
) -> Service {
    let read = |spec| serde_json::from_value::<Workspace>(json!({"spec": spec})).unwrap();
    let mounts = Mounts(specs.iter().map(|spec| (&read(spec)).into()).collect());
    let hosts = ["127.0.0.1", "localhost"].map(|host| host.parse().unwrap());
    let policy = hosts
        .into_iter()
        .fold(TargetPolicy::new().allow_plain_http(), TargetPolicy::allow_proxy_to);
    let stack = StackLayer::new(
        |_: &Parts| Some(User::new("alice")),
        Resolver::new(mounts).with_policy(policy),
        authorizer,
    );
    let own = axum::Router::new().fallback(async || r#"{"kind":"APIGroupList"}"#);
    stack.proxy(proxy).boxed(Body::new).layer(own)
}

/// Sends `line`, such as `GET 0/api` for the first mount's `/api`.
pub async fn send(front: &Service, line: &str, body: Body) -> Response<Body> {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(format!("/clusters/root:{path}"));
    let request = request.header("authorization", "Bearer of-alice").body(body).unwrap();
    tokio::time::timeout(DEADLINE, front.clone().oneshot(request)).await.unwrap().unwrap()
}

pub async fn get(front: &Service, path: &str) -> (StatusCode, String) {
    let response = send(front, &format!("GET {path}"), Body::empty()).await;
    (response.status(), text(response).await)
}

/// Asserts a 502 whose message holds `cause`.
pub async fn fails(front: &Service, path: &str, cause: &str) {
    let (code, text) = get(front, path).await;
    assert!(code == 502 && text.contains(cause), "{path}: {code} {text}");
}
