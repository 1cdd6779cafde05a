//! Ends the responses that would never end by themselves.

use std::pin::Pin;
use std::task::{Context, Poll};

use http::{Method, Uri};
use http_body::{Body, Frame};
use kcp_core::{RequestInfo, Verb};
use pin_project_lite::pin_project;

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

pin_project! {
    /// Ends cleanly at the signal, so that the client watches again, on another replica.
    pub(super) struct UntilDrain<B> {
        #[pin]
        pub(super) body: B,
        pub(super) signal: StopSignal,
    }
}

impl<B: Body> Body for UntilDrain<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.project();
        match Pin::new(this.signal).poll(cx) {
            Poll::Ready(()) => Poll::Ready(None),
            Poll::Pending => this.body.poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
