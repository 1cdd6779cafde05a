//! Helpers that this crate's tests share.

pub mod waiting;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_executor::block_on;
use http::{Request, Response, request::Parts};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::resolve::{Lookup, Placement, WorkspaceEntry};
use kcp_core::workspace::Workspace;
use kcp_core::{ClusterName, Status};
use kcp_handlers::{Filter, Refusal, RequestContext, ResponseBody, bearer_token};
use serde_json::{Value, json};
use tower::{Service, ServiceExt, util::BoxCloneService};

/// A whole stack around a host's service.
pub type Stack =
    BoxCloneService<Request<Full<Bytes>>, Response<ResponseBody<Full<Bytes>>>, Infallible>;

/// A request from a line such as `GET /api`, with `headers`.
pub fn request(line: &str, headers: &[(&str, &str)]) -> Request<Full<Bytes>> {
    let (method, uri) = line.split_once(' ').expect("a method and a URI");
    let builder = headers
        .iter()
        .fold(Request::builder(), |builder, (name, value)| builder.header(*name, *value));
    builder.method(method).uri(uri).body(Full::default()).expect("a valid request")
}

/// A request whose bearer token is the user's name; see [`token_is_name`].
pub fn request_by(user: &str, line: &str) -> Request<Full<Bytes>> {
    request(line, &[("authorization", &format!("Bearer {user}"))])
}

/// An authenticator: the token `alice` is alice, and `default@team` was issued by cluster `team`.
pub fn token_is_name(request: &Parts) -> Option<User> {
    let token = bearer_token(&request.headers)?;
    Some(match token.split_once('@') {
        Some((name, origin)) => User::new(name).with_origin(origin.parse().ok()?),
        None => User::new(token),
    })
}

/// An authenticator that takes every caller for `user`.
pub fn always(user: User) -> impl Fn(&Parts) -> Option<User> {
    move |_| Some(user.clone())
}

/// An authorizer.
pub fn allow_all(_: &Attributes<'_>) -> Decision {
    Decision::Allow
}

/// What `filter` makes of a request.
pub fn filtered(
    filter: &impl Filter,
    line: &str,
    headers: &[(&str, &str)],
) -> Result<Parts, Refusal> {
    let (mut parts, _) = request(line, headers).into_parts();
    filter.apply(&mut parts).map(|()| parts)
}

pub fn context(request: &Parts) -> &RequestContext {
    RequestContext::of(&request.extensions).expect("a context")
}

/// Calls a service, with no runtime, and reads the whole response.
pub fn send<S, ReqBody, ResBody>(service: &S, request: Request<ReqBody>) -> Response<Bytes>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: std::fmt::Debug> + Clone,
    ResBody: Body<Error: std::fmt::Debug>,
{
    let (parts, body) =
        block_on(service.clone().oneshot(request)).expect("a response").into_parts();
    Response::from_parts(parts, block_on(body.collect()).expect("a body").to_bytes())
}

/// The body of a response that must be a 200.
pub fn document(response: &Response<Bytes>) -> Value {
    assert_eq!(response.status(), 200, "{:?}", response.body());
    serde_json::from_slice(response.body()).expect("JSON")
}

/// The `Status` of a refusal, which must agree with the response's code.
pub fn status(response: &Response<Bytes>) -> Status {
    let status: Status = serde_json::from_slice(response.body()).expect("a Status");
    assert_eq!((status.kind.as_str(), status.code), ("Status", response.status().as_u16()));
    status
}

/// A host's service that answers `served` and keeps the requests that reach it.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<Parts>>>);

impl Recorder {
    /// The requests since the last call.
    pub fn take(&self) -> Vec<Parts> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// The one request since the last call.
    pub fn only(&self) -> Parts {
        let mut seen = self.take();
        assert_eq!(seen.len(), 1, "requests served");
        seen.remove(0)
    }
}

impl<B> Service<Request<B>> for Recorder {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.0.lock().unwrap().push(request.into_parts().0);
        ready(Ok(Response::new("served".into())))
    }
}

/// A fixed workspace tree. It starts with `root` alone.
#[derive(Clone, Debug)]
pub struct Tree {
    clusters: BTreeMap<String, Placement>,
    workspaces: BTreeMap<(String, String), WorkspaceEntry>,
    pub synced: bool,
}

impl Tree {
    pub fn new() -> Self {
        Self {
            clusters: [("root".into(), Placement::Local)].into(),
            workspaces: BTreeMap::new(),
            synced: true,
        }
    }

    /// Adds a ready workspace and its cluster, served here.
    pub fn child(self, parent: &str, name: &str, cluster: &str) -> Self {
        self.placed(cluster, Placement::Local).workspace(
            parent,
            name,
            json!({"spec": {"cluster": cluster}}),
        )
    }

    pub fn placed(mut self, cluster: &str, placement: Placement) -> Self {
        self.clusters.insert(cluster.into(), placement);
        self
    }

    pub fn mount(self, parent: &str, name: &str, type_: &str, url: &str) -> Self {
        self.workspace(parent, name, json!({"spec": {"URL": url, "mount": {"type": type_}}}))
    }

    /// Adds any Workspace object.
    pub fn workspace(mut self, parent: &str, name: &str, object: Value) -> Self {
        let workspace: Workspace = serde_json::from_value(object).expect("a Workspace");
        self.workspaces.insert((parent.into(), name.into()), (&workspace).into());
        self
    }
}

impl Lookup for Tree {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        self.clusters.get(name.as_str()).cloned()
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.workspaces.get(&(parent.to_string(), name.into())).cloned()
    }

    fn is_synced(&self) -> bool {
        self.synced
    }
}
