use http::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue, USER_AGENT};

use super::head::{Head, front_filter};
use crate::Refusal;

/// Keeps the `User-Agent` header in the context, for [`RequestContext::user_agent`](crate::RequestContext::user_agent).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UserAgentLayer;

impl UserAgentLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }

    #[inline]
    pub(super) fn step(&self, head: &mut Head<'_>) -> Result<(), Refusal> {
        head.context.user_agent = first(head.headers, USER_AGENT);
        Ok(())
    }
}

front_filter!(UserAgentLayer);

/// Keeps the `Accept` header in the context, for [`RequestContext::accept`](crate::RequestContext::accept) and
/// [`RequestContext::asks_for_partial_metadata`](crate::RequestContext::asks_for_partial_metadata). As in Kubernetes, only the first one counts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AcceptLayer;

impl AcceptLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }

    #[inline]
    pub(super) fn step(&self, head: &mut Head<'_>) -> Result<(), Refusal> {
        head.context.accept = first(head.headers, ACCEPT);
        Ok(())
    }
}

front_filter!(AcceptLayer);

/// Clients send these two early among few headers, so a scan costs less than hashing the name.
#[inline(always)]
fn first(headers: &HeaderMap, wanted: HeaderName) -> Option<HeaderValue> {
    headers.iter().find(|(name, _)| **name == wanted).map(|(_, value)| value.clone())
}
