//! The filters that refuse what no authorizer may allow.

mod server_path;
mod wildcard;

pub use server_path::ServerPathGuardLayer;
pub use wildcard::WildcardGuardLayer;

use http::request::Parts;

use crate::filter::filter_layer;
use crate::{Filter, Refusal, RequestContext};

/// The guard stage as one filter: [`WildcardGuardLayer`], then [`ServerPathGuardLayer`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GuardLayer;

impl GuardLayer {
    /// The stage.
    pub fn new() -> Self {
        Self
    }
}

impl Filter for GuardLayer {
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        let context = RequestContext::entry(&mut request.extensions);
        wildcard::check(context, &request.method)?;
        server_path::check(context)
    }
}

filter_layer!(GuardLayer);
