//! One hyper client, which pools by host and port, for each CA bundle and client certificate.
//!
//! A connection keeps the trust that it was made with, so two targets on one host may share it only
//! if both of these agree.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::{collections::VecDeque, slice, time::Duration};

use anyhow::{Context as _, Result};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Uri;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kcp_core::BoxError;
use kcp_handlers::proxy::{ClientCertificate, Target};
use rustls::{ClientConfig, RootCertStore};
use tower::Service;

use super::{stall::TimedOut, tls};

/// Below the 90 seconds after which kube-apiserver closes an idle connection, so that a request is
/// not sent down one that is closing.
const IDLE: Duration = Duration::from_secs(60);

/// Probes find a peer that vanished, which a silent watch would never notice.
const KEEPALIVE: Duration = Duration::from_secs(15);

type Client = legacy::Client<Connector, axum::body::Body>;

pub(super) struct Pools {
    plain: Arc<Client>,
    /// The most recently used comes first, so a busy target is found at once.
    special: Mutex<VecDeque<Pool>>,
    max: usize,
    roots: Arc<RootCertStore>,
    connect_timeout: Duration,
}

struct Pool {
    ca_bundle: Option<Bytes>,
    certificate: Option<ClientCertificate>,
    client: Arc<Client>,
}

impl Pools {
    pub(super) fn new(roots: RootCertStore, connect_timeout: Duration, max: usize) -> Result<Self> {
        let roots = Arc::new(roots);
        let plain = client(tls::config(Arc::clone(&roots), None)?, connect_timeout);
        Ok(Self { plain, special: Mutex::default(), max, roots, connect_timeout })
    }

    pub(super) fn client(&self, target: Option<&Target>) -> Result<Arc<Client>> {
        let ca_bundle = target.and_then(Target::ca_bundle);
        let certificate = target.and_then(Target::client_certificate);
        if ca_bundle.is_none() && certificate.is_none() {
            return Ok(Arc::clone(&self.plain));
        }
        let lock = || self.special.lock().unwrap_or_else(PoisonError::into_inner);
        let find = |pools: &mut VecDeque<Pool>| {
            let at = pools.iter().position(|pool| {
                pool.certificate.as_ref() == certificate && pool.ca_bundle.as_ref() == ca_bundle
            })?;
            let pool = pools.remove(at)?;
            pools.push_front(pool);
            pools.front().map(|pool| Arc::clone(&pool.client))
        };
        if let Some(client) = find(&mut lock()) {
            return Ok(client);
        }

        // Parsing a tenant's bundle must not hold up other tenants' requests.
        let roots = match ca_bundle {
            Some(pem) => tls::roots(slice::from_ref(pem)).context("bad CA bundle")?.into(),
            None => Arc::clone(&self.roots),
        };
        let client = client(tls::config(roots, certificate)?, self.connect_timeout);
        let mut pools = lock();
        Ok(find(&mut pools).unwrap_or_else(|| {
            let (ca_bundle, certificate) = (ca_bundle.cloned(), certificate.cloned());
            pools.push_front(Pool { ca_bundle, certificate, client: Arc::clone(&client) });
            pools.truncate(self.max);
            client
        }))
    }
}

/// hyper tries another connection only for a request of which it has not written a byte.
fn client(tls: ClientConfig, timeout: Duration) -> Arc<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE));
    tcp.set_keepalive_retries(Some(3));
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE);
    Arc::new(builder.build(Connector { inner: (tcp, tls).into(), timeout }))
}

/// hyper's own connect timeout would leave out the name look-up and the TLS handshake.
#[derive(Clone)]
pub(super) struct Connector {
    inner: HttpsConnector<HttpConnector>,
    timeout: Duration,
}

impl Service<Uri> for Connector {
    type Response = <HttpsConnector<HttpConnector> as Service<Uri>>::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let (connecting, limit) = (self.inner.call(uri), self.timeout);
        Box::pin(async move {
            let connected = tokio::time::timeout(limit, connecting).await;
            connected.map_err(|_| TimedOut("a connection", limit))?
        })
    }
}
