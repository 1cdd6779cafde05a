use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, VARY};
use http::{HeaderValue, Method, Request, Response, request::Parts};
use kcp_core::api::{Call, Result};
use kcp_core::discovery::{Discovery, Document, Form};
use kcp_core::{Accept, Status};
use serde_json::json;
use tower::{Layer, Service};

use crate::negotiate::accept_lines;
use crate::{FilterFuture, Permit};

/// Serves what a client reads before it asks for a resource. It goes inside the stack, and passes
/// every other request.
///
/// | Path | Answer |
/// |---|---|
/// | `/api`, `/apis` | The legacy or the aggregated form, as the client asks |
/// | `/api/<version>`, `/apis/<group>`, `/apis/<group>/<version>` | What is there, if anything is |
/// | `/version` | The release of Kubernetes whose conventions the server follows |
/// | `/openapi/v2` | No schemas, in the one way that kubectl takes: an empty body that is not JSON. It then leaves validation to the server. |
/// | `/healthz`, `/livez`, `/readyz` | `ok`. kubectl asks for these below a workspace, where the server's own probes are not. |
/// | `/` | These paths |
///
/// ```
/// use http::{Request, Response};
/// use kcp_core::discovery::{ApiResource, Discovery};
/// use kcp_core::{BoxError, Status};
/// use kcp_handlers::DiscoveryLayer;
/// use tower::{Layer, ServiceExt, service_fn};
///
/// let discovery = Discovery::from_iter([ApiResource::new("example.com/v1", "Widget", "widgets")]);
/// let service = DiscoveryLayer::new(discovery).layer(service_fn(async |_: Request<()>| {
///     Ok::<Response<bytes::Bytes>, BoxError>(Status::no_such_resource().into_response())
/// }));
/// let response = futures_executor::block_on(service.oneshot(Request::get("/apis").body(())?))?;
/// let groups: serde_json::Value = serde_json::from_slice(response.body())?;
/// assert_eq!(groups["groups"][0]["name"], "example.com");
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct DiscoveryLayer {
    discovery: Discovery,
}

impl DiscoveryLayer {
    /// Lists the same resources in every workspace.
    pub fn new(discovery: Discovery) -> Self {
        Self { discovery }
    }

    fn answer<B>(&self, request: &Request<B>) -> Option<Response<Bytes>> {
        const JSON: &str = Form::Legacy.media_type();
        let path = request.uri().path();
        let (media_type, body) = match (Document::at(path), path.trim_matches('/')) {
            (Some(document), _) => {
                let accept = Vec::from_iter(accept_lines(request.headers())).join(",");
                let form = Form::negotiate(document, Accept::new(&accept));
                let listing = self.discovery.listing(document, form)?;
                (form.media_type(), serde_json::to_string(&listing).ok()?)
            }
            (_, "version") => (JSON, version()),
            (_, "openapi/v2") => ("application/octet-stream", String::new()),
            (_, "healthz" | "livez" | "readyz") => ("text/plain", "ok".into()),
            (_, "") => {
                let paths =
                    ["/api", "/apis", "/healthz", "/livez", "/openapi/v2", "/readyz", "/version"];
                (JSON, json!({"paths": paths}).to_string())
            }
            _ => return None,
        };
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return Some(Status::method_not_allowed().into_response());
        }
        let mut response = Response::new(Bytes::from(body));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        response.headers_mut().insert(VARY, HeaderValue::from_static("Accept"));
        Some(response)
    }
}

/// helm compares `gitVersion` with what a chart needs.
fn version() -> String {
    let version = json!({
        "major": "1",
        "minor": "34",
        "gitVersion": concat!("v1.34.0+kcp-handlers.", env!("CARGO_PKG_VERSION")),
        "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "",
        "compiler": "rustc",
        "platform": format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH),
    });
    version.to_string()
}

impl<S> Layer<S> for DiscoveryLayer {
    type Service = DiscoveryService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        DiscoveryService { layer: self.clone(), inner }
    }
}

/// The service of a [`DiscoveryLayer`]. It keeps the inner service's response body type.
#[derive(Clone, Debug)]
pub struct DiscoveryService<S> {
    layer: DiscoveryLayer,
    inner: S,
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for DiscoveryService<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: From<Bytes>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = FilterFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        match self.layer.answer(&request) {
            Some(response) => FilterFuture::answered(response.into()),
            None => FilterFuture::passed(self.inner.call(request)),
        }
    }
}

/// The [`Call`] of a request that the stack has permitted, with the identity that it names.
pub fn api_call(discovery: &Discovery, request: &Parts) -> Result<Call> {
    let permit = Permit::of(&request.extensions)
        .ok_or_else(|| Status::internal("the service must run inside a StackLayer"))?;
    let call =
        Call::new(discovery, permit.request_info(), permit.scope().into(), request.uri.query());
    Ok(call?.with_identity(permit.identity().cloned()))
}
