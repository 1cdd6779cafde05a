//! Upgraded connections, through a listener and the transport.

use std::sync::{Arc, atomic::AtomicBool, atomic::Ordering::Relaxed};
use std::{future::pending, net::SocketAddr};

use axum::body::Body;
use http::{Request, Response};
use kcp_core::auth::{Attributes, Decision};
use kcp_hyper::Authority;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tower::ServiceExt;

use crate::backend::Backend;
use crate::common::{DEADLINE, bind, connect, rest_of, until};
use crate::front::{Service, front, front_with, in_front_of, mount, proxy};

type Stream = BufReader<TlsStream<TcpStream>>;

async fn serve(service: Service) -> (SocketAddr, Authority) {
    let authority = Authority::generate().unwrap();
    let listener = bind(&authority).await;
    let address = listener.address();
    let service = service.map_request(|request: Request<_>| request.map(Body::new));
    tokio::spawn(listener.serve(service, pending()));
    (address, authority)
}

async fn read_head(stream: &mut (impl AsyncBufReadExt + Unpin)) -> String {
    let mut head = String::new();
    while timeout(DEADLINE, stream.read_line(&mut head)).await.unwrap().unwrap() > 2 {}
    head
}

async fn exec(server: &(SocketAddr, Authority), line: &str, protocol: &str) -> Stream {
    let mut caller = BufReader::new(connect(server.0, &server.1, "http/1.1").await.unwrap());
    let request = format!(
        "{line}/api/v1/namespaces/n/pods/p/exec HTTP/1.1\r\nHost: front\r\n\
         Authorization: Bearer of-alice\r\nConnection: Upgrade\r\nUpgrade: {protocol}\r\n\
         X-Stream-Protocol-Version: v4\r\nX-Stream-Protocol-Version: v3\r\n\r\n"
    );
    caller.write_all(request.as_bytes()).await.unwrap();
    let head = read_head(&mut caller).await;
    assert!(head.starts_with("HTTP/1.1 101"), "{head}");
    assert!(head.contains(&format!("upgrade: {protocol}\r\n")), "{head}");
    caller
}

async fn echoes(caller: &mut Stream) {
    for message in [*b"\x00\xffhi", *b"\r\n\r\n"] {
        caller.write_all(&message).await.unwrap();
        let echo = timeout(DEADLINE, caller.read_u32()).await.unwrap();
        assert_eq!(echo.unwrap().to_be_bytes(), message);
    }
}

#[tokio::test]
async fn websocket_and_spdy_pass_even_if_the_backend_offers_http2() {
    for (method, protocol) in [("GET", "websocket"), ("POST", "SPDY/3.1")] {
        let backend = Backend::start_http2().await;
        let server = serve(in_front_of(&backend)).await;
        echoes(&mut exec(&server, &format!("{method} /clusters/root:0"), protocol).await).await;

        let seen = backend.seen.requests.lock().unwrap().remove(0).headers;
        assert!(seen["x-remote-user"] == "alice" && !seen.contains_key("authorization"));
        assert_eq!(seen.get_all("x-stream-protocol-version").iter().count(), 2);
        until("the backend to see the end", async || backend.seen.steps.is_closed()).await;
    }
}

/// The caller's end and the backend's end of one upgraded connection.
async fn spliced(service: impl FnOnce(&str) -> Service) -> (Stream, BufReader<TcpStream>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = serve(service(&format!("http://{}", listener.local_addr().unwrap()))).await;
    tokio::join!(exec(&server, "GET /clusters/root:0", "websocket"), async {
        let mut backend = BufReader::new(listener.accept().await.unwrap().0);
        read_head(&mut backend).await;
        let agreed = "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
        backend.write_all(agreed.as_bytes()).await.unwrap();
        backend
    })
}

#[tokio::test]
async fn a_side_that_stays_is_closed_once_the_other_has_left() {
    let service = |url: &str| front(proxy(), &[mount(url, None)]);
    let ((mut gone, mut backend), (mut caller, mut exited)) =
        tokio::join!(spliced(service), spliced(service));
    gone.shutdown().await.unwrap();
    exited.write_all(b"last words").await.unwrap();
    exited.shutdown().await.unwrap();
    assert_eq!(rest_of(&mut backend).await, "");
    assert_eq!(rest_of(&mut caller).await, "last words");
    // Those that left still read, so a write fails only if the proxy has closed its descriptor.
    until("the backend's side to close", async || backend.write_all(b".").await.is_err()).await;
    until("the caller's side to close", async || caller.write_all(b".").await.is_err()).await;
}

#[tokio::test]
async fn no_byte_crosses_an_upgrade_whose_right_is_gone() {
    // With no `Peer` the transport must check, as behind another server than a `Listener`.
    for has_peer in [true, false] {
        let is_shared = Arc::new(AtomicBool::new(true));
        let read = Arc::clone(&is_shared);
        let share = move |_: &Attributes<'_>| Decision::allow_if(read.load(Relaxed));
        let (mut caller, mut backend) = spliced(|url| {
            let service = front_with(proxy(), &[mount(url, None)], share);
            if has_peer {
                return service;
            }
            let service = service.map_request(|mut request: Request<Body>| {
                request.extensions_mut().remove::<kcp_hyper::Peer>();
                request
            });
            Service::new(service.map_response(|mut response: Response<Body>| {
                response.extensions_mut().remove::<kcp_handlers::Lease>();
                response
            }))
        })
        .await;
        backend.write_all(b"1").await.unwrap();
        assert_eq!(caller.read_u8().await.unwrap(), b'1');
        is_shared.store(false, Relaxed);
        backend.write_all(b"output").await.unwrap();
        let _ = caller.write_all(b"input").await;
        assert_eq!([rest_of(&mut caller).await, rest_of(&mut backend).await], ["", ""]);
    }
}
