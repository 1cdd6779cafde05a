//! Bodies, watches, and backends that stall or die.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use axum::body::Body;
use futures_util::stream;
use http::Request;
use http_body_util::BodyExt;
use kcp_core::BoxError;
use kcp_handlers::proxy::ProxyLayer;
use kcp_hyper::{Transport, TransportBuilder};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;
use tower::ServiceExt;

use crate::backend::Backend;
use crate::common::{DEADLINE, text, until};
use crate::front::{Service, fails, front, get, in_front_of, mount, send};

const SHORT: Duration = Duration::from_millis(50);

async fn start(transport: TransportBuilder) -> (Backend, Service) {
    let backend = Backend::start().await;
    let mut picking = mount(&backend.url, None);
    picking["cluster"] = json!("own");
    picking["mount"] = json!({"resources": [{"group": "apps", "resource": "deployments"}]});
    let transport = transport.with_ca_bundle(backend.ca_pem.clone()).build().unwrap();
    let front = front(ProxyLayer::new(transport), &[mount(&backend.url, None), picking]);
    (backend, front)
}

async fn next_frame(body: &mut Body) -> Result<bytes::Bytes, axum::Error> {
    Ok(timeout(DEADLINE, body.frame()).await.unwrap().unwrap()?.into_data().unwrap())
}

#[tokio::test]
async fn a_body_of_unknown_length_streams_both_ways() {
    let (_backend, front) = start(Transport::builder()).await;
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel::<&str>();
    let upload = stream::unfold(receiver, async |mut receiver| {
        Some((Ok::<_, BoxError>(receiver.recv().await?), receiver))
    });
    let mut echo = send(&front, "POST 0/echo", Body::from_stream(upload)).await.into_body();
    for word in ["one", "two"] {
        sender.send(word).unwrap();
        assert_eq!(next_frame(&mut echo).await.unwrap(), word);
    }
}

#[tokio::test]
async fn a_get_keeps_a_body_of_unknown_length() {
    for backend in [Backend::start().await, Backend::start_http2().await] {
        let front = in_front_of(&backend);
        let query = Body::from_stream(stream::iter(["a ", "query"].map(Ok::<_, BoxError>)));
        assert_eq!(text(send(&front, "GET 0/echo", query).await).await, "a query");
    }
}

#[tokio::test]
async fn a_silent_backend_times_out_but_a_silent_watch_does_not() {
    let (backend, front) = start(Transport::builder().with_response_timeout(SHORT)).await;
    let outlast_the_timeout = async || fails(&front, "0/silent", "timed out after 50ms").await;
    let (watch, ()) =
        tokio::join!(send(&front, "GET 0/api/v1/pods?watch=1", Body::empty()), async {
            outlast_the_timeout().await;
            outlast_the_timeout().await;
            backend.seen.steps.add_permits(1);
        });
    assert_eq!(watch.status(), 200);
    let mut watch = watch.into_body();
    let (event, ()) = tokio::join!(next_frame(&mut watch), async {
        outlast_the_timeout().await;
        outlast_the_timeout().await;
        backend.seen.steps.add_permits(1);
    });
    assert_eq!(event.unwrap(), "event\n");
}

#[tokio::test]
async fn a_body_that_stalls_ends_in_an_error() {
    let (_backend, front) = start(Transport::builder().with_response_timeout(SHORT * 4)).await;
    let mut response = http::Response::default();
    until("headers within the timeout", async || {
        response = send(&front, "GET 0/stall", Body::empty()).await;
        response.status() == 200
    })
    .await;
    let body = timeout(DEADLINE, response.collect()).await.unwrap();
    assert!(body.unwrap_err().to_string().contains("timed out"));
}

#[tokio::test]
async fn a_target_that_stalls_does_not_hold_up_discovery() {
    let transport = Transport::builder().with_response_timeout(Duration::MAX);
    let (_backend, front) = start(transport.with_discovery_timeout(SHORT)).await;
    let response = send(&front, "GET 1/apis", Body::empty()).await;
    assert_eq!(response.status(), 200);
    assert!(response.headers()["warning"].to_str().unwrap().contains("timed out after 50ms"));
}

#[tokio::test]
async fn a_closed_port_and_a_stalled_handshake_give_502_even_to_a_watch() {
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // Bound but not listening, so that nothing else can take the port.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for (address, limit, cause) in [
        (mute.local_addr(), SHORT, "waiting for a connection"),
        (closed.local_addr(), DEADLINE, "refused"),
    ] {
        let transport = Transport::builder().with_connect_timeout(limit).build().unwrap();
        let url = format!("https://{}", address.unwrap());
        let front = front(ProxyLayer::new(transport), &[mount(&url, None)]);
        fails(&front, "0/api/v1/pods?watch=1", cause).await;
    }
}

#[tokio::test]
async fn a_write_goes_down_a_new_connection_if_the_idle_one_was_closed() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let transport = Transport::builder().build().unwrap();
    // After one turn only the runtime knows of the close, and after more the connection does too.
    for turns in [1, 4, 0] {
        let answer = async {
            let mut tcp = BufReader::new(listener.accept().await.unwrap().0);
            tcp.read_until(b'}', &mut Vec::new()).await.unwrap();
            tcp.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            Ok(tcp)
        };
        let sent = transport.clone().oneshot(Request::post(&url).body(Body::from("{}")).unwrap());
        let both = timeout(DEADLINE, async { tokio::try_join!(sent, answer) });
        let (response, tcp) = both.await.unwrap().unwrap();
        assert_eq!(response.status(), 204);
        drop(tcp);
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
    }
}

#[tokio::test]
async fn a_caller_that_hangs_up_closes_the_backends_connection() {
    let (backend, front) = start(Transport::builder().with_response_timeout(Duration::MAX)).await;
    let closed = async |count| {
        until("the connection to close", async || backend.seen.closed.load(SeqCst) == count).await;
    };
    tokio::select! {
        _ = get(&front, "0/silent") => panic!("the backend never answers"),
        () = until("the request", async || backend.requests() == 1) => {}
    }
    closed(1).await;

    backend.seen.steps.add_permits(1);
    drop(send(&front, "GET 0/api/v1/pods?watch=1", Body::empty()).await);
    closed(2).await;
}
