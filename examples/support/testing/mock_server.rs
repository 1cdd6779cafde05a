//! A TLS server on loopback that can die and stall. It keeps its port throughout, so that nothing is
//! ever sent to whoever might take that port next.

use std::{convert::Infallible, ops::Deref, sync::Arc};

use anyhow::Result;
use axum::{Router, body::Body};
use futures_util::{Stream, StreamExt};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use kcp_hyper::Authority;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::{sync::watch, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{Endpoint, token_of};

/// How a [`MockServer`] behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It serves.
    Up,
    /// It takes connections, and neither reads nor writes.
    Stalled,
    /// It drops every connection, old and new.
    Dead,
}

/// Dropping it stops it.
#[derive(Debug)]
pub struct MockServer {
    endpoint: Endpoint,
    /// The health, and how often it has died, so that no connection misses a short death.
    state: watch::Sender<(Health, u64)>,
    _accepting: JoinSet<()>,
    _dir: TempDir,
}

impl MockServer {
    /// Serves `router` over HTTP/1.1, with a CA of its own. Its kubeconfig is of the user `gateway` in `root`.
    pub async fn start(router: Router) -> Result<Self> {
        let dir = TempDir::new()?;
        let authority = Authority::open(&dir)?;
        let mut tls = authority.server_config(&["127.0.0.1"])?;
        tls.alpn_protocols.clear();
        let tls = TlsAcceptor::from(Arc::new(tls));
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let endpoint = Endpoint::new(&format!("https://{}", listener.local_addr()?), dir.path());
        let users = [("gateway", token_of("gateway"))];
        authority.write_kubeconfig(endpoint.kubeconfig(), endpoint.at("root").url(), &users)?;
        let (state, watched) = watch::channel((Health::Up, 0));
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((tcp, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(connection(tcp, tls.clone(), router.clone(), watched.clone()));
            }
        });
        Ok(Self { endpoint, state, _accepting: accepting, _dir: dir })
    }

    /// Changes how it behaves.
    pub fn set(&self, health: Health) {
        self.state
            .send_modify(|state| *state = (health, state.1 + u64::from(health == Health::Dead)));
    }

    /// Drops every connection, and serves on.
    pub fn restart(&self) {
        self.state.send_modify(|state| *state = (Health::Up, state.1 + 1));
    }
}

impl Deref for MockServer {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

async fn connection(
    tcp: TcpStream,
    tls: TlsAcceptor,
    router: Router,
    mut state: watch::Receiver<(Health, u64)>,
) {
    let mut served = std::pin::pin!(async {
        tcp.set_nodelay(true)?;
        let io = TokioIo::new(tls.accept(tcp).await?);
        anyhow::Ok(
            http1::Builder::new().serve_connection(io, TowerToHyperService::new(router)).await?,
        )
    });
    let (_, born) = *state.borrow();
    loop {
        let (health, deaths) = *state.borrow_and_update();
        if health == Health::Dead || deaths != born {
            return;
        }
        tokio::select! {
            _ = &mut served, if health == Health::Up => return,
            Ok(()) = state.changed() => {}
            else => return,
        }
    }
}

/// A watch's body, from its lines.
pub fn lines(lines: impl Stream<Item = String> + Send + 'static) -> Body {
    Body::from_stream(lines.map(|line| Ok::<_, Infallible>(line + "\n")))
}
