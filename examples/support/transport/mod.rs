//! A transport for [`ProxyLayer`](kcp_handlers::proxy::ProxyLayer), on hyper and rustls.
//!
//! It verifies TLS, pools connections, splices upgrades, and gives up on a backend that stalls. It
//! speaks HTTP/1.1, so each open watch holds one connection, and one slow reader delays no other.
//!
//! ```
//! use std::time::Duration;
//! use kcp_examples::transport::Transport;
//! use kcp_handlers::proxy::ProxyLayer;
//!
//! let transport = Transport::builder().with_response_timeout(Duration::from_secs(30)).build()?;
//! let layer = ProxyLayer::new(transport);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod client;
mod pools;
mod stall;
mod tls;

use std::task::{Context, Poll};
use std::{fmt, mem, sync::Arc, time::Duration};

use anyhow::Context as _;
use bytes::Bytes;
use futures_util::future::{self, BoxFuture, FutureExt};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::body::{Body, Incoming};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use kcp_core::BoxError;
use kcp_handlers::proxy::{Patience, Target};
use tokio::time::{Instant, timeout_at};

use pools::Pools;
pub use stall::BackendBody;
use stall::{Limit, TimedOut};
pub use tls::{MAX_CA_BUNDLE, check_certificate};

/// The transport. Clones share their connections. Call it only inside a tokio runtime.
#[derive(Clone)]
pub struct Transport(Arc<Shared>);

struct Shared {
    pools: Pools,
    response_timeout: Duration,
    brief_timeout: Duration,
}

/// The settings of a [`Transport`].
#[derive(Clone, Debug)]
pub struct Builder {
    ca_bundles: Vec<Bytes>,
    connect_timeout: Duration,
    response_timeout: Duration,
    brief_timeout: Duration,
    max_pools: usize,
}

impl Transport {
    /// The default settings, which trust the system's authorities.
    pub fn builder() -> Builder {
        Builder {
            ca_bundles: Vec::new(),
            connect_timeout: Duration::from_secs(10),
            // kube-apiserver gives up after 60 seconds, and its answer says more than ours.
            response_timeout: Duration::from_secs(65),
            brief_timeout: Duration::from_secs(5),
            max_pools: 256,
        }
    }
}

impl Builder {
    /// Trusts these PEM certificates, and no longer the system's, for targets that name none.
    #[must_use]
    pub fn with_ca_bundle(mut self, pem: impl Into<Bytes>) -> Self {
        self.ca_bundles.push(pem.into());
        self
    }

    /// Sets the time for the name look-up, the connection and the TLS handshake together.
    #[must_use]
    pub fn with_connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// Sets how long a backend may take to send its headers, and then how long it may pause in its
    /// body. Watches, logs and upgraded connections are spared.
    #[must_use]
    pub fn with_response_timeout(self, response_timeout: Duration) -> Self {
        Self { response_timeout, ..self }
    }

    /// Sets the time for the whole of an exchange that the proxy can do without.
    #[must_use]
    pub fn with_brief_timeout(self, brief_timeout: Duration) -> Self {
        Self { brief_timeout, ..self }
    }

    /// Sets how many pairs of CA bundle and client certificate keep their idle connections. Past
    /// that, the pair that was used longest ago loses them.
    #[must_use]
    pub fn with_max_pools(self, max_pools: usize) -> Self {
        Self { max_pools, ..self }
    }

    /// Reads the authorities. Nothing is dialled yet.
    pub fn build(self) -> anyhow::Result<Transport> {
        let roots = match self.ca_bundles.is_empty() {
            true => tls::system_roots(),
            false => tls::roots(&self.ca_bundles).context("cannot trust the CA bundle")?,
        };
        Ok(Transport(Arc::new(Shared {
            pools: Pools::new(roots, self.connect_timeout, self.max_pools)?,
            response_timeout: self.response_timeout,
            brief_timeout: self.brief_timeout,
        })))
    }
}

impl<B> tower::Service<Request<B>> for Transport
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<BackendBody>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let mut request = request.map(|body| match body.is_end_stream() {
            true => UnsyncBoxBody::default(),
            false => body.map_err(Into::into).boxed_unsync(),
        });
        // Freed here, while they are still in the cache.
        let mut extensions = mem::take(request.extensions_mut());
        let caller = extensions.remove::<OnUpgrade>();
        let target = extensions.get::<Target>();
        let limit = match target.map(Target::patience) {
            Some(Patience::Unlimited) => None,
            Some(Patience::Brief) => Some(Limit::in_all(self.0.brief_timeout)),
            _ => Some(Limit::per_pause(self.0.response_timeout)),
        };
        let client = self.0.pools.client(target).map_err(BoxError::from);
        let sent = match client.and_then(|client| client.send(request)) {
            Ok(sent) => sent,
            Err(error) => return Box::pin(future::err(error)),
        };
        let finish = move |mut response: Response<Incoming>| {
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                let caller = caller.ok_or("the caller's connection cannot be upgraded")?;
                tokio::spawn(splice(caller, hyper::upgrade::on(&mut response)));
            }
            Ok(response.map(|body| BackendBody::new(body, limit)))
        };
        // An `async` block would hold `sent` twice: once as captured, and once as awaited.
        match limit {
            Some(limit) => Box::pin(
                timeout_at(limit.deadline(), sent)
                    .map(move |sent| finish(sent.map_err(|_| limit.error())??)),
            ),
            None => Box::pin(sent.map(|sent| finish(sent?))),
        }
    }
}

/// The caller's side is ready only once the 101 has reached it. If the proxy refuses the backend's
/// answer it never is, so no byte crosses.
async fn splice(caller: OnUpgrade, backend: OnUpgrade) {
    const HANDOVER: Duration = Duration::from_secs(30);
    let spliced = async {
        let both = async { tokio::try_join!(caller, backend) };
        let both = timeout_at(Instant::now() + HANDOVER, both).await;
        let (caller, backend) = both.map_err(|_| TimedOut("the upgrade", HANDOVER))??;
        tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(backend))
            .await?;
        Ok::<_, BoxError>(())
    };
    if let Err(error) = spliced.await {
        tracing::debug!(%error, "an upgraded connection failed");
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}
