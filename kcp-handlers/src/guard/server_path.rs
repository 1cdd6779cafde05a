use http::{StatusCode, request::Parts};

use crate::context::ClusterScope;
use crate::filter::filter_layer;
use crate::{Filter, Refusal, RequestContext, uri};

/// These belong to the process, or name other tenants' clusters in their own way.
const SERVER_PATHS: [&str; 6] = ["/metrics", "/debug", "/logs", "/flagz", "/statusz", "/services"];

/// Answers 404 to `/metrics`, `/debug`, `/logs`, `/flagz`, `/statusz` and `/services`, and to all
/// below them, in a request that names a workspace or the wildcard.
///
/// They are the whole server's, and rights in one workspace must not open them. A request that
/// names no workspace passes, having been authorized in the default one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ServerPathGuardLayer;

impl ServerPathGuardLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl Filter for ServerPathGuardLayer {
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        check(RequestContext::entry(&mut request.extensions))
    }
}

filter_layer!(ServerPathGuardLayer);

#[inline]
pub(super) fn check(context: &RequestContext) -> Result<(), Refusal> {
    const NAME: &str = "ServerPathGuardLayer";
    let (scope, info) = (context.need_scope(NAME)?, context.need_request_info(NAME)?);
    if info.is_resource_request() || !matches!(scope, ClusterScope::Named(_)) {
        return Ok(());
    }
    match SERVER_PATHS.into_iter().find(|prefix| uri::is_under(info.path(), prefix)) {
        Some(prefix) => Err(Refusal::new(
            StatusCode::NOT_FOUND,
            format!("{prefix} belongs to the whole server, not to a workspace"),
        )),
        None => Ok(()),
    }
}
