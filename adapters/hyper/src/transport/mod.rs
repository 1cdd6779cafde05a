//! Carries a [`ProxyLayer`](kcp_handlers::proxy::ProxyLayer)'s requests.

mod builder;
mod clients;
mod files;
mod pools;
mod splice;
mod stall;

use std::task::{Context, Poll};
use std::{fmt, mem, pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::{body::Body, upgrade::OnUpgrade};
use kcp_core::BoxError;
use kcp_handlers::Lease;
use kcp_handlers::proxy::{Target, Timeout};
use tokio::time::timeout_at;

use crate::Peer;
pub use builder::TransportBuilder;
pub use files::{certificate_files, token_file};
use pools::Pools;
pub use stall::BackendBody;
use stall::Limit;

/// The transport for a [`ProxyLayer`](kcp_handlers::proxy::ProxyLayer). It verifies TLS, pools
/// connections, splices upgrades, and gives up on a backend that stalls. Clones share their
/// connections. Call it only inside a tokio runtime.
///
/// It speaks HTTP/2 where a backend offers it, so that watches share connections. A read whose
/// connection fails before the answer is sent once more, on a new connection. A write, an upgrade or
/// a request with a body is never sent twice.
///
/// ```
/// use std::time::Duration;
/// use kcp_handlers::proxy::ProxyLayer;
/// use kcp_hyper::Transport;
///
/// let transport = Transport::builder().with_response_timeout(Duration::from_secs(30)).build()?;
/// let layer = ProxyLayer::new(transport);
/// # Ok::<(), kcp_hyper::Error>(())
/// ```
#[derive(Clone)]
pub struct Transport(Arc<Shared>);

struct Shared {
    pools: Pools,
    response_timeout: Duration,
    discovery_timeout: Duration,
}

impl Transport {
    /// The default settings, which trust the system's authorities.
    pub fn builder() -> TransportBuilder {
        TransportBuilder::default()
    }
}

impl<B> tower::Service<Request<B>> for Transport
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<BackendBody>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        let body = match body.is_end_stream() {
            true => UnsyncBoxBody::default(),
            false => body.map_err(Into::into).boxed_unsync(),
        };
        // Unless it is told, hyper takes a GET of unknown length to have no body.
        if body.size_hint().exact().is_none() && !head.headers.contains_key(CONTENT_LENGTH) {
            let _ = head.headers.try_insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        let mut extensions = mem::take(&mut head.extensions);
        let caller = extensions.remove::<OnUpgrade>();
        // A `Listener` checks the lease itself.
        let lease = extensions.remove::<Lease>().filter(|_| Peer::of(&extensions).is_none());
        let target = extensions.get::<Target>();
        let limit = match target.map(Target::timeout) {
            Some(Timeout::Unlimited) => None,
            Some(Timeout::Brief) => Some(Limit::in_all(self.0.discovery_timeout)),
            _ => Some(Limit::per_pause(self.0.response_timeout)),
        };
        let (sent, slot) = match self.0.pools.clients(target) {
            Ok(clients) => clients.send(Request::from_parts(head, body)),
            Err(error) => return Box::pin(async { Err(error.into()) }),
        };
        Box::pin(async move {
            let mut response = match limit {
                Some(limit) => {
                    timeout_at(limit.deadline(), sent).await.map_err(|_| limit.error())?
                }
                None => sent.await,
            }?;
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                let caller = caller.ok_or("the caller's connection cannot be upgraded")?;
                tokio::spawn(splice::splice(caller, hyper::upgrade::on(&mut response), lease));
            }
            Ok(response.map(|body| BackendBody::new(body, limit, slot)))
        })
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}
