//! The accept loop: its protocols, limits, timeouts and shutdown.

use std::{future::pending, sync::Arc, time::Duration};

use axum::{Router, body::Body, routing::get};
use futures_util::stream;
use http::{HeaderMap, Version};
use kcp_core::BoxError;
use kcp_hyper::Authority;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, oneshot};
use tokio::{net::TcpStream, time::timeout};

use crate::common::{Caller, DEADLINE, bind, connect, request, rest_of, start, text, until};

#[tokio::test]
async fn http2_is_served_after_a_client_that_spoke_no_tls() {
    let authority = Authority::generate().unwrap();
    let address = start(&authority, Router::new().route("/", get("hello"))).await;

    let mut plain = TcpStream::connect(address).await.unwrap();
    plain.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    assert!(!rest_of(plain).await.contains("hello"));

    let mut caller = Caller::new(connect(address, &authority, "h2").await).await;
    let response = caller.send(request("/").body(Body::empty()).unwrap()).await.unwrap();
    assert_eq!((response.status().as_u16(), response.version()), (200, Version::HTTP_2));
}

#[tokio::test]
async fn a_silent_client_is_cut_off_at_every_stage() {
    let authority = Authority::generate().unwrap();
    let listener = bind(&authority).await.with_header_timeout(Duration::from_millis(200));
    let address = listener.address();
    tokio::spawn(listener.serve(Router::new(), pending()));
    // The default is 30 seconds.
    let soon = Duration::from_secs(25);
    let silent = rest_of(TcpStream::connect(address).await.unwrap());
    assert_eq!(timeout(soon, silent).await.unwrap(), "");
    for protocol in ["http/1.1", "h2"] {
        // On a busy machine the handshake itself may be too slow.
        let mut stream = None;
        until("a handshake", async || {
            stream = connect(address, &authority, protocol).await.ok();
            stream.is_some()
        })
        .await;
        timeout(soon, rest_of(stream.unwrap())).await.unwrap();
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
async fn a_request_may_have_as_many_headers_as_the_limit_and_no_more() {
    let authority = Authority::generate().unwrap();
    let count = async |headers: HeaderMap| headers.len().to_string();
    let address = start(&authority, Router::new().fallback(count)).await;
    for protocol in ["http/1.1", "h2"] {
        for (count, size, is_served) in [
            (120, 10, true),
            (1, 18_000, true),
            (1, 1_000_000, true),
            (5000, 1, true),
            (5001, 1, false),
            (2, 550_000, false),
        ] {
            let groups = (0..count).map(|_| "g".repeat(size));
            let sent =
                groups.fold(request("/"), |sent, group| sent.header("x-remote-group", group));
            let mut caller = Caller::new(connect(address, &authority, protocol).await).await;
            match caller.send(sent.body(Body::empty()).unwrap()).await {
                Ok(response) if is_served => assert_eq!(text(response).await, count.to_string()),
                Ok(response) => assert_eq!(response.status(), 431),
                // The server may close while the client is still writing.
                Err(error) => assert!(size == 550_000, "{protocol} {count} {size}: {error:?}"),
            }
        }
    }
}

#[tokio::test]
async fn an_idle_http2_connection_is_closed_but_one_with_a_silent_watch_is_not() {
    let authority = Authority::generate().unwrap();
    let listener = bind(&authority).await.with_header_timeout(Duration::from_secs(2));
    let listener = listener.with_idle_timeout(Duration::from_millis(20));
    let silent = async || Body::from_stream(stream::pending::<Result<String, BoxError>>());
    let address = listener.address();
    tokio::spawn(listener.serve(Router::new().route("/watch", get(silent)), pending()));
    let open = async |path| loop {
        // On a busy machine the handshake itself may be too slow.
        let Ok(stream) = connect(address, &authority, "h2").await else { continue };
        let Caller::Http2(mut sender) = Caller::new(Ok(stream)).await else { panic!("not h2") };
        if let Ok(response) = sender.send_request(request(path).body(Body::empty()).unwrap()).await
        {
            break (sender, response);
        }
    };
    let (mut watching, _watch) = open("/watch").await;
    let (idle, _) = open("/").await;
    until("the idle connection to close", async || idle.is_closed()).await;
    watching.send_request(request("/").body(Body::empty()).unwrap()).await.unwrap();
}

#[tokio::test]
async fn uploads_that_are_not_read_delay_no_other_on_their_connection() {
    let authority = Authority::generate().unwrap();
    let wait = async |body: Body| (pending::<()>().await, drop(body)).0;
    let router = Router::new().route("/wait", get(wait)).route("/", get(async |body: String| body));
    let stream = connect(start(&authority, router).await, &authority, "h2").await;
    let Caller::Http2(mut sender) = Caller::new(stream).await else { panic!("not h2") };
    let mut upload =
        |path, size| sender.send_request(request(path).body("x".repeat(size).into()).unwrap());
    let _waiting: Vec<_> = (0..6).map(|_| upload("/wait", 1 << 20)).collect();
    let response = timeout(DEADLINE, upload("/", 1 << 20)).await.unwrap().unwrap();
    assert_eq!(text(response).await.len(), 1 << 20);
}
