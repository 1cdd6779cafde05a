use http::Request;
use kcp_core::{BoxError, RequestedCluster};
use tower::Layer;
use tower::filter::{Filter, Predicate};

use super::ClientError;
use super::url::{SplitPath, with_path};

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
}

impl<B> Predicate<Request<B>> for TargetClusterLayer {
    type Request = Request<B>;

    fn check(&mut self, mut request: Request<B>) -> Result<Request<B>, BoxError> {
        let cluster = request.extensions().get::<InCluster>().map_or(&self.cluster, |own| &own.0);
        let SplitPath { base, rest, .. } = SplitPath::of(request.uri().path());
        if !rest.is_empty() && !rest.starts_with('/') {
            return Err(ClientError::new("a request for a cluster needs a path").into());
        }
        let path = [base, "/clusters/", cluster.as_str(), rest].concat();
        *request.uri_mut() = with_path(request.uri(), path)?;
        Ok(request)
    }
}

impl<S> Layer<S> for TargetClusterLayer {
    type Service = Filter<S, Self>;

    fn layer(&self, inner: S) -> Self::Service {
        Filter::new(inner, self.clone())
    }
}
