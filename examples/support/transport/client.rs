//! An HTTP/1.1 client that keeps its idle connections by origin.
//!
//! hyper-util has one too, but for each request it hashes the origin thrice, formats `Host` and
//! prepares a connection that is seldom needed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{collections::BTreeMap, iter, mem, time::Duration};

use bytes::Bytes;
use futures_util::future::{self, BoxFuture, Either, FutureExt};
use http::uri::{Authority, Scheme};
use http::{HeaderValue, Request, Response, Uri, header::HOST};
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use kcp_core::BoxError;
use rustls::ClientConfig;
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use super::stall::TimedOut;

/// An idle connection is closed at the second sweep that finds it. That is well before the 90
/// seconds after which kube-apiserver closes it, so a request is not sent down one that is closing.
const SWEEP: Duration = Duration::from_secs(30);

/// Probes find a peer that vanished, which a silent watch would never notice.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub(super) type OutBody = UnsyncBoxBody<Bytes, BoxError>;
type Connection = http1::SendRequest<OutBody>;

/// Dropping it closes the idle connections, and each of the others once its response has ended.
pub(super) struct Client {
    connector: HttpsConnector<HttpConnector>,
    connect_timeout: Duration,
    /// By authority: first for `http`, then for `https`.
    origins: Mutex<[BTreeMap<Box<str>, Arc<Origin>>; 2]>,
}

struct Origin {
    uri: Uri,
    host: HeaderValue,
    idle: Mutex<Idle>,
}

/// The last one in is the first out, so that those which a burst left behind grow old.
#[derive(Default)]
struct Idle {
    fresh: Vec<Connection>,
    /// They have not been used since the last sweep.
    old: Vec<Connection>,
}

impl Client {
    pub(super) fn new(tls: ClientConfig, connect_timeout: Duration) -> Arc<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        Arc::new(Self { connector: (tcp, tls).into(), connect_timeout, origins: Mutex::default() })
    }

    /// Tries another connection only for a request of which not a byte was written.
    ///
    /// An idle connection gets the request at once, so that the future need not carry it.
    pub(super) fn send(
        self: Arc<Self>,
        mut request: Request<OutBody>,
    ) -> Result<impl Future<Output = Result<Response<Incoming>, BoxError>>, BoxError> {
        let uri = mem::take(request.uri_mut()).into_parts();
        let (scheme, authority) = uri.scheme.zip(uri.authority).ok_or("the URI is not absolute")?;
        let origin = self.origin(scheme, authority)?;
        if let Some(path) = uri.path_and_query {
            *request.uri_mut() = path.into();
        }
        request.headers_mut().try_insert(HOST, origin.host.clone())?;
        let Some(mut connection) = origin.take() else {
            return Ok(Either::Right(self.send_anew(origin, request)));
        };
        Ok(Either::Left(connection.try_send_request(request).then(|sent| match sent {
            Ok(response) => {
                origin.keep(connection);
                Either::Left(future::ok(response))
            }
            Err(mut failed) => match failed.take_message() {
                Some(unsent) => Either::Right(self.send_anew(origin, unsent)),
                None => Either::Left(future::err(failed.into_error().into())),
            },
        })))
    }

    /// Boxed, or its size would be paid by every request.
    fn send_anew(
        self: Arc<Self>,
        origin: Arc<Origin>,
        request: Request<OutBody>,
    ) -> BoxFuture<'static, Result<Response<Incoming>, BoxError>> {
        Box::pin(async move {
            let mut connection = self.connect(&origin).await?;
            let response = connection.send_request(request).await?;
            origin.keep(connection);
            Ok(response)
        })
    }

    fn origin(
        self: &Arc<Self>,
        scheme: Scheme,
        authority: Authority,
    ) -> Result<Arc<Origin>, BoxError> {
        let (table, usual_port) = match scheme.as_str() {
            "http" => (0, 80),
            "https" => (1, 443),
            _ => return Err("the URI's scheme is neither http nor https".into()),
        };
        let origins = &mut lock(&self.origins)[table];
        if let Some(origin) = origins.get(authority.as_str()) {
            return Ok(Arc::clone(origin));
        }
        let key = Box::<str>::from(authority.as_str());
        let host = match authority.port_u16() {
            Some(port) if port != usual_port => format!("{}:{port}", authority.host()).parse()?,
            _ => authority.host().parse()?,
        };
        let uri = Uri::builder().scheme(scheme).authority(authority).path_and_query("/").build()?;
        let origin = Arc::new(Origin { uri, host, idle: Mutex::default() });
        origins.insert(key.clone(), Arc::clone(&origin));
        tokio::spawn(sweep(Arc::downgrade(self), table, key));
        Ok(origin)
    }

    async fn connect(&self, origin: &Origin) -> Result<Connection, BoxError> {
        // hyper's own connect timeout would leave out the name look-up and the TLS handshake.
        let limit = self.connect_timeout;
        let stream = timeout(limit, self.connector.clone().oneshot(origin.uri.clone())).await;
        let stream = stream.map_err(|_| TimedOut("a connection", limit))??;
        // One buffer and a plain `send` cost the kernel less than `writev`, and TLS copies anyway.
        let (mut connection, driver) =
            http1::Builder::new().writev(false).handshake(stream).await?;
        tokio::spawn(async {
            if let Err(error) = driver.with_upgrades().await {
                tracing::debug!(%error, "a connection to a backend failed");
            }
        });
        connection.ready().await?;
        Ok(connection)
    }
}

impl Origin {
    /// The backend may be closing it even so; it then hands the request back.
    fn take(&self) -> Option<Connection> {
        let mut idle = lock(&self.idle);
        iter::from_fn(|| idle.fresh.pop().or_else(|| idle.old.pop())).find(Connection::is_ready)
    }

    /// Makes a connection idle as soon as both bodies have ended, unless it closes.
    fn keep(self: Arc<Self>, mut connection: Connection) {
        if connection.is_ready() {
            return lock(&self.idle).fresh.push(connection);
        }
        let origin = Arc::downgrade(&self);
        tokio::spawn(async move {
            if connection.ready().await.is_ok()
                && let Some(origin) = origin.upgrade()
            {
                lock(&origin.idle).fresh.push(connection);
            }
        });
    }
}

/// Closes one origin's old connections. Tenants choose origins, so an unused one is forgotten.
async fn sweep(client: Weak<Client>, table: usize, key: Box<str>) -> Option<()> {
    loop {
        sleep(SWEEP).await;
        let client = client.upgrade()?;
        let origins = &mut lock(&client.origins)[table];
        let origin = origins.get(&key)?;
        let mut idle = lock(&origin.idle);
        idle.old = mem::take(&mut idle.fresh);
        if idle.old.is_empty() && Arc::strong_count(origin) == 1 {
            drop(idle);
            return origins.remove(&key).map(drop);
        }
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
