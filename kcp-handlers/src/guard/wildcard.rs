use http::{HeaderValue, Method, StatusCode, header::ALLOW, request::Parts};
use kcp_core::Verb;

use crate::filter::filter_layer;
use crate::{Filter, Refusal, RequestContext};

/// Lets `/clusters/*` only list and watch: 405 for any other resource verb, and for any method but
/// `GET` and `HEAD`.
///
/// On a legacy `/watch/` path every method has the verb `watch`, so any other method is 405 there in
/// every cluster: a reader could otherwise send a `DELETE`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WildcardGuardLayer;

impl WildcardGuardLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl Filter for WildcardGuardLayer {
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        check(RequestContext::entry(&mut request.extensions), &request.method)
    }
}

filter_layer!(WildcardGuardLayer);

#[inline]
pub(super) fn check(context: &RequestContext, method: &Method) -> Result<(), Refusal> {
    const NAME: &str = "WildcardGuardLayer";
    context.need_scope(NAME)?;
    let info = context.need_request_info(NAME)?;
    let reads = matches!(*method, Method::GET | Method::HEAD);
    let on_collections =
        !info.is_resource_request() || matches!(info.verb(), Verb::List | Verb::Watch);
    let message = if context.is_wildcard() && !(reads && on_collections) {
        "only list and watch are allowed across all workspaces (\"*\"); name one workspace instead"
    } else if matches!(info.verb(), Verb::Watch) && !reads {
        "a watch must use GET or HEAD"
    } else {
        return Ok(());
    };
    Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message)
        .with_header(ALLOW, HeaderValue::from_static("GET, HEAD")))
}
