//! Where the cluster is in a client's URL.

use http::Uri;
use kcp_core::RequestedCluster;
use percent_encoding::percent_decode_str;

use super::ClientError;

/// A path, as `<base>/clusters/<cluster><rest>` or else `<base><rest>`. All parts are still encoded.
pub(super) struct SplitPath<'a> {
    /// What a server behind a prefix, or a virtual workspace, has before its API.
    pub(super) base: &'a str,
    pub(super) cluster: Option<&'a str>,
    pub(super) rest: &'a str,
}

impl<'a> SplitPath<'a> {
    /// The search ends where the API starts, since a resource may be called `clusters` too.
    pub(super) fn of(path: &'a str) -> Self {
        for (at, _) in path.match_indices('/') {
            let (base, rest) = path.split_at(at);
            if let Some(after) = rest.strip_prefix("/clusters/") {
                let (cluster, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
                return Self { base, cluster: Some(cluster), rest };
            }
            if starts_api(rest) {
                return Self { base, cluster: None, rest };
            }
        }
        Self { base: "", cluster: None, rest: path }
    }

    pub(super) fn requested_cluster(&self) -> Option<RequestedCluster> {
        percent_decode_str(self.cluster?).decode_utf8().ok()?.parse().ok()
    }
}

fn starts_api(path: &str) -> bool {
    let mut segments = path.split('/').skip(1);
    match (segments.next(), segments.next()) {
        // A base may end in any word, as the URL of an export named `api` does.
        (_, Some("clusters")) => false,
        (Some(first), _) => {
            matches!(first, "api" | "apis" | "openapi" | "version" | "healthz" | "livez" | "readyz")
        }
        (None, _) => false,
    }
}

/// `uri` with another path, and the same query.
pub(super) fn with_path(uri: &Uri, mut path: String) -> Result<Uri, ClientError> {
    if let Some(query) = uri.query() {
        path.extend(["?", query]);
    }
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(path.try_into().map_err(unwritable)?);
    Uri::from_parts(parts).map_err(unwritable)
}

pub(super) fn unwritable(cause: impl std::fmt::Display) -> ClientError {
    ClientError::new(format_args!("cannot rewrite the request's URI: {cause}"))
}

/// Takes `/clusters/<path>` off the end of a server URL, such as a kubeconfig's. Any other URL
/// comes back as it is.
///
/// kube-rs adds its server URL *after* the layers given to its `ClientBuilder` have run, so give
/// it the first part, and [`TargetClusterLayer`](super::TargetClusterLayer) the second.
///
/// ```
/// let url = "https://kcp.example.com/clusters/root:org".parse()?;
/// let (server, cluster) = kcp_handlers::client::split_server_url(&url);
/// assert_eq!(server, "https://kcp.example.com/");
/// assert_eq!(cluster, Some("root:org".parse()?));
/// # Ok::<(), kcp_core::BoxError>(())
/// ```
pub fn split_server_url(url: &Uri) -> (Uri, Option<RequestedCluster>) {
    let split = || {
        let (base, cluster) = url.path().trim_end_matches('/').rsplit_once("/clusters/")?;
        let cluster = SplitPath { base, cluster: Some(cluster), rest: "" }.requested_cluster()?;
        let base = if base.is_empty() { "/" } else { base };
        Some((with_path(url, base.to_owned()).ok()?, Some(cluster)))
    };
    split().unwrap_or_else(|| (url.clone(), None))
}
