//! A transport that dials nothing, and a stack around it.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderMap, Request, Response, request::Parts};
use http_body_util::Full;
use kcp_core::BoxError;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::resolve::{Placement, Resolver, TargetPolicy};
use kcp_handlers::proxy::{Binding, ProxyLayer, Target};
use kcp_handlers::{Authenticator, StackLayer};
use serde_json::json;
use tower::{Layer, Service};

use crate::common::{Recorder, Stack, Tree, allow_all, always, request, send, token_is_name};

pub const EDGE: &str = "https://edge.test";
pub const PODS: &str = "GET /clusters/root:edge/api/v1/pods";

pub type Answer = Result<Response<Full<Bytes>>, BoxError>;

/// Keeps the requests that reach it, and answers with a function of each.
#[derive(Clone)]
pub struct Mock {
    pub seen: Recorder,
    answer: Arc<dyn Fn(&Parts) -> Answer + Send + Sync>,
}

impl Mock {
    pub fn new(answer: impl Fn(&Parts) -> Answer + Send + Sync + 'static) -> Self {
        Self { seen: Recorder::default(), answer: Arc::new(answer) }
    }

    pub fn ok() -> Self {
        Self::answering(200, &[])
    }

    pub fn answering(code: u16, headers: &[(&str, &str)]) -> Self {
        let headers = request("GET /", headers).into_parts().0.headers;
        Self::new(move |_| {
            let mut response = Response::builder().status(code).body("proxied".into())?;
            *response.headers_mut() = headers.clone();
            Ok(response)
        })
    }

    pub fn proxy(&self) -> ProxyLayer<Self> {
        ProxyLayer::new(self.clone())
    }

    /// A proxy with `binding` for [`EDGE`].
    pub fn bound(&self, binding: Binding) -> ProxyLayer<Self> {
        self.proxy().bind(EDGE.parse().unwrap(), binding)
    }

    /// A stack over `tree` with this transport, in which everyone may do anything.
    pub fn service(&self, tree: Tree) -> Stack {
        let stack = stack(tree, token_is_name, allow_all).proxy(self.proxy());
        Stack::new(stack.layer(Recorder::default()))
    }

    /// What alice, who may do anything, gets for a request.
    pub fn call(&self, line: &str, headers: &[(&str, &str)]) -> Response<Bytes> {
        call(self.proxy(), allow_all, line, headers)
    }

    /// What a backend gets for that request, if [`EDGE`] has `binding`.
    pub fn sent(&self, binding: Binding, line: &str, headers: &[(&str, &str)]) -> Parts {
        call(self.bound(binding), allow_all, line, headers);
        self.seen.only()
    }
}

impl<B> Service<Request<B>> for Mock {
    type Response = Response<Full<Bytes>>;
    type Error = BoxError;
    type Future = Ready<Answer>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (parts, _) = request.into_parts();
        let answer = (self.answer)(&parts);
        let _: Result<_, Infallible> = self.seen.call(Request::from_parts(parts, ())).into_inner();
        ready(answer)
    }
}

pub fn tree() -> Tree {
    let with_ca = json!({"spec": {"URL": EDGE, "caBundle": "dGVuYW50", "mount": {}}});
    Tree::new()
        .workspace("root", "edge", with_ca)
        .mount("root", "path", "Proxy", "https://edge.test/other")
        .mount("root", "port", "Proxy", "https://edge.test:8443")
        .mount("root", "kcp", "Proxy", "https://kcp.test/clusters/root:a")
        .mount("root", "banned", "Proxy", "https://banned.example")
        .mount("root", "moved", "Redirect", "/clusters/root")
        .child("root", "far", "far")
        .placed("far", Placement::Shard("https://shard.test".parse().unwrap()))
}

pub fn stack<N: Authenticator, Z: Authorizer>(
    tree: Tree,
    authenticator: N,
    authorizer: Z,
) -> StackLayer<N, Tree, Z> {
    let policy = TargetPolicy::new().allow_proxy_to("*.test".parse().unwrap());
    StackLayer::new(authenticator, Resolver::new(tree).with_policy(policy), authorizer)
}

/// A request of alice's.
pub fn by_alice(line: &str, headers: &[(&str, &str)]) -> Request<Full<Bytes>> {
    request(line, &[headers, &[("authorization", "Bearer alice")]].concat())
}

pub fn call(
    proxy: ProxyLayer<Mock>,
    authorizer: impl Authorizer + 'static,
    line: &str,
    headers: &[(&str, &str)],
) -> Response<Bytes> {
    let service = stack(tree(), token_is_name, authorizer).proxy(proxy).layer(Recorder::default());
    send(&service, by_alice(line, headers))
}

/// What `user`, who may do anything and sends no token, gets for a request.
pub fn call_as(
    user: &User,
    proxy: ProxyLayer<Mock>,
    line: &str,
    headers: &[(&str, &str)],
) -> Response<Bytes> {
    let stack = stack(tree(), always(user.clone()), allow_all);
    send(&stack.proxy(proxy).layer(Recorder::default()), request(line, headers))
}

/// An authorizer that leaves every request through a mount to the target.
pub fn delegate(request: &Attributes<'_>) -> Decision {
    if matches!(request.scope(), Scope::Mount(_)) { Decision::Delegate } else { Decision::Allow }
}

/// Every header as `name: value`, sorted by name.
pub fn lines(headers: &HeaderMap) -> Vec<String> {
    let mut all: Vec<_> = headers.iter().collect();
    all.sort_by_key(|(name, _)| name.as_str());
    let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    all.into_iter().map(|(name, value)| format!("{name}: {}", text(value))).collect()
}

pub fn target(request: &Parts) -> &Target {
    request.extensions.get().unwrap()
}
