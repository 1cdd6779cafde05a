//! Chooses a connection for each request, so that no caller's request can hold up another's.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, Uri, header::UPGRADE};
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::{Body, Incoming};
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, ResolveServerName,
};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kcp_core::BoxError;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::time::timeout;
use tower::{Service, ServiceExt, util::BoxCloneSyncService};

use super::stall::{Slot, TimedOut};
use crate::error::{Context, Result};
use crate::lock;

/// The most open requests on one HTTP/2 connection: the least that RFC 9113 asks a server to allow.
/// hyper-util keeps one connection to each host, on which any more would wait for a watch to end.
const STREAMS: u32 = 100;

/// How much of one response may arrive unread. The connection has room for all of them, so that a
/// slow reader delays no other.
const WINDOW: u32 = 512 * 1024;

/// A server may answer a larger head by closing the connection, which over HTTP/2 others share.
const MAX_SHARED_HEAD: usize = 8 * 1024;

/// Well before the 90 seconds of Go's servers, so that no write is sent down one that is closing.
const IDLE: Duration = Duration::from_secs(60);

/// Probes find a backend that vanished, which a silent watch would never notice.
const KEEPALIVE: Duration = Duration::from_secs(15);

type OutBody = UnsyncBoxBody<Bytes, BoxError>;
type Connection = <HttpsConnector<HttpConnector> as Service<Uri>>::Response;
type Connector = BoxCloneSyncService<Uri, Connection, BoxError>;
type Client = legacy::Client<Connector, OutBody>;

/// The clients for one set of TLS settings. Dropping them closes the idle connections, and each of
/// the others once its responses have ended.
pub(super) struct Clients {
    connector: Connector,
    /// They speak HTTP/2 where it is offered. One is added when all are full.
    shared: Mutex<Vec<(Slot, Client)>>,
    http1: Client,
    /// It makes an HTTP/1.1 connection for each request.
    unpooled: Client,
}

impl Clients {
    pub(super) fn new(tls: ClientConfig, name: Option<&str>, limit: Duration) -> Result<Self> {
        let name: Arc<dyn ResolveServerName + Send + Sync> = match name {
            Some(name) => Arc::new(FixedServerNameResolver::new(
                ServerName::try_from(name.to_owned()).context("bad TLS server name")?,
            )),
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        let offering = |protocols: &[&str]| {
            let mut tls = tls.clone();
            tls.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
            let https = HttpsConnector::new(tcp.clone(), tls, false, name.clone());
            // hyper-util's own connect timeout would leave out the name look-up and the TLS handshake.
            Connector::new(https.map_future(move |connecting| async move {
                timeout(limit, connecting).await.map_err(|_| TimedOut("a connection", limit))?
            }))
        };
        Ok(Self {
            connector: offering(&["h2", "http/1.1"]),
            shared: Mutex::default(),
            http1: builder().build(offering(&[])),
            unpooled: builder().pool_max_idle_per_host(0).build(offering(&[])),
        })
    }

    /// The slot must be kept for as long as the response's body.
    pub(super) fn send(
        self: Arc<Self>,
        request: Request<OutBody>,
    ) -> (impl Future<Output = Result<Response<Incoming>, legacy::Error>>, Option<Slot>) {
        // kubectl's `exec` is a GET, and runs a command.
        let is_upgrade = request.headers().contains_key(UPGRADE);
        let again = (!is_upgrade && is_safe(&request)).then(|| Box::new(bodiless_copy(&request)));
        let (sent, slot) = if is_upgrade {
            (self.unpooled.request(request), None)
        } else if head_size(&request) > MAX_SHARED_HEAD {
            (self.http1.request(request), None)
        } else {
            self.send_shared(request)
        };
        let answer = async move {
            match (sent.await, again) {
                (Err(error), Some(again)) if !error.is_connect() => {
                    self.unpooled.request(*again).await
                }
                (answer, _) => answer,
            }
        };
        (answer, slot)
    }

    fn send_shared(&self, request: Request<OutBody>) -> (legacy::ResponseFuture, Option<Slot>) {
        let mut shared = lock(&self.shared);
        let has_room = |(slot, _): &&(Slot, Client)| Arc::strong_count(slot) <= STREAMS as usize;
        if let Some((slot, client)) = shared.iter().find(has_room) {
            return (client.request(request), Some(Arc::clone(slot)));
        }
        let (slot, client) = (Slot::default(), builder().build(self.connector.clone()));
        let sent = client.request(request);
        shared.push((Arc::clone(&slot), client));
        (sent, Some(slot))
    }
}

fn builder() -> legacy::Builder {
    let mut builder = legacy::Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE)
        // One buffer and a plain `send` cost the kernel less than `writev`, and TLS copies anyway.
        .http1_writev(false)
        .http2_initial_stream_window_size(WINDOW)
        .http2_initial_connection_window_size(WINDOW * STREAMS)
        .http2_max_header_list_size(256 * 1024)
        // Data for a cancelled request that it has forgotten counts against the connection.
        .http2_max_concurrent_reset_streams(10 * STREAMS as usize)
        .http2_keep_alive_interval(2 * KEEPALIVE);
    builder
}

fn is_safe(request: &Request<OutBody>) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD | Method::OPTIONS)
        && request.body().is_end_stream()
}

fn bodiless_copy(request: &Request<OutBody>) -> Request<OutBody> {
    let mut copy = Request::default();
    *copy.method_mut() = request.method().clone();
    *copy.uri_mut() = request.uri().clone();
    *copy.headers_mut() = request.headers().clone();
    copy
}

/// As HTTP/2 counts it.
fn head_size(request: &Request<OutBody>) -> usize {
    let headers = request.headers().iter();
    let headers: usize = headers.map(|(name, value)| name.as_str().len() + value.len() + 32).sum();
    headers + request.uri().path_and_query().map_or(0, |path| path.as_str().len())
}
