//! Lets a user's first request to their home succeed. The root shard makes a home when its owner first
//! asks for it, and until then the gateway knows of no such workspace.

use std::{convert::Infallible, time::Duration};

use axum::extract::{Request, State};
use axum::{body::Body, middleware::Next, response::Response};
use http::Method;
use kcp_core::auth::{Attributes, Decision};
use kcp_core::home::{HomeFormat, HomeScheme};
use kcp_core::resolve::{
    Lookup, Placement, Resolver, Route, TargetUrl, Unroutable, WorkspaceEntry,
};
use kcp_core::{ClusterName, RequestInfo, RequestedCluster, Status, WorkspacePath};
use kcp_handlers::{Authenticator, StackLayer, proxy::ProxyLayer};
use kcp_hyper::{Peer, Transport};
use tokio::time::{sleep, timeout};
use tower::{Layer, ServiceExt, service_fn, util::BoxCloneSyncService};

use crate::tree::Tree;

/// How long a new home may take to arrive by the watches.
const ARRIVAL: Duration = Duration::from_secs(5);

const FORMATS: [HomeFormat; 3] = [HomeFormat::Base32, HomeFormat::Buckets, HomeFormat::Hashed];

/// The home that `path` is or is below, in whichever format the root shard names them.
pub fn containing(path: &WorkspacePath) -> Option<WorkspacePath> {
    FORMATS.into_iter().find_map(|format| HomeScheme::new(format).home_containing(path))
}

#[derive(Clone)]
pub struct Homes {
    tree: Tree,
    /// Sends a request for the caller's own home to the root shard, and refuses any other.
    knock: BoxCloneSyncService<Request, Response, Infallible>,
}

/// Leaves every path to the root shard, as it is.
struct OnRoot(TargetUrl);

impl Lookup for OnRoot {
    fn cluster(&self, _: &ClusterName) -> Option<Placement> {
        Some(Placement::Shard(self.0.clone()))
    }

    fn workspace(&self, _: &ClusterName, _: &str) -> Option<WorkspaceEntry> {
        None
    }

    fn path_is_name(&self) -> bool {
        true
    }
}

impl Homes {
    pub fn new(
        tree: Tree,
        root: TargetUrl,
        authenticator: impl Authenticator + 'static,
        proxy: ProxyLayer<Transport>,
    ) -> Self {
        let own_home = |asked: &Attributes<'_>| {
            let is_home = |format| {
                let home = HomeScheme::new(format).home_of(asked.user().name());
                home.is_ok_and(|home| asked.cluster().is_some_and(|it| it == home.as_str()))
            };
            if FORMATS.into_iter().any(is_home) { Decision::Delegate } else { Decision::NoOpinion }
        };
        let stack =
            StackLayer::new(authenticator, Resolver::new(OnRoot(root)), own_home).proxy(proxy);
        let nothing = service_fn(async |_| Ok(Status::no_such_resource().into_response::<Body>()));
        Self { tree, knock: stack.boxed(Body::new).layer(nothing) }
    }

    fn is_unknown(&self, home: &WorkspacePath) -> bool {
        RequestInfo::parse(&Method::GET, "/").is_ok_and(|info| {
            let resolution = Resolver::new(&self.tree).resolve(&home.clone().into(), &info);
            *resolution.route() == Route::Refuse(Unroutable::Unknown)
        })
    }

    /// The home that a request is for or below, if it does not exist yet, and the question to ask there.
    fn missing(&self, request: &Request) -> Option<(WorkspacePath, Request)> {
        let segment = request.uri().path().strip_prefix("/clusters/")?.split('/').next()?;
        let RequestedCluster::Path(path) = segment.parse().ok()? else { return None };
        let home = containing(&path).filter(|home| self.is_unknown(home))?;
        let mut knock =
            http::Request::get(format!("/clusters/{home}/api")).body(Body::empty()).ok()?;
        let is_credential = |name: &str| {
            name == "authorization"
                || name.starts_with("x-remote-")
                || name.starts_with("impersonate")
        };
        let credentials = request.headers().iter().filter(|(name, _)| is_credential(name.as_str()));
        knock.headers_mut().extend(credentials.map(|(name, value)| (name.clone(), value.clone())));
        if let Some(peer) = Peer::of(request.extensions()) {
            knock.extensions_mut().insert(peer.clone());
        }
        Some((home, knock))
    }
}

/// The middleware. It grants nothing: the request itself is then routed and reviewed like any other.
pub async fn make_on_first_use(
    State(homes): State<Option<Homes>>,
    request: Request,
    next: Next,
) -> Response {
    if let Some((homes, (home, knock))) =
        homes.as_ref().and_then(|it| Some((it, it.missing(&request)?)))
        && let Ok(answer) = homes.knock.clone().oneshot(knock).await
        && matches!(answer.status().as_u16(), 200 | 429)
    {
        let arrived = async {
            while homes.is_unknown(&home) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let _ = timeout(ARRIVAL, arrived).await;
    }
    next.run(request).await
}
