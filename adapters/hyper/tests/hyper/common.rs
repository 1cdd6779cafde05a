use std::net::SocketAddr;
use std::path::PathBuf;
use std::{future::pending, io, sync::Arc, time::Duration};

use axum::{Router, body::Body};
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kcp_hyper::{Authority, Listener, ServingCertificate};
use rustls::ClientConfig;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// Generous: a passing test never uses it up.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// Waits until `holds`.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(timeout(DEADLINE, polling).await.is_ok(), "gave up waiting for {what}");
}

/// A file of `tests/certificates`.
pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "certificates", name].iter().collect()
}

pub fn read(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

pub async fn bind(certificate: impl Into<ServingCertificate>) -> Listener {
    Listener::bind("127.0.0.1:0".parse().unwrap(), certificate).await.unwrap()
}

pub async fn start(certificate: impl Into<ServingCertificate>, router: Router) -> SocketAddr {
    let listener = bind(certificate).await;
    let address = listener.address();
    tokio::spawn(listener.serve(router, pending()));
    address
}

pub async fn connect_with(
    address: SocketAddr,
    mut config: ClientConfig,
    protocol: &str,
) -> io::Result<TlsStream<TcpStream>> {
    config.alpn_protocols = vec![protocol.into()];
    let tcp = TcpStream::connect(address).await?;
    TlsConnector::from(Arc::new(config)).connect(address.ip().into(), tcp).await
}

pub async fn connect(
    address: SocketAddr,
    authority: &Authority,
    protocol: &str,
) -> io::Result<TlsStream<TcpStream>> {
    connect_with(address, authority.client_config().unwrap(), protocol).await
}

/// One connection, in the protocol that ALPN chose.
pub enum Caller {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Caller {
    pub async fn new(stream: io::Result<TlsStream<TcpStream>>) -> Self {
        let stream = stream.unwrap();
        if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
            let (sender, connection) =
                http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
            tokio::spawn(connection);
            return Self::Http2(sender);
        }
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        Self::Http1(sender)
    }

    pub async fn send(&mut self, request: Request<Body>) -> hyper::Result<Response<Incoming>> {
        match self {
            Self::Http1(sender) => {
                sender.ready().await?;
                sender.send_request(request).await
            }
            Self::Http2(sender) => sender.send_request(request).await,
        }
    }

    pub async fn get(&mut self) -> String {
        text(self.send(request("/").body(Body::empty()).unwrap()).await.unwrap()).await
    }
}

pub fn request(path: &str) -> http::request::Builder {
    Request::get(format!("https://localhost{path}"))
}

pub async fn text<B>(response: Response<B>) -> String
where
    B: http_body::Body<Error: std::fmt::Debug>,
{
    let body = timeout(DEADLINE, http_body_util::BodyExt::collect(response)).await.unwrap();
    String::from_utf8(body.unwrap().to_bytes().into()).unwrap()
}

/// All that the other side sends before it closes the connection.
pub async fn rest_of(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    // A close without TLS's farewell is an error, and a close all the same.
    let _ = timeout(DEADLINE, stream.read_to_end(&mut bytes)).await.expect("a close");
    String::from_utf8_lossy(&bytes).into_owned()
}
