//! Rewrites request URIs.

use std::mem;

use http::StatusCode;
use http::uri::{PathAndQuery, Uri};

use crate::Refusal;

/// The path and the query as they were sent.
#[inline]
pub(crate) fn path_and_query(uri: &Uri) -> &str {
    uri.path_and_query().map_or("", PathAndQuery::as_str)
}

/// Parses a path and query that was put together from the pieces of a valid one.
#[inline]
pub(crate) fn parse(text: impl TryInto<PathAndQuery>) -> Result<PathAndQuery, Refusal> {
    text.try_into().map_err(|_| {
        Refusal::new(StatusCode::URI_TOO_LONG, "the request's URI is too long to be rewritten")
    })
}

/// Sets the path and the query, and returns the old URI. HTTP/2's scheme and authority are kept.
#[inline]
pub(crate) fn replace(uri: &mut Uri, path: PathAndQuery) -> Result<Uri, Refusal> {
    let new = match (uri.scheme(), uri.authority()) {
        (Some(scheme), Some(authority)) => {
            let parts = Uri::builder().scheme(scheme.clone()).authority(authority.clone());
            parts.path_and_query(path).build().map_err(Refusal::bad_request)?
        }
        _ => path.into(),
    };
    Ok(mem::replace(uri, new))
}

/// Whether `path` is `prefix` or lies below it. Only whole segments match.
#[inline]
pub(crate) fn is_under(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Splits `/clusters/<cluster><rest>`. The rest is empty, or starts with `/` or `?`.
#[inline]
pub(crate) fn split_cluster(path_and_query: &str) -> Option<(&str, &str)> {
    let after = path_and_query.strip_prefix("/clusters/")?;
    Some(after.split_at(memchr::memchr2(b'/', b'?', after.as_bytes()).unwrap_or(after.len())))
}
