use http::header::{ACCEPT, USER_AGENT};
use http::request::Parts;

use crate::filter::filter_layer;
use crate::{Filter, Refusal, RequestContext};

/// Keeps the `User-Agent` header in the context, for [`RequestContext::user_agent`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UserAgentLayer;

impl UserAgentLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl Filter for UserAgentLayer {
    #[inline]
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        RequestContext::entry(&mut request.extensions).user_agent =
            request.headers.get(USER_AGENT).cloned();
        Ok(())
    }
}

filter_layer!(UserAgentLayer);

/// Keeps the `Accept` header in the context, for [`RequestContext::accept`] and
/// [`RequestContext::asks_for_partial_metadata`]. As in Kubernetes, only the first one counts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AcceptLayer;

impl AcceptLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl Filter for AcceptLayer {
    #[inline]
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        RequestContext::entry(&mut request.extensions).accept =
            request.headers.get(ACCEPT).cloned();
        Ok(())
    }
}

filter_layer!(AcceptLayer);
