//! The filters that read a request before anyone is authenticated.

mod ambiguity;
mod annotation;
mod head;
mod headers;
mod identity;
mod request_info;
mod scope;
mod service_account;

pub use annotation::ClusterAnnotationLayer;
pub use headers::{AcceptLayer, UserAgentLayer};
pub use identity::IdentityLayer;
pub use request_info::RequestInfoLayer;
pub use scope::ClusterScopeLayer;
pub use service_account::ServiceAccountLayer;

use http::{HeaderName, request::Parts};

use crate::{AuditAnnotations, Refusal, stage::Step};
use head::{Head, front_filter};

/// Names the cluster when the path does not.
pub(crate) static CLUSTER_HEADER: HeaderName = HeaderName::from_static("x-kubernetes-cluster");

/// The front stage as one filter: user agent, accept, service-account rewrite, cluster scope, audit
/// annotations, request info and identity.
///
/// It starts the [audit annotations](crate::AuditAnnotations) unless an outer layer has.
///
/// ```
/// use kcp_handlers::{Filter, FrontLayer, RequestContext};
///
/// let (mut parts, ()) = http::Request::get("/clusters/*/api/v1/services:abc?watch=1").body(())?.into_parts();
/// FrontLayer::new().apply(&mut parts)?;
/// assert_eq!(parts.uri, "/api/v1/services?watch=1");
///
/// let context = RequestContext::of(&parts.extensions).ok_or("no context")?;
/// assert!(context.is_wildcard() && context.identity().is_some_and(|identity| identity == "abc"));
/// # Ok::<(), kcp_core::BoxError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FrontLayer {
    pub(crate) scope: ClusterScopeLayer,
    annotation: ClusterAnnotationLayer,
    identity: IdentityLayer,
}

impl FrontLayer {
    /// The stage with every filter's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the cluster scope filter.
    #[must_use]
    pub fn scope(self, scope: ClusterScopeLayer) -> Self {
        Self { scope, ..self }
    }

    /// Replaces the cluster annotation filter.
    #[must_use]
    pub fn annotation(self, annotation: ClusterAnnotationLayer) -> Self {
        Self { annotation, ..self }
    }

    /// Replaces the identity filter.
    #[must_use]
    pub fn identity(self, identity: IdentityLayer) -> Self {
        Self { identity, ..self }
    }

    #[inline]
    fn step(&self, head: &mut Head<'_>) -> Result<(), Refusal> {
        UserAgentLayer.step(head)?;
        AcceptLayer.step(head)?;
        ServiceAccountLayer.step(head)?;
        self.scope.step(head)?;
        head.context.audit.get_or_insert_default();
        self.annotation.step(head)?;
        RequestInfoLayer.step(head)?;
        self.identity.step(head)
    }
}

front_filter!(FrontLayer);

/// In the stack it stands for the [`AuditLayer`](crate::AuditLayer) too.
impl Step for FrontLayer {
    type Held = Option<AuditAnnotations>;

    #[inline]
    fn run(&self, request: &mut Parts) -> Result<Self::Held, Refusal> {
        let mut head = Head::of(request);
        head.context.audit.get_or_insert_default();
        self.step(&mut head)?;
        head.finish().map(|()| head.context.audit.clone())
    }
}
