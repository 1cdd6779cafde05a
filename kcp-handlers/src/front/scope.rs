use std::borrow::Cow;

use http::HeaderMap;
use kcp_core::{RequestedCluster, WorkspacePath};
use percent_encoding::percent_decode_str;

use super::head::{Head, front_filter};
use super::{CLUSTER_HEADER, ambiguity};
use crate::context::ClusterScope;
use crate::{Refusal, uri};

/// Finds the workspace that a request is for, and takes `/clusters/<path>` off its URI, once.
///
/// Without that prefix it reads the `X-Kubernetes-Cluster` header, and without that it uses the
/// default, if there is one. The result is [`RequestContext::requested_cluster`](crate::RequestContext::requested_cluster).
///
/// It answers 400 to an invalid workspace path, and to a URI that two parsers could read
/// differently: one with a malformed escape or a dot segment anywhere, or with an encoded slash or
/// an empty inner segment anywhere before the tail of a `proxy` subresource. It decodes escaped
/// letters, digits and `-._~`, so that a router sees the same words as the authorizer.
#[derive(Clone, Debug, Default)]
pub struct ClusterScopeLayer {
    pub(crate) default: Option<WorkspacePath>,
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

    #[inline]
    pub(super) fn step(&self, head: &mut Head<'_>) -> Result<(), Refusal> {
        if head.context.scope.is_some() {
            return Ok(());
        }
        if head.context.request_info.is_some() {
            return Err(Refusal::misordered("ClusterScopeLayer", "RequestInfoLayer"));
        }
        if let Cow::Owned(plain) = ambiguity::canonical(head.target.path())? {
            let query = head.target.as_str().get(head.target.path().len()..).unwrap_or_default();
            head.rewrite(uri::parse(plain + query)?)?;
        }
        let sent = head.target.as_str();
        let Some((cluster, rest)) = uri::split_cluster(sent) else {
            head.context.scope = Some(match (from_header(head.headers)?, &self.default) {
                (Some(cluster), _) => ClusterScope::Named(cluster),
                (None, Some(default)) => ClusterScope::Default(default.clone().into()),
                (None, None) => ClusterScope::Missing,
            });
            return Ok(());
        };
        head.context.scope = Some(ClusterScope::Named(from_segment(cluster)?));
        if rest.starts_with('/') {
            head.target.skip(sent.len() - rest.len());
            return Ok(());
        }
        head.rewrite(uri::parse(["/", rest].concat())?)
    }
}

front_filter!(ClusterScopeLayer);

#[inline]
fn from_segment(segment: &str) -> Result<RequestedCluster, Refusal> {
    // client-go escapes the wildcard, and nothing else.
    let decoded = || percent_decode_str(segment).decode_utf8_lossy().parse();
    match if segment == "%2A" { "*" } else { segment }.parse() {
        Ok(cluster) => Ok(cluster),
        Err(_) => decoded().map_err(Refusal::bad_request),
    }
}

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
