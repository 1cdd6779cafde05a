//! The filters that refuse what no authorizer may allow.

mod server_path;
mod wildcard;

pub use server_path::ServerPathGuardLayer;
pub use wildcard::WildcardGuardLayer;

use http::request::Parts;

use crate::filter::filter_layer;
use crate::{Filter, Refusal};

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
        WildcardGuardLayer.apply(request)?;
        ServerPathGuardLayer.apply(request)
    }
}

filter_layer!(GuardLayer);
