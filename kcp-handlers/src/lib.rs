//! Tower layers that give a Kubernetes-style API server kcp's multi-tenancy.
//!
//! [`StackLayer`] is all of them in the right order. Your service then only sees requests that were
//! authenticated, resolved to a logical cluster and authorized there.
//!
//! ```
//! use bytes::Bytes;
//! use http::{Request, Response, request::Parts};
//! use http_body_util::{BodyExt, Full};
//! use kcp_core::auth::{Attributes, Decision, User};
//! use kcp_core::resolve::Resolver;
//! use kcp_handlers::{RequestContext, StackLayer};
//! use tower::{Layer, ServiceExt, service_fn};
//!
//! let stack = StackLayer::new(
//!     |_: &Parts| Some(User::new("alice")),
//!     Resolver::path_is_name(),
//!     |request: &Attributes<'_>| Decision::allow_if(request.cluster().is_some_and(|name| name == "root:shop")),
//! );
//! let service = stack.layer(service_fn(async |request: Request<()>| {
//!     let cluster = RequestContext::of(request.extensions()).and_then(RequestContext::cluster);
//!     let text = format!("{} in {}", request.uri(), cluster.ok_or("not in one cluster")?);
//!     Ok::<_, &str>(Response::new(Full::<Bytes>::from(text)))
//! }));
//!
//! futures_executor::block_on(async {
//!     let response = service.clone().oneshot(Request::get("/clusters/root:shop/api").body(())?).await?;
//!     assert_eq!(response.collect().await?.to_bytes(), "/api in root:shop");
//!
//!     let response = service.oneshot(Request::get("/clusters/root:bank/api").body(())?).await?;
//!     assert_eq!(response.status(), 403);
//!     Ok::<(), kcp_core::BoxError>(())
//! })?;
//! # Ok::<(), kcp_core::BoxError>(())
//! ```
//!
//! # The request's way
//!
//! | Stage | Layers |
//! |---|---|
//! | front | [`FrontLayer`]: [`UserAgentLayer`], [`AcceptLayer`], [`ServiceAccountLayer`], [`ClusterScopeLayer`], [`AuditLayer`], [`ClusterAnnotationLayer`], [`RequestInfoLayer`], [`IdentityLayer`] |
//! | authentication | [`AuthenticationLayer`] |
//! | tenancy | [`home`], [`ResolveLayer`] |
//! | authorization | [`AuthorizationLayer`] |
//! | guard | [`GuardLayer`]: [`WildcardGuardLayer`], [`ServerPathGuardLayer`] |
//! | dispatch | [`ProjectionLayer`], then [`DispatchLayer`] or [`proxy`] |
//!
//! Each also works alone. One that lacks an earlier layer answers 500 and names it. These layers
//! rewrite the URI, so wrap a whole axum `Router` in them: `Router::layer` runs after routing.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `tables` | `table`: kubectl's tables for any JSON API |
//! | `proptest` | `testing`: checks your own stack against the laws of the tenant boundary |

pub mod client;
pub mod home;
pub mod proxy;
pub mod server;
#[cfg(feature = "tables")]
pub mod table;
#[cfg(feature = "proptest")]
pub mod testing;

mod access;
mod audit;
mod body;
mod check;
mod context;
mod dispatch;
mod filter;
mod front;
mod guard;
mod negotiate;
mod projection;
mod refusal;
mod stack;
mod uri;

pub use access::{
    AuthenticationLayer, Authenticator, AuthorizationLayer, ResolveLayer, bearer_token,
};
pub use audit::{AuditAnnotations, AuditFuture, AuditLayer, AuditService};
pub use body::ResponseBody;
pub use check::{CheckFuture, CheckService};
pub use context::RequestContext;
pub use dispatch::{DispatchFuture, DispatchLayer, DispatchService};
pub use filter::{Filter, FilterFuture, FilterLayer, FilterService, Then};
pub use front::{
    AcceptLayer, ClusterAnnotationLayer, ClusterScopeLayer, FrontLayer, IdentityLayer,
    RequestInfoLayer, ServiceAccountLayer, UserAgentLayer,
};
pub use guard::{GuardLayer, ServerPathGuardLayer, WildcardGuardLayer};
pub use projection::ProjectionLayer;
pub use refusal::Refusal;
pub use stack::StackLayer;
