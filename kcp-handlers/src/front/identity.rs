use http::request::Parts;

use crate::filter::filter_layer;
use crate::{Filter, Refusal, RequestContext, uri};

/// Moves the identity of `resource:identity` out of the URI and the request info, into
/// [`RequestContext::identity`].
///
/// It runs before authorization, so that the authorizer and the handler see the same resource and
/// identity. An empty resource or identity gets 400.
#[derive(Clone, Debug, Default)]
pub struct IdentityLayer {
    any_cluster: bool,
}

impl IdentityLayer {
    /// Splits identities on wildcard requests only.
    pub fn new() -> Self {
        Self::default()
    }

    /// Splits them in every cluster, as today's kcp does.
    #[must_use]
    pub fn in_any_cluster(self) -> Self {
        Self { any_cluster: true }
    }
}

impl Filter for IdentityLayer {
    #[inline]
    fn apply(&self, request: &mut Parts) -> Result<(), Refusal> {
        const NAME: &str = "IdentityLayer";
        let context = RequestContext::entry(&mut request.extensions);
        context.need_scope(NAME)?;
        context.need_request_info(NAME)?;
        if context.resolution.is_some() {
            return Err(Refusal::misordered(NAME, "ResolveLayer"));
        }
        let applies = self.any_cluster || context.is_wildcard();
        let Some(info) = context.request_info.as_mut().filter(|_| applies) else {
            return Ok(());
        };
        let Some(identity) = info.take_identity().map_err(Refusal::bad_request)? else {
            return Ok(());
        };
        let split =
            info.resource_position().and_then(|position| without_identity(&request.uri, position));
        // Only a layer that rewrote the URI after it was parsed can make the two disagree.
        let split = split
            .ok_or_else(|| Refusal::misordered("whatever rewrites the URI", "RequestInfoLayer"))?;
        let unsplit = uri::replace(&mut request.uri, uri::parse(split)?)?;
        context.identity = unsplit.into_parts().path_and_query.map(|unsplit| (identity, unsplit));
        Ok(())
    }
}

filter_layer!(IdentityLayer);

/// The cluster scope has refused encoded slashes, so raw and decoded segments line up.
fn without_identity(uri: &http::Uri, position: usize) -> Option<String> {
    let (whole, path) = (uri::path_and_query(uri), uri.path().as_bytes());
    let mut slashes =
        path.iter().enumerate().filter_map(|(at, &byte)| (byte == b'/').then_some(at));
    let start = slashes.nth(position.checked_sub(1)?)?;
    let end = slashes.next().unwrap_or(path.len());
    let colon = (start..end)
        .find(|&at| matches!(path[at..], [b':', ..] | [b'%', b'3', b'A' | b'a', ..]))?;
    Some([whole.get(..colon)?, whole.get(end..)?].concat())
}
