use std::{
    pin::Pin,
    task::{Context, Poll},
};

use kcp_core::BoxError;
use pin_project_lite::pin_project;

use super::ClientError;

pin_project! {
    /// The future of [`TargetCluster`](super::TargetCluster) and [`AddIdentity`](super::AddIdentity).
    #[derive(Debug)]
    pub struct ResponseFuture<F> {
        #[pin]
        state: State<F>,
    }
}

pin_project! {
    #[project = StateProjection]
    #[derive(Debug)]
    enum State<F> {
        Sent { #[pin] future: F },
        Refused { error: ClientError },
    }
}

impl<F> ResponseFuture<F> {
    pub(super) fn new(sent: Result<F, ClientError>) -> Self {
        let state = match sent {
            Ok(future) => State::Sent { future },
            Err(error) => State::Refused { error },
        };
        Self { state }
    }
}

impl<F, T, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<T, E>>,
    E: Into<BoxError>,
{
    type Output = Result<T, BoxError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            StateProjection::Sent { future } => future.poll(cx).map_err(Into::into),
            StateProjection::Refused { error } => Poll::Ready(Err(error.clone().into())),
        }
    }
}
