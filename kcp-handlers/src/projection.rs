use http::{StatusCode, request::Parts};
use kcp_core::workspace::TenancyApi;

use crate::filter::filter_layer;
use crate::{Filter, Permit, PermitScope, Refusal, uri};

const PREFIX: &str = "/services/workspaces";

/// Sends requests for Workspaces to the host's virtual workspace: it puts
/// `/services/workspaces/<cluster>/all` before their path, except for `~` in root.
///
/// It runs after authorization and uses the resolved cluster. A client that sends such a path itself
/// gets 404. The request info still describes the Workspaces request.
#[derive(Clone, Debug, Default)]
pub struct ProjectionLayer {
    api: TenancyApi,
}

impl ProjectionLayer {
    /// Projects `tenancy.kcp.io/v1alpha1`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Projects another group and version.
    #[must_use]
    pub fn tenancy_api(self, api: TenancyApi) -> Self {
        Self { api }
    }
}

impl Filter for ProjectionLayer {
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        const NAME: &str = "ProjectionLayer";
        let permit = Permit::need(&request.extensions, NAME)?;
        let info = permit.request_info();
        if uri::is_under(info.path(), PREFIX) {
            return Err(Refusal::new(
                StatusCode::NOT_FOUND,
                format!("{PREFIX} is internal: ask a workspace for its workspaces instead"),
            ));
        }
        let (PermitScope::Cluster(cluster), true) = (permit.scope(), self.api.matches(info)) else {
            return Ok(());
        };
        if cluster.name() == "root" && info.parts().nth(1) == Some("~") {
            return Ok(());
        }
        let projected =
            uri::parse(format!("{PREFIX}/{cluster}/all{}", uri::path_and_query(&request.uri)))?;
        uri::replace(&mut request.uri, projected).map(drop)
    }
}

filter_layer!(ProjectionLayer);
