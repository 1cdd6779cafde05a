use super::head::{Head, front_filter};
use crate::Refusal;

/// Parses the request once, for [`RequestContext::request_info`](crate::RequestContext::request_info). A path with no meaning gets 400.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RequestInfoLayer;

impl RequestInfoLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }

    #[inline]
    pub(super) fn step(&self, head: &mut Head<'_>) -> Result<(), Refusal> {
        let context = &mut *head.context;
        if context.resolution.is_some() {
            return Err(Refusal::misordered("RequestInfoLayer", "ResolveLayer"));
        }
        context.request_info =
            Some(head.target.request_info(head.method).map_err(Refusal::bad_request)?);
        Ok(())
    }
}

front_filter!(RequestInfoLayer);
