use http::Request;
use kcp_core::RequestedCluster;

use super::url::{SplitPath, with_path};
use super::{ClientError, service::rewriting_service};

/// A request extension that sends this one request to another cluster than its client's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InCluster(RequestedCluster);

impl InCluster {
    /// A workspace's path, a cluster's name, or the wildcard.
    pub fn new(cluster: impl Into<RequestedCluster>) -> Self {
        Self(cluster.into())
    }
}

/// Puts `/clusters/<path>` in each request's URI, in place of the one that it may have.
///
/// It cannot replace a prefix that is added further in: see
/// [`split_server_url`](super::split_server_url).
#[derive(Clone, Debug)]
pub struct TargetClusterLayer {
    cluster: RequestedCluster,
}

impl TargetClusterLayer {
    /// Sends requests to `cluster`, except those with an [`InCluster`].
    pub fn new(cluster: impl Into<RequestedCluster>) -> Self {
        Self { cluster: cluster.into() }
    }

    fn rewrite<B>(&self, mut request: Request<B>) -> Result<Request<B>, ClientError> {
        let cluster = request.extensions().get::<InCluster>().map_or(&self.cluster, |own| &own.0);
        let SplitPath { base, rest, .. } = SplitPath::of(request.uri().path());
        if !rest.is_empty() && !rest.starts_with('/') {
            return Err(ClientError::new("a request for a cluster needs a path"));
        }
        let path = [base, "/clusters/", cluster.as_str(), rest].concat();
        *request.uri_mut() = with_path(request.uri(), path)?;
        Ok(request)
    }
}

rewriting_service!(TargetClusterLayer => TargetClusterService);
