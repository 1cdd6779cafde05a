//! The whole stack: the front filters, a token table, the index, an authorizer, and a proxied mount.

use std::collections::HashMap;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Request, Response, request::Parts};
use http_body_util::Full;
use hyper::body::Incoming;
use kcp_benches::Tree;
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::index::Index;
use kcp_core::resolve::{Resolver, Route, TargetPolicy, TargetUrl};
use kcp_core::workspace::{Mount, MountType, Workspace};
use kcp_core::{BoxError, RequestInfo, Verb, WatchEvent};
use kcp_handlers::proxy::ProxyLayer;
use kcp_handlers::{ResponseBody, StackLayer, bearer_token};
use kcp_hyper::Transport;
use tower::{Layer, Service};

use crate::PREFIX;

pub fn proxy(
    backend: TargetUrl,
) -> Result<
    impl Service<
        Request<Incoming>,
        Response = Response<ResponseBody<Full<Bytes>>>,
        Error = BoxError,
        Future: Send,
    > + Clone,
> {
    let policy = TargetPolicy::new().allow_proxy_to(backend.host().parse()?).allow_plain_http();
    let resolver = Resolver::new(index(&backend)?).with_policy(policy);
    let users: HashMap<_, _> = (0..1000).map(account).collect();
    let authenticate = move |request: &Parts| users.get(bearer_token(&request.headers)?).cloned();
    let local = tower::service_fn(async |_| Err("only the mount is measured".into()));
    let proxy = ProxyLayer::new(Transport::builder().build()?);
    Ok(StackLayer::new(authenticate, resolver, authorize).proxy(proxy).layer(local))
}

/// A token and its owner.
fn account(number: u32) -> (String, User) {
    let user = User::new(format!("user-{number}")).with_groups(["developers", User::AUTHENTICATED]);
    (format!("{number:032}"), user)
}

/// It is asked twice: about the mounted Workspace, and about the request.
fn authorize(request: &Attributes<'_>) -> Decision {
    let reads = matches!(request.verb(), Verb::Get | Verb::List);
    Decision::allow_if(reads && request.user().is_in("developers"))
}

/// 100,000 workspaces, and a mount of `backend` at [`PREFIX`].
fn index(backend: &TargetUrl) -> Result<Index> {
    let mut writer = Tree { size: 100_000, fan_out: 100 }.index();
    let path = PREFIX.trim_start_matches("/clusters/");
    let (parent, name) = path.rsplit_once(':').context("the mount has no parent")?;
    let request = RequestInfo::parse(&http::Method::GET, "/api")?;
    let parent = Resolver::new(writer.reader()).resolve(&parent.parse()?, &request);
    let Route::Serve(parent) = parent.route() else {
        anyhow::bail!("the mount's parent is not in the tree");
    };
    let mut mount = Workspace::new(name);
    mount.spec.mount = Some(Mount::new(MountType::Proxy));
    mount.spec.url = Some(backend.to_string());
    writer.apply(WatchEvent::Apply(parent.name().clone(), mount));
    Ok(writer.reader())
}
