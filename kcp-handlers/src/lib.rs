#![doc = include_str!("../README.md")]
//!
//! # The request's way
//!
//! | Stage | Layers |
//! |---|---|
//! | front | [`FrontLayer`]: [`UserAgentLayer`], [`AcceptLayer`], [`ServiceAccountLayer`], [`ClusterScopeLayer`], [`AuditLayer`], [`ClusterAnnotationLayer`], [`RequestInfoLayer`], [`IdentityLayer`] |
//! | authentication | [`AuthenticationLayer`] |
//! | tenancy | [`home`], [`ResolveLayer`] |
//! | authorization | [`AuthorizationLayer`], which gives the [`Permit`] |
//! | guard | [`GuardLayer`]: [`WildcardGuardLayer`], [`ServerPathGuardLayer`]; [`ProjectionLayer`] |
//! | limits | [`LimitLayer`] |
//! | revocation | [`RevocationLayer`] |
//! | yours | [`StackLayer::after_guards`] |
//! | dispatch | [`DispatchLayer`] or [`proxy`] |
//!
//! Each also works alone. One that lacks an earlier layer answers 500 and names it. These layers
//! rewrite the URI, so wrap a whole axum `Router` in them: `Router::layer` runs after routing.

pub mod client;
pub mod home;
pub mod proxy;
pub mod server;
#[cfg(feature = "tables")]
pub mod table;
#[cfg(feature = "proptest")]
pub mod testing;
pub mod watch;

mod access;
mod annotations;
mod audit;
mod body;
mod check;
mod context;
mod credentials;
mod discovery;
mod dispatch;
mod filter;
mod framing;
mod front;
mod guard;
mod identity_headers;
mod limit;
mod negotiate;
mod opaque;
mod permit;
mod projection;
mod refusal;
mod revocation;
mod stack;
mod stage;
mod uri;

pub use kcp_core;

pub use access::{AuthenticationLayer, Authenticator, AuthorizationLayer, ResolveLayer};
pub use annotations::AuditAnnotations;
pub use audit::{AuditEvent, AuditFuture, AuditLayer, AuditService};
pub use body::ResponseBody;
pub use check::{CheckFuture, CheckService};
pub use context::RequestContext;
pub use credentials::bearer_token;
pub use discovery::{DiscoveryLayer, DiscoveryService, api_call};
pub use dispatch::{DispatchFuture, DispatchLayer, DispatchService};
pub use filter::{Filter, FilterFuture, FilterLayer, FilterService, Then};
pub use front::{
    AcceptLayer, ClusterAnnotationLayer, ClusterScopeLayer, FrontLayer, IdentityLayer,
    RequestInfoLayer, ServiceAccountLayer, UserAgentLayer,
};
pub use guard::{GuardLayer, ServerPathGuardLayer, WildcardGuardLayer};
pub use limit::{LimitLayer, Usage};
pub use permit::{Permit, PermitScope};
pub use projection::ProjectionLayer;
pub use refusal::Refusal;
pub use revocation::{Lease, RevocationLayer, Revocations};
pub use stack::StackLayer;
