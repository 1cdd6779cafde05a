use std::{fmt, sync::Arc};

use http::request::Parts;
use kcp_core::resolve::{Lookup, Resolution, Resolver, Route, Unroutable};
use kcp_core::{RequestInfo, RequestedCluster, change::Subscription};

use super::denial::unroutable;
use crate::filter::filter_layer;
use crate::stage::{Step, report};
use crate::{Filter, Refusal, RequestContext};

const NAME: &str = "ResolveLayer";

/// Resolves the requested workspace, for [`RequestContext::resolution`] and
/// [`RequestContext::cluster`].
///
/// It answers 400 if the request names no workspace, 403 if that is unknown, and 503 while the
/// lookup is not synced. Every other outcome passes, to be [authorized](crate::AuthorizationLayer)
/// before it is acted on or revealed.
pub struct ResolveLayer<L> {
    resolver: Arc<Resolver<L>>,
    passes_unknown: bool,
}

impl<L: Lookup> ResolveLayer<L> {
    /// Resolves with `resolver`.
    pub fn new(resolver: Resolver<L>) -> Self {
        Self { resolver: Arc::new(resolver), passes_unknown: false }
    }

    /// Leaves an unknown workspace to the [`AuthorizationLayer`](crate::AuthorizationLayer) that
    /// follows, as [`StackLayer`](crate::StackLayer) does. It then looks like a closed one even while
    /// the authorizer says "try again".
    #[must_use]
    pub fn before_authorization(self) -> Self {
        Self { passes_unknown: true, ..self }
    }

    /// Where the request goes now, with what that depends on added to `subscription`.
    pub(super) fn resolve<'a>(
        &self,
        context: &'a RequestContext,
        subscription: Option<&mut Subscription>,
    ) -> Result<(&'a RequestedCluster, Resolution), Refusal> {
        let (cluster, info) = subject(context)?;
        if let Some(subscription) = subscription {
            self.resolver.subscribe(cluster, info, subscription);
        }
        Ok((cluster, self.resolver.resolve(cluster, info)))
    }
}

/// What there is to resolve.
#[inline]
fn subject(context: &RequestContext) -> Result<(&RequestedCluster, &RequestInfo), Refusal> {
    context.need_scope(NAME)?;
    let info = context.need_request_info(NAME)?;
    let cluster = context.requested_cluster().ok_or_else(|| {
        Refusal::bad_request("the request names no workspace: start its path with /clusters/<path>")
    })?;
    Ok((cluster, info))
}

impl<L: Lookup> Step for ResolveLayer<L> {
    type Held = ();

    #[inline]
    fn run(&self, request: &mut Parts) -> Result<(), Refusal> {
        let context = RequestContext::entry(&mut request.extensions);
        if context.is_authorized {
            return Err(Refusal::misordered(NAME, "AuthorizationLayer"));
        }
        let (cluster, info) = subject(context)?;
        let resolution = self.resolver.resolve(cluster, info);
        match resolution.route() {
            Route::Refuse(Unroutable::Unknown) if self.passes_unknown => {}
            Route::Refuse(why @ (Unroutable::Unknown | Unroutable::NotSynced)) => {
                return Err(unroutable(context, why));
            }
            _ => {}
        }
        context.resolution = Some(resolution);
        Ok(())
    }
}

impl<L: Lookup> Filter for ResolveLayer<L> {
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        self.run(request).map(|()| report(request))
    }
}

filter_layer!(ResolveLayer<L>);

impl<L> Clone for ResolveLayer<L> {
    fn clone(&self) -> Self {
        Self { resolver: Arc::clone(&self.resolver), ..*self }
    }
}

impl<L> fmt::Debug for ResolveLayer<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResolveLayer").finish_non_exhaustive()
    }
}
