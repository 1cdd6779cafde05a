//! One connection, from its handshake to its end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{future::pending, net::SocketAddr, pin::pin, time::Duration};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kcp_core::BoxError;
use kcp_handlers::{Lease, Refusal};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{sleep, timeout};
use tokio::{net::TcpStream, sync::watch};
use tokio_rustls::TlsAcceptor;
use tower::{Service, ServiceExt};

use super::Peer;
use crate::leased::Leased;

/// The most headers in a request: more than a `ProxyLayer` sends on.
const MAX_HEADERS: usize = 5000;

/// The most bytes in a request's head, as on kube-apiserver.
const MAX_HEADER_BYTES: u32 = 1 << 20;

/// Probes find a client that vanished, which a silent watch would never notice.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The most open requests on one HTTP/2 connection.
const STREAMS: u32 = 250;

/// How much of one request's body may arrive unread. The connection has room for all of them, so
/// that a request that waits does not hold up those that share a front proxy's connection with it.
const WINDOW: u32 = 256 * 1024;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) tls: Option<TlsAcceptor>,
    pub(super) header_timeout: Duration,
    pub(super) idle_timeout: Duration,
}

pub(super) struct Connection<S> {
    pub(super) settings: Settings,
    pub(super) service: S,
    pub(super) stopped: watch::Receiver<()>,
}

impl<S, B> Connection<S>
where
    S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    pub(super) async fn serve(mut self, tcp: TcpStream, from: SocketAddr) -> Result<(), BoxError> {
        // A watch event is one small write, which Nagle's algorithm would hold back.
        tcp.set_nodelay(true)?;
        SockRef::from(&tcp).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        let Some(tls) = &self.settings.tls else {
            return self.http1(tcp, Peer::new(from, &[])).await;
        };
        let stream = tokio::select! {
            stream = timeout(self.settings.header_timeout, tls.accept(tcp)) => stream??,
            _ = self.stopped.changed() => return Ok(()),
        };
        let session = stream.get_ref().1;
        let peer = Peer::new(from, session.peer_certificates().unwrap_or_default());
        match session.alpn_protocol() {
            Some(b"h2") => self.http2(stream, peer).await,
            _ => self.http1(stream, peer).await,
        }
    }

    async fn http1(
        self,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Peer,
    ) -> Result<(), BoxError> {
        let Self { settings, service, mut stopped } = self;
        let lease = Arc::new(OnceLock::new());
        let io = Leased::new(io, Arc::clone(&lease));
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            let (service, lease) = (service.clone(), Arc::clone(&lease));
            async move {
                let mut response = service.oneshot(request).await?;
                if response.status() == StatusCode::SWITCHING_PROTOCOLS
                    && let Some(given) = response.extensions_mut().remove::<Lease>()
                {
                    lease.get_or_init(|| given);
                }
                Ok::<_, S::Error>(response)
            }
        });
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(settings.header_timeout.min(crate::FOREVER))
            .max_headers(MAX_HEADERS)
            .max_header_size(MAX_HEADER_BYTES as usize)
            .max_buf_size(MAX_HEADER_BYTES as usize)
            .serve_connection(TokioIo::new(io), service)
            .with_upgrades();
        let mut served = pin!(served);
        tokio::select! {
            result = &mut served => return Ok(result?),
            _ = stopped.changed() => served.as_mut().graceful_shutdown(),
        }
        Ok(served.await?)
    }

    async fn http2(
        self,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Peer,
    ) -> Result<(), BoxError> {
        let Self { settings, service, mut stopped } = self;
        let activity = Activity::default();
        let service = service_fn({
            let activity = &activity;
            move |mut request: Request<Incoming>| {
                request.extensions_mut().insert(peer.clone());
                let (service, open) = (service.clone(), activity.open());
                async move {
                    // HTTP/2 limits only their size.
                    let response = match request.headers().len() > MAX_HEADERS {
                        true => too_many_headers().map(Either::Right),
                        false => service.oneshot(request).await?.map(Either::Left),
                    };
                    Ok::<_, S::Error>(response.map(|body| holding(body, open)))
                }
            }
        });
        let served = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(KEEPALIVE)
            .max_header_list_size(MAX_HEADER_BYTES)
            .max_concurrent_streams(STREAMS)
            .max_pending_accept_reset_streams(STREAMS as usize)
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW * STREAMS)
            .serve_connection(TokioIo::new(io), service);
        let mut served = pin!(served);
        let is_idle = tokio::select! {
            result = &mut served => return Ok(result?),
            _ = stopped.changed() => false,
            () = activity.idle(settings.header_timeout, settings.idle_timeout) => true,
        };
        served.as_mut().graceful_shutdown();
        // A client that says nothing never acknowledges the farewell either.
        let mute = async {
            match is_idle {
                true => activity.idle(settings.header_timeout, settings.header_timeout).await,
                false => pending().await,
            }
        };
        tokio::select! {
            result = served => Ok(result?),
            () = mute => Err("the client sent no request in time".into()),
        }
    }
}

fn too_many_headers() -> Response<Full<Bytes>> {
    let message = format!("the request has more than {MAX_HEADERS} headers");
    Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message).into_response()
}

/// Whether an HTTP/2 connection is in use, for which hyper has no timeout.
#[derive(Default)]
struct Activity {
    /// Each open request holds a clone.
    open: Arc<()>,
    is_recent: AtomicBool,
}

impl Activity {
    fn open(&self) -> Arc<()> {
        self.is_recent.store(true, Relaxed);
        Arc::clone(&self.open)
    }

    /// Ends once no request was open for `first`, or for a later span of `then`.
    async fn idle(&self, first: Duration, then: Duration) {
        sleep(first).await;
        while self.is_recent.swap(Arc::strong_count(&self.open) > 1, Relaxed)
            || Arc::strong_count(&self.open) > 1
        {
            sleep(then).await;
        }
    }
}

/// Keeps a request open in the eyes of [`Activity`] until `body` is dropped. Unlike `map_frame`,
/// `map_err` passes on the body's size.
fn holding<B: Body>(body: B, open: Arc<()>) -> impl Body<Data = B::Data, Error = B::Error> {
    body.map_err(move |error| {
        let _held = &open;
        error
    })
}
