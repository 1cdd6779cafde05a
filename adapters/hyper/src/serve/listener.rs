use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::{convert::Infallible, fmt, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::{Body, Incoming};
use kcp_core::BoxError;
use kcp_handlers::server::Server;
use tokio::time::{sleep, timeout};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tower::{Layer, Service};

use super::ServingCertificate;
use super::connection::{Connection, Settings};
use crate::error::{Context, Error};

/// A bound port that serves a tower service. Every request has a [`Peer`](crate::Peer) among its
/// extensions.
///
/// A request may have 5,000 headers of 1 MiB in all. Past either it gets 431.
pub struct Listener {
    tcp: TcpListener,
    address: SocketAddr,
    settings: Settings,
    shutdown_timeout: Duration,
}

impl Listener {
    /// Binds `address`, to serve HTTP/1.1 and HTTP/2 over TLS. Port 0 picks a free port.
    pub async fn bind(
        address: SocketAddr,
        certificate: impl Into<ServingCertificate>,
    ) -> Result<Self, Error> {
        let tls = certificate.into().server_config(reachable(address).ip().to_string())?;
        let mut listener = Self::bind_plain(address).await?;
        listener.settings.tls = Some(Arc::new(tls).into());
        Ok(listener)
    }

    /// Binds `address`, to serve HTTP/1.1 with no TLS. kubectl sends no token to such a server, so
    /// it suits metrics, or a place behind a proxy that ends TLS.
    pub async fn bind_plain(address: SocketAddr) -> Result<Self, Error> {
        let bound = TcpListener::bind(address).await.and_then(|tcp| Ok((tcp.local_addr()?, tcp)));
        let (bound, tcp) = bound.context(format_args!("cannot listen on {address}"))?;
        let settings = Settings {
            tls: None,
            header_timeout: Duration::from_secs(30),
            // Go's clients close an idle connection after 90 seconds, and so never race with this.
            idle_timeout: Duration::from_secs(120),
        };
        let shutdown_timeout = Duration::from_secs(10);
        Ok(Self { tcp, address: reachable(bound), settings, shutdown_timeout })
    }

    /// Sets how long a client has for the TLS handshake, and then for the headers of its first
    /// request, or over HTTP/1.1 of each. The default is 30 seconds.
    #[must_use]
    pub fn with_header_timeout(mut self, timeout: Duration) -> Self {
        self.settings.header_timeout = timeout;
        self
    }

    /// Sets how long an HTTP/2 connection with no open request is kept, at least. The default is
    /// two minutes.
    #[must_use]
    pub fn with_idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = timeout;
        self
    }

    /// Sets how long open requests have to finish once the server stops. The default is 10 seconds.
    #[must_use]
    pub fn with_shutdown_timeout(self, shutdown_timeout: Duration) -> Self {
        Self { shutdown_timeout, ..self }
    }

    /// Where a client on this machine connects.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The same as a URL, such as `https://127.0.0.1:6443`.
    pub fn url(&self) -> String {
        let scheme = if self.settings.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Serves under `server`, with its hooks and health endpoints, until SIGINT or SIGTERM.
    pub async fn run<S, B>(self, server: Server, service: S) -> Result<(), Error>
    where
        S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let service = server.layer().layer(service);
        let serve = |stop| async {
            self.serve(service, stop).await;
            Ok::<(), Infallible>(())
        };
        server.run((), serve, shutdown_signal()?).await.map_err(Error::new)
    }

    /// Serves until `stop`, then closes the port and lets open requests finish. Dropping the future
    /// closes the connections at once.
    pub async fn serve<S, B>(self, service: S, stop: impl Future<Output = ()>)
    where
        S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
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
                        let (settings, service) = (self.settings.clone(), service.clone());
                        let connection = Connection { settings, service, stopped: stopped.clone() };
                        connections.spawn(async move {
                            if let Err(error) = connection.serve(tcp, peer).await {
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
        if timeout(self.shutdown_timeout, drained).await.is_err() {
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

/// A future that ends at the first SIGINT or SIGTERM. The signals are caught from this call on.
pub fn shutdown_signal() -> Result<impl Future<Output = ()> + Send + 'static, Error> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut interrupt = signal(SignalKind::interrupt()).context("cannot catch SIGINT")?;
        let mut terminate = signal(SignalKind::terminate()).context("cannot catch SIGTERM")?;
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
