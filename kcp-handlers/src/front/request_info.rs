use http::request::Parts;
use kcp_core::RequestInfo;

use crate::filter::filter_layer;
use crate::{Filter, Refusal, RequestContext};

/// Parses the request once, for [`RequestContext::request_info`]. A path with no meaning gets 400.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RequestInfoLayer;

impl RequestInfoLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl Filter for RequestInfoLayer {
    #[inline]
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        let context = RequestContext::entry(&mut request.extensions);
        if context.resolution.is_some() {
            return Err(Refusal::misordered("RequestInfoLayer", "ResolveLayer"));
        }
        context.request_info =
            Some(RequestInfo::new(&request.method, &request.uri).map_err(Refusal::bad_request)?);
        Ok(())
    }
}

filter_layer!(RequestInfoLayer);
