use std::{fmt, sync::Arc};

use http::request::Parts;
use kcp_core::ObjectMeta;
use kcp_core::auth::Scope;
use kcp_core::resolve::{Lookup, Resolver, Route, Unroutable};

use super::unroutable;
use crate::filter::filter_layer;
use crate::{Filter, Refusal, RequestContext};

/// Resolves the requested workspace, for [`RequestContext::resolution`] and
/// [`RequestContext::cluster`].
///
/// It answers 400 if the request names no workspace, 403 if that is unknown, and 503 while the
/// lookup is not synced. Every other outcome passes, to be [authorized](crate::AuthorizationLayer)
/// before it is acted on or revealed.
pub struct ResolveLayer<L>(Arc<Resolver<L>>);

impl<L: Lookup> ResolveLayer<L> {
    /// Resolves with `resolver`.
    pub fn new(resolver: Resolver<L>) -> Self {
        Self(Arc::new(resolver))
    }
}

impl<L: Lookup> Filter for ResolveLayer<L> {
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        const NAME: &str = "ResolveLayer";
        let context = RequestContext::entry(&mut request.extensions);
        context.need_scope(NAME)?;
        let info = context.need_request_info(NAME)?;
        if context.clearance.is_some() {
            return Err(Refusal::misordered(NAME, "AuthorizationLayer"));
        }
        let cluster = context.requested_cluster().ok_or_else(|| {
            Refusal::bad_request(
                "the request names no workspace: start its path with /clusters/<path>",
            )
        })?;
        let resolution = Box::new(self.0.resolve(cluster, info));
        if let Route::Refuse(why @ (Unroutable::Unknown | Unroutable::NotSynced)) =
            resolution.route()
        {
            return Err(unroutable(context, why));
        }
        if let Some(Scope::Cluster(name)) = resolution.scope() {
            context.annotate(ObjectMeta::CLUSTER_ANNOTATION, name);
        }
        context.resolution = Some(resolution);
        Ok(())
    }
}

filter_layer!(ResolveLayer<L>);

impl<L> Clone for ResolveLayer<L> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<L> fmt::Debug for ResolveLayer<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResolveLayer").finish_non_exhaustive()
    }
}
