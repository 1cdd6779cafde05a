//! Closes an upgraded connection when its permit no longer holds.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::{io, pin::Pin};

use kcp_handlers::Lease;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A caller's connection. From the moment that it has a lease, no byte passes without a check.
pub(crate) struct Leased<T> {
    io: T,
    lease: Arc<OnceLock<Lease>>,
    /// One for each direction, since two tasks may drive them.
    clones: [Option<Lease>; 2],
}

impl<T: Unpin> Leased<T> {
    pub(crate) fn new(io: T, lease: Arc<OnceLock<Lease>>) -> Self {
        Self { io, lease, clones: [None, None] }
    }

    fn checked<R>(
        &mut self,
        direction: usize,
        cx: &mut Context<'_>,
        pass: impl FnOnce(Pin<&mut T>, &mut Context<'_>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        let Some(lease) = self.lease.get() else { return pass(Pin::new(&mut self.io), cx) };
        let lease = self.clones[direction].get_or_insert_with(|| lease.clone());
        if ready!(lease.poll_holds(cx)) {
            match pass(Pin::new(&mut self.io), cx) {
                Poll::Pending => ready!(lease.poll_revoked(cx)),
                passed => return passed,
            }
        }
        let cause = "the request is no longer permitted";
        Poll::Ready(Err(io::Error::new(io::ErrorKind::PermissionDenied, cause)))
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Leased<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.checked(0, cx, |io, cx| io.poll_read(cx, buffer))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Leased<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.checked(1, cx, |io, cx| io.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.checked(1, cx, |io, cx| io.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
