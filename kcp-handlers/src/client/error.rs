use std::fmt::Display;

use kcp_core::resolve::TargetUrl;

/// A request that a client layer would not send, or a redirect that it would not follow.
///
/// The layers return it boxed, as they do the inner service's errors: downcast to find it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ClientError {
    message: Box<str>,
    redirected_to: Option<TargetUrl>,
}

impl ClientError {
    pub(super) fn new(message: impl Display) -> Self {
        Self { message: message.to_string().into(), redirected_to: None }
    }

    pub(super) fn unfollowed(server: TargetUrl, why: impl Display) -> Self {
        let message = format!("the workspace redirects to {server}, but {why}").into();
        Self { message, redirected_to: Some(server) }
    }

    /// The server URL that the redirect named. It may be one that is not allowed, so check it
    /// before you give it credentials.
    pub fn redirected_to(&self) -> Option<&TargetUrl> {
        self.redirected_to.as_ref()
    }
}
