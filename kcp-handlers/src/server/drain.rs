//! Ends the responses that would never end by themselves.

use futures_util::StreamExt;
use http::{Method, Uri};
use http_body::Body;
use http_body_util::{BodyStream, StreamBody};
use kcp_core::{RequestInfo, Verb};

use super::StopSignal;
use crate::uri;

/// Whether the response may go on for as long as its client stays. Any other must be left to finish.
#[inline]
pub(super) fn is_endless(method: &Method, uri: &Uri) -> bool {
    let sent = uri::path_and_query(uri);
    if uri.query().is_none() && !sent.contains("/watch/") {
        return false;
    }
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let rest = uri::split_cluster(sent).map_or(sent, |(_, rest)| rest);
    RequestInfo::parse(method, rest).is_ok_and(|info| {
        // A log that is not followed, or a download through `proxy`, would pass for whole if it ended.
        let follows = query.any(|(key, value)| {
            matches!(&*key, "follow" | "watch")
                && value != "0"
                && !value.eq_ignore_ascii_case("false")
        });
        info.is_long_running() && (info.verb() == &Verb::Watch || follows)
    })
}

/// Ends cleanly at the signal, so that the client watches again, on another replica.
pub(super) fn until<B: Body>(
    body: B,
    signal: StopSignal,
) -> impl Body<Data = B::Data, Error = B::Error> {
    StreamBody::new(BodyStream::new(body).take_until(signal))
}
