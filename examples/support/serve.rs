//! Serves a tower service over TLS: HTTP/1.1 with upgrades, and HTTP/2.
//!
//! ```
//! use kcp_examples::{serve::Listener, tls::Authority};
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let listener = Listener::bind("127.0.0.1:0".parse()?, &Authority::generate()?).await?;
//! assert!(listener.url().starts_with("https://127.0.0.1:"));
//! let router = axum::Router::new().fallback(async || "hello");
//! let stop = std::future::ready(());
//! listener.serve(router, stop).await;
//! # Ok(()) }
//! ```

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{convert::Infallible, fmt, pin::Pin, pin::pin, time::Duration};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kcp_core::BoxError;
use kcp_handlers::server::Server;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio::{sync::watch, task::JoinSet};
use tokio_rustls::TlsAcceptor;
use tower::{Layer, Service, ServiceExt};

use crate::tls::Authority;

/// How long a client has for the TLS handshake, and then for a request's headers.
const PATIENCE: Duration = Duration::from_secs(30);

/// How long open requests have to finish once the server stops.
const DRAIN: Duration = Duration::from_secs(10);

/// A bound port and the certificate that it presents.
pub struct Listener {
    tcp: TcpListener,
    address: SocketAddr,
    tls: TlsAcceptor,
    patience: Duration,
}

impl Listener {
    /// Binds `address`, with a certificate from `authority` for it and for loopback. Port 0 picks a
    /// free port.
    pub async fn bind(address: SocketAddr, authority: &Authority) -> Result<Self> {
        Self::bind_for(address, authority, &[]).await
    }

    /// The same, with a certificate that is also good for `hosts`.
    pub async fn bind_for(
        address: SocketAddr,
        authority: &Authority,
        hosts: &[&str],
    ) -> Result<Self> {
        let own = reachable(address).ip().to_string();
        let mut hosts = [hosts, &[&own, "localhost", "127.0.0.1", "::1"]].concat();
        hosts.sort_unstable();
        hosts.dedup();
        Self::bind_with(address, authority.server_config(&hosts)?).await
    }

    /// Binds `address` with TLS settings of the caller's. HTTP/2 is spoken if ALPN agrees on it.
    pub async fn bind_with(address: SocketAddr, tls: ServerConfig) -> Result<Self> {
        let tcp = TcpListener::bind(address).await;
        let tcp = tcp.with_context(|| format!("cannot listen on {address}"))?;
        let address = reachable(tcp.local_addr()?);
        Ok(Self { tcp, address, tls: Arc::new(tls).into(), patience: PATIENCE })
    }

    /// Sets how long a client has for the handshake, and then for a request's headers.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Where a client on this machine connects.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `https://HOST:PORT`.
    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Serves under `server`, with its hooks and health endpoints, until SIGINT or SIGTERM.
    pub async fn run<S, B>(self, server: Server, service: S) -> Result<()>
    where
        S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let service = server.layer().layer(service);
        let serve = |stop| self.serve(service, stop).map(Ok::<(), Infallible>);
        Ok(server.run((), serve, shutdown_signal()?).await?)
    }

    /// Serves until `stop`, then closes the port and lets open requests finish. Dropping the future
    /// closes every connection at once.
    pub async fn serve<S, B>(self, service: S, stop: impl Future<Output = ()>)
    where
        S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let (stopping, stopped) = watch::channel(());
        let mut connections = JoinSet::new();
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                accepted = self.tcp.accept() => match accepted {
                    Ok((tcp, peer)) => {
                        let (tls, service) = (self.tls.clone(), service.clone());
                        let served = connection(tcp, tls, service, self.patience, stopped.clone());
                        connections.spawn(async move {
                            if let Err(error) = served.await {
                                tracing::debug!(%peer, %error, "a connection failed");
                            }
                        });
                    }
                    Err(error) => {
                        // Most often the process is out of file descriptors, which passes.
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        drop((self.tcp, stopping));
        let drained = async { while connections.join_next().await.is_some() {} };
        if timeout(DRAIN, drained).await.is_err() {
            tracing::warn!(open = connections.len(), "closing connections that did not finish");
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("address", &self.address).finish_non_exhaustive()
    }
}

/// `0.0.0.0` can be bound, but it is no address to dial or to put in a certificate.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}

async fn connection<S, B>(
    tcp: TcpStream,
    tls: TlsAcceptor,
    service: S,
    patience: Duration,
    mut stopped: watch::Receiver<()>,
) -> Result<(), BoxError>
where
    S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    // A watch event is one small write, which Nagle's algorithm would hold back.
    tcp.set_nodelay(true)?;
    let stream = tokio::select! {
        stream = timeout(patience, tls.accept(tcp)) => stream??,
        _ = stopped.changed() => return Ok(()),
    };
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let io = TokioIo::new(stream);
    let used = AtomicBool::new(false);
    let service = hyper::service::service_fn({
        let used = &used;
        move |request| {
            used.store(true, Ordering::Relaxed);
            service.clone().oneshot(request)
        }
    });
    if !is_http2 {
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .serve_connection(io, service)
            .with_upgrades();
        return Ok(finish(served, http1::UpgradeableConnection::graceful_shutdown, stopped).await?);
    }
    let served = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PATIENCE)
        .serve_connection(io, service);
    // hyper has no header timeout for HTTP/2, and sends no pings before the client's preface.
    let silent = async {
        sleep(patience).await;
        !used.load(Ordering::Relaxed)
    };
    tokio::select! {
        result = finish(served, http2::Connection::graceful_shutdown, stopped) => Ok(result?),
        true = silent => Err("the client sent no request in time".into()),
    }
}

/// Drives a connection to its end, and asks it to take no more requests once the server stops.
async fn finish<C: Future>(
    connection: C,
    close: fn(Pin<&mut C>),
    mut stopped: watch::Receiver<()>,
) -> C::Output {
    let mut connection = pin!(connection);
    tokio::select! {
        output = &mut connection => return output,
        _ = stopped.changed() => close(connection.as_mut()),
    }
    connection.await
}

/// A future that ends at the first SIGINT or SIGTERM. The signals are caught from this call on.
pub fn shutdown_signal() -> Result<impl Future<Output = ()> + Send + 'static> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
