//! Keeps a mount's `Location` inside the mount.
//!
//! kubectl sends its token wherever it is redirected, and a tenant controls the target.

use http::HeaderValue;
use http::uri::{PathAndQuery, Uri};
use kcp_core::RequestedCluster;
use kcp_core::resolve::Forward;
use percent_encoding::percent_decode_str;

/// The same place as seen through `/clusters/<cluster>`, if `location` lies under the target. It is
/// resolved against `sent`, the path and query that the target was asked for (RFC 3986, section 5.2).
pub(super) fn through_mount(
    location: &HeaderValue,
    sent: &PathAndQuery,
    forward: &Forward,
    cluster: &RequestedCluster,
) -> Option<HeaderValue> {
    let location = str::from_utf8(location.as_bytes()).ok().filter(|it| !it.is_empty())?;
    let (reference, suffix) =
        location.split_at(location.find(['?', '#']).unwrap_or(location.len()));
    let has_scheme = reference.split('/').next()?.contains(':');
    let mut suffix = suffix.to_owned();
    let path = if has_scheme || reference.starts_with("//") {
        let target = forward.target();
        let scheme = if has_scheme { String::new() } else { format!("{}:", target.scheme()) };
        let uri = Uri::try_from(scheme + reference).ok()?;
        let usual = if target.scheme() == http::uri::Scheme::HTTPS { 443 } else { 80 };
        let is_target = uri.scheme() == Some(&target.scheme())
            && uri.host()?.eq_ignore_ascii_case(target.host())
            && uri.port_u16().unwrap_or(usual) == target.port();
        is_target.then(|| uri.path().to_owned())?
    } else if reference.starts_with('/') {
        reference.to_owned()
    } else if reference.is_empty() {
        if let Some(query) = sent.query().filter(|_| !suffix.starts_with('?')) {
            suffix = format!("?{query}{suffix}");
        }
        sent.path().to_owned()
    } else {
        format!("{}/{reference}", sent.path().rsplit_once('/')?.0)
    };

    let (path, base) = (without_dots(&path)?, forward.uri(&PathAndQuery::from_static("/")).ok()?);
    let rest = path.strip_prefix(base.path())?;
    // A client would resolve these before it asks, and so leave the mount. It drops tabs first.
    let decoded = percent_decode_str(rest).decode_utf8().ok()?;
    let escapes = decoded.starts_with('/')
        || decoded.contains(['\\', '\t'])
        || decoded.split('/').any(|segment| matches!(segment.trim_end(), "." | ".."));
    HeaderValue::try_from(format!("/clusters/{cluster}/{rest}{suffix}")).ok().filter(|_| !escapes)
}

/// `None` if it climbs above the root.
fn without_dots(path: &str) -> Option<String> {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => _ = kept.pop()?,
            _ => kept.push(segment),
        }
    }
    kept.extend((path.ends_with("/.") || path.ends_with("/..")).then_some(""));
    Some(format!("/{}", kept.join("/")))
}
