//! Keeps a mount's `Location` inside the mount.
//!
//! kubectl sends its token wherever it is redirected, and a tenant controls the target.

use http::HeaderValue;
use http::uri::{PathAndQuery, Uri};
use kcp_core::RequestedCluster;
use kcp_core::resolve::Forward;
use percent_encoding::percent_decode_str;

/// The same place as seen through `/clusters/<cluster>`, if `location` lies under the target.
pub(super) fn through_mount(
    location: &HeaderValue,
    forward: &Forward,
    cluster: &RequestedCluster,
) -> Option<HeaderValue> {
    let (target, location) = (forward.target(), Uri::try_from(location.as_bytes()).ok()?);
    if let Some(authority) = location.authority() {
        let usual = if target.scheme() == http::uri::Scheme::HTTPS { 443 } else { 80 };
        let is_target = location.scheme() == Some(&target.scheme())
            && authority.host().eq_ignore_ascii_case(target.host())
            && authority.port_u16().unwrap_or(usual) == target.port();
        is_target.then_some(())?;
    }
    let base = forward.uri(&PathAndQuery::from_static("/")).ok()?;
    let rest = location.path().strip_prefix(base.path())?;
    // A client would resolve these before it asks, and so leave the mount.
    let decoded = percent_decode_str(rest).decode_utf8().ok()?;
    let escapes = decoded.starts_with('/')
        || decoded.contains('\\')
        || decoded.split('/').any(|segment| matches!(segment, "." | ".."));
    let (mark, query) = location.query().map_or(("", ""), |query| ("?", query));
    HeaderValue::try_from(format!("/clusters/{cluster}/{rest}{mark}{query}"))
        .ok()
        .filter(|_| !escapes)
}
