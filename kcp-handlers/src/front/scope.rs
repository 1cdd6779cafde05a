use http::uri::{PathAndQuery, Uri};
use http::{HeaderMap, request::Parts};
use kcp_core::{NameError, RequestedCluster, WorkspacePath};
use percent_encoding::percent_decode_str;

use super::{CLUSTER_HEADER, ambiguity};
use crate::context::ClusterScope;
use crate::filter::filter_layer;
use crate::{Filter, Refusal, RequestContext, uri};

/// Finds the workspace that a request is for, and takes `/clusters/<path>` off its URI, once.
///
/// Without that prefix it reads the `X-Kubernetes-Cluster` header, and without that it uses the
/// default, if there is one. The result is [`RequestContext::requested_cluster`].
///
/// It answers 400 to an invalid workspace path, and to a URI that two parsers could read
/// differently: one with a malformed escape or a dot segment anywhere, or with an encoded slash or
/// an empty inner segment anywhere before the tail of a `proxy` subresource. It decodes escaped
/// letters, digits and `-._~`, so that a router sees the same words as the authorizer.
#[derive(Clone, Debug, Default)]
pub struct ClusterScopeLayer {
    default: Option<WorkspacePath>,
}

impl ClusterScopeLayer {
    /// The layer, with no default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the workspace of requests that name none.
    #[must_use]
    pub fn default_cluster(self, path: WorkspacePath) -> Self {
        Self { default: Some(path) }
    }

    /// The scope, and the URI's new path and query if they change.
    #[inline]
    fn read(
        &self,
        uri: &Uri,
        headers: &HeaderMap,
    ) -> Result<(ClusterScope, Option<PathAndQuery>), Refusal> {
        let (sent, path) = (uri::path_and_query(uri), uri.path());
        // A valid workspace holds nothing ambiguous however it is escaped, and kubectl escapes `*`.
        if let Some((cluster, rest)) = uri::split_cluster(path)
            && !ambiguity::is_unusual(rest)
            && let Ok(cluster) = parse_cluster(cluster)
        {
            return prefixed(cluster, sent.get(path.len() - rest.len()..).unwrap_or_default());
        }
        let canonical = match ambiguity::is_unusual(path) {
            true => Some(ambiguity::canonical(path)? + sent.get(path.len()..).unwrap_or_default()),
            false => None,
        };
        if let Some((cluster, rest)) = uri::split_cluster(canonical.as_deref().unwrap_or(sent)) {
            return prefixed(parse_cluster(cluster).map_err(Refusal::bad_request)?, rest);
        }
        let scope = match (from_header(headers)?, &self.default) {
            (Some(cluster), _) => ClusterScope::Named(cluster),
            (None, Some(default)) => ClusterScope::Default(default.clone().into()),
            (None, None) => ClusterScope::Missing,
        };
        Ok((scope, canonical.map(uri::parse).transpose()?))
    }
}

#[inline]
fn parse_cluster(segment: &str) -> Result<RequestedCluster, NameError> {
    match segment {
        "%2A" => Ok(RequestedCluster::Wildcard),
        _ => segment.parse().or_else(|_| percent_decode_str(segment).decode_utf8_lossy().parse()),
    }
}

#[inline]
fn prefixed(
    cluster: RequestedCluster,
    rest: &str,
) -> Result<(ClusterScope, Option<PathAndQuery>), Refusal> {
    let rest =
        if rest.starts_with('/') { uri::parse(rest) } else { uri::parse(format!("/{rest}")) };
    Ok((ClusterScope::Named(cluster), Some(rest?)))
}

impl Filter for ClusterScopeLayer {
    #[inline]
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        let context = RequestContext::entry(&mut request.extensions);
        if context.scope.is_some() {
            return Ok(());
        }
        if context.request_info.is_some() {
            return Err(Refusal::misordered("ClusterScopeLayer", "RequestInfoLayer"));
        }
        let (scope, rest) = self.read(&request.uri, &request.headers)?;
        let original = match rest {
            Some(rest) => uri::replace(&mut request.uri, rest)?,
            None => request.uri.clone(),
        };
        context.original_uri.get_or_insert(original);
        context.scope = Some(scope);
        Ok(())
    }
}

filter_layer!(ClusterScopeLayer);

fn from_header(headers: &HeaderMap) -> Result<Option<RequestedCluster>, Refusal> {
    let mut values = headers.get_all(&CLUSTER_HEADER).iter().filter(|value| !value.is_empty());
    let Some(value) = values.next() else {
        return Ok(None);
    };
    if values.any(|other| other != value) {
        return Err(Refusal::bad_request(
            "the X-Kubernetes-Cluster headers name different workspaces",
        ));
    }
    let cluster = String::from_utf8_lossy(value.as_bytes()).parse();
    cluster.map(Some).map_err(|error| {
        Refusal::bad_request(format_args!("in the X-Kubernetes-Cluster header: {error}"))
    })
}
