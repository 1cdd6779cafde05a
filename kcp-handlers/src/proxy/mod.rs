//! Sends requests on to shards and to the targets of mounts, over any tower transport.
//!
//! By default a backend gets none of the caller's credentials, and is told who is calling in
//! `X-Remote-*`. A [`Binding`] changes that for one URL.
//!
//! ```
//! use bytes::Bytes;
//! use http::{Request, Response, request::Parts};
//! use http_body_util::{BodyExt, Full};
//! use kcp_core::auth::{Attributes, Decision, User};
//! use kcp_core::resolve::{Lookup, Placement, Resolver, WorkspaceEntry};
//! use kcp_core::{BoxError, ClusterName};
//! use kcp_handlers::StackLayer;
//! use kcp_handlers::proxy::{Binding, ProxyLayer, RequestBody};
//! use tower::{Layer, ServiceExt, service_fn};
//!
//! struct OneShard;
//!
//! impl Lookup for OneShard {
//!     fn cluster(&self, _: &ClusterName) -> Option<Placement> {
//!         "https://shard.example.com".parse().ok().map(Placement::Shard)
//!     }
//!
//!     fn workspace(&self, _: &ClusterName, _: &str) -> Option<WorkspaceEntry> {
//!         None
//!     }
//! }
//!
//! // A real transport would dial the URI.
//! let transport = service_fn(async |request: Request<RequestBody<()>>| {
//!     let text = format!("{} as {:?}", request.uri(), request.headers()["impersonate-user"]);
//!     Ok::<_, BoxError>(Response::new(Full::<Bytes>::from(text)))
//! });
//! let proxy = ProxyLayer::new(transport)
//!     .bind("https://shard.example.com".parse()?, Binding::impersonate("s3cret".parse()?));
//!
//! let stack = StackLayer::new(
//!     |_: &Parts| Some(User::new("alice")),
//!     Resolver::new(OneShard),
//!     |_: &Attributes<'_>| Decision::Delegate,
//! );
//! let local = service_fn(async |_| Ok::<_, BoxError>(Response::new(Full::<Bytes>::default())));
//! let service = stack.proxy(proxy).layer(local);
//!
//! futures_executor::block_on(async {
//!     let response = service.oneshot(Request::get("/clusters/root/api").body(())?).await?;
//!     let text = response.collect().await?.to_bytes();
//!     assert_eq!(text, r#"https://shard.example.com/clusters/root/api as "alice""#);
//!     Ok::<(), BoxError>(())
//! })?;
//! # Ok::<(), BoxError>(())
//! ```

mod binding;
mod bindings;
mod body;
mod discovery;
mod exchange;
mod front_proxy;
mod headers;
mod layer;
mod location;
mod outbound;
mod target;

pub use binding::{BearerToken, BearerTokenError, Binding, ClientCertificate};
pub use body::RequestBody;
#[cfg(feature = "proptest")]
pub(crate) use exchange::causes;
pub use front_proxy::FrontProxyAuthenticator;
pub(crate) use headers::{MAX_HOPS, hops_made};
pub use layer::{ProxyLayer, ProxyService};
pub use target::{Target, Timeout};
