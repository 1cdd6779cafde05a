//! The accept loop and the certificate authority that the examples share.
#![cfg(test)]

use std::{future::pending, net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, body::Body, routing::get};
use http::{Request, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kcp_examples::testing::DEADLINE;
use kcp_hyper::{Authority, Listener};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Notify, oneshot};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

async fn bind(authority: &Authority) -> Listener {
    Listener::bind("127.0.0.1:0".parse().unwrap(), authority).await.unwrap()
}

async fn connect(
    address: SocketAddr,
    authority: &Authority,
    protocol: &str,
) -> std::io::Result<TlsStream<TcpStream>> {
    let mut config = authority.client_config().unwrap();
    config.alpn_protocols = vec![protocol.into()];
    let tcp = TcpStream::connect(address).await?;
    TlsConnector::from(Arc::new(config)).connect(address.ip().into(), tcp).await
}

/// All that the server sends before it closes the connection.
async fn rest_of(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    // A close without TLS's farewell is an error, and a close all the same.
    let _ = timeout(DEADLINE, stream.read_to_end(&mut bytes)).await.expect("a close");
    String::from_utf8_lossy(&bytes).into_owned()
}

#[tokio::test]
async fn http2_is_served_after_a_client_that_spoke_no_tls() {
    let authority = Authority::generate().unwrap();
    let listener = bind(&authority).await;
    let (address, url) = (listener.address(), listener.url());
    tokio::spawn(listener.serve(Router::new().route("/", get("hello")), pending()));

    let mut plain = TcpStream::connect(address).await.unwrap();
    plain.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    assert!(!rest_of(plain).await.contains("hello"));

    let io = TokioIo::new(connect(address, &authority, "h2").await.unwrap());
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), io).await.unwrap();
    tokio::spawn(connection);
    let response =
        sender.send_request(Request::get(url).body(Body::empty()).unwrap()).await.unwrap();
    assert_eq!((response.status().as_u16(), response.version()), (200, Version::HTTP_2));
}

#[tokio::test]
async fn a_silent_client_is_cut_off_at_every_stage() {
    let authority = Authority::generate().unwrap();
    let listener = bind(&authority).await.with_header_timeout(Duration::from_millis(200));
    let address = listener.address();
    tokio::spawn(listener.serve(Router::new(), pending()));
    // The default patience is 30 seconds.
    let soon = Duration::from_secs(25);
    let silent = rest_of(TcpStream::connect(address).await.unwrap());
    assert_eq!(timeout(soon, silent).await.unwrap(), "");
    for protocol in ["http/1.1", "h2"] {
        // On a busy machine the handshake itself may be too slow.
        let stream = kcp_examples::testing::eventually_async("a handshake", async || {
            connect(address, &authority, protocol).await.ok()
        });
        timeout(soon, rest_of(stream.await)).await.unwrap();
    }
}

#[tokio::test]
async fn a_request_that_is_open_at_the_stop_is_answered() {
    let authority = Authority::generate().unwrap();
    let listener = bind(&authority).await;
    let (address, arrived, release) =
        (listener.address(), Arc::new(Notify::new()), Arc::new(Notify::new()));
    let signals = (Arc::clone(&arrived), Arc::clone(&release));
    let slow = get(async move || {
        signals.0.notify_one();
        signals.1.notified().await;
        "late"
    });
    let (stop, stopped) = oneshot::channel::<()>();
    let served = tokio::spawn(
        listener.serve(Router::new().route("/", slow), async { stopped.await.unwrap() }),
    );

    let idle = connect(address, &authority, "http/1.1").await.unwrap();
    let mut busy = connect(address, &authority, "http/1.1").await.unwrap();
    busy.write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
    arrived.notified().await;
    stop.send(()).unwrap();
    assert_eq!(rest_of(idle).await, "");
    release.notify_one();
    assert!(rest_of(busy).await.ends_with("late"));
    served.await.unwrap();
}

#[tokio::test]
async fn authorities_are_trusted_alike_only_if_they_share_a_folder() {
    let dir = tempfile::tempdir().unwrap();
    let listener = bind(&Authority::open(dir.path()).unwrap()).await;
    let address = listener.address();
    tokio::spawn(listener.serve(Router::new(), pending()));
    connect(address, &Authority::open(dir.path()).unwrap(), "h2").await.unwrap();
    connect(address, &Authority::generate().unwrap(), "h2").await.unwrap_err();
}
