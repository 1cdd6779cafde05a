//! Joins two upgraded connections.

use std::sync::{Arc, OnceLock};
use std::{pin::pin, time::Duration};

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use kcp_core::BoxError;
use kcp_handlers::Lease;
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::stall::TimedOut;
use crate::leased::Leased;

/// How long the 101 may take to reach the caller.
const HANDOVER: Duration = Duration::from_secs(30);

/// How long one side may go on once the other has closed. WebSocket and SPDY both say farewell in
/// frames of their own, so a closed side has gone.
const LINGER: Duration = Duration::from_secs(2);

/// The caller's side is ready only once the 101 has reached it. If the proxy refuses the backend's
/// answer it never is, so no byte crosses.
pub(super) async fn splice(caller: OnUpgrade, backend: OnUpgrade, lease: Option<Lease>) {
    let spliced = async {
        let both = timeout(HANDOVER, async { tokio::try_join!(caller, backend) }).await;
        let (caller, backend) = both.map_err(|_| TimedOut("the upgrade", HANDOVER))??;
        let lease = Arc::new(lease.map(OnceLock::from).unwrap_or_default());
        let (from_caller, to_caller) = io::split(Leased::new(TokioIo::new(caller), lease));
        let (from_backend, to_backend) = io::split(TokioIo::new(backend));
        let mut up = pin!(forward(from_caller, to_backend));
        let mut down = pin!(forward(from_backend, to_caller));
        let (first, _) = tokio::select! {
            first = &mut up => (first, timeout(LINGER, down).await),
            first = &mut down => (first, timeout(LINGER, up).await),
        };
        Ok::<_, BoxError>(first?)
    };
    if let Err(error) = spliced.await {
        tracing::debug!(%error, "an upgraded connection failed");
    }
}

async fn forward(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let copied = io::copy(&mut from, &mut to).await;
    // A side that reads nothing would never take TLS's farewell.
    let _ = timeout(LINGER, to.shutdown()).await;
    copied.map(drop)
}
