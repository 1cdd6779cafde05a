use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use kcp_core::BoxError;
use pin_project_lite::pin_project;

use crate::{limit::Held, revocation::Gate};

pin_project! {
    /// The body of the layers that stream: the inner service's body `B`, or one of their own.
    ///
    /// hyper serves it as it is. For `axum::serve`, see [`StackLayer::boxed`](crate::StackLayer::boxed).
    pub struct ResponseBody<B> {
        #[pin]
        kind: Kind<B>,
        // Both are dropped at the body's end.
        pub(crate) seat: Held,
        pub(crate) gate: Option<Box<Gate>>,
    }
}

pin_project! {
    #[project = KindProjection]
    enum Kind<B> {
        Inner { #[pin] body: B },
        Full { #[pin] body: Full<Bytes> },
        Stream { #[pin] body: UnsyncBoxBody<Bytes, BoxError> },
    }
}

impl<B> ResponseBody<B> {
    #[inline]
    fn new(kind: Kind<B>) -> Self {
        Self { kind, seat: Held::default(), gate: None }
    }

    #[inline]
    pub(crate) fn inner(body: B) -> Self {
        Self::new(Kind::Inner { body })
    }

    /// Boxes any body, for a layer [after the guards](crate::StackLayer::after_guards) that has one
    /// of its own.
    pub fn stream(body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> Self {
        Self::new(Kind::Stream { body: body.map_err(Into::into).boxed_unsync() })
    }
}

impl<B> From<Bytes> for ResponseBody<B> {
    fn from(bytes: Bytes) -> Self {
        Self::new(Kind::Full { body: Full::new(bytes) })
    }
}

/// Empty.
impl<B> Default for ResponseBody<B> {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    #[inline]
    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let mut this = self.project();
        let mut next = |cx: &mut Context<'_>| match this.kind.as_mut().project() {
            KindProjection::Inner { body } => body.poll_frame(cx).map_err(Into::into),
            KindProjection::Full { body } => body.poll_frame(cx).map_err(Into::into),
            KindProjection::Stream { body } => body.poll_frame(cx),
        };
        let frame = std::task::ready!(match this.gate {
            Some(gate) => gate.poll_frame(cx, next),
            None => next(cx),
        });
        if !matches!(frame, Some(Ok(_))) {
            *this.seat = Held::default();
            if this.gate.take().is_some() {
                this.kind.set(Kind::Full { body: Full::default() });
            }
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        match &self.kind {
            _ if self.gate.as_ref().is_some_and(|gate| gate.holds_a_frame()) => false,
            Kind::Inner { body } => body.is_end_stream(),
            Kind::Full { body } => body.is_end_stream(),
            Kind::Stream { body } => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.kind {
            _ if self.gate.as_ref().is_some_and(|gate| gate.holds_a_frame()) => SizeHint::new(),
            Kind::Inner { body } => body.size_hint(),
            Kind::Full { body } => body.size_hint(),
            Kind::Stream { body } => body.size_hint(),
        }
    }
}

impl<B> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
