use kcp_core::RequestInfo;

use super::head::{Head, Target, front_filter};
use crate::context::SplitIdentity;
use crate::{Refusal, uri};

/// Moves the identity of `resource:identity` out of the URI and the request info, into
/// [`RequestContext::identity`](crate::RequestContext::identity).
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

    /// Splits them in every cluster, as today's kcp does. Every handler must then heed
    /// [`RequestContext::identity`](crate::RequestContext::identity), or it may serve the wrong export.
    #[must_use]
    pub fn allow_any_cluster(self) -> Self {
        Self { any_cluster: true }
    }

    #[inline]
    pub(super) fn step(&self, head: &mut Head<'_>) -> Result<(), Refusal> {
        const NAME: &str = "IdentityLayer";
        let context = &mut *head.context;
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
        let split = without_identity(&head.target, info);
        // Only a layer that rewrote the URI after it was parsed can make the two disagree.
        let (split, (unsplit, start)) = (split.zip(head.target.snapshot()))
            .ok_or_else(|| Refusal::misordered("whatever rewrites the URI", "RequestInfoLayer"))?;
        context.identity = Some(SplitIdentity { identity, unsplit, start });
        head.rewrite(uri::parse(split)?)
    }
}

front_filter!(IdentityLayer);

/// The path and query as they were sent, less the identity that has been taken from `info`.
fn without_identity(target: &Target<'_>, info: &RequestInfo) -> Option<String> {
    let (colon, end) = find_in_segment(target.path().as_bytes(), info.resource_position()?)?;
    Some([target.as_str().get(..colon)?, target.as_str().get(end..)?].concat())
}

/// The cluster scope has refused encoded slashes, so raw and decoded segments line up.
fn find_in_segment(path: &[u8], position: usize) -> Option<(usize, usize)> {
    let mut slashes = memchr::memchr_iter(b'/', path);
    let start = slashes.nth(position.checked_sub(1)?)?;
    let end = slashes.next().unwrap_or(path.len());
    let colon = memchr::memchr2_iter(b':', b'%', path.get(start..end)?)
        .map(|at| start + at)
        .find(|&at| matches!(path[at..], [b':', ..] | [b'%', b'3', b'A' | b'a', ..]))?;
    Some((colon, end))
}
