//! What is sent again when a connection fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::body::Body;
use http::Request;
use kcp_hyper::Transport;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::{net::TcpListener, time::timeout};
use tower::ServiceExt;

use crate::common::DEADLINE;

/// A backend that answers `answers` requests on each connection, and closes it on reading the next,
/// as one does whose idle timeout fires just then. It counts the requests that it read.
async fn closing_after(answers: usize) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, read) = (format!("http://{}/", listener.local_addr().unwrap()), Arc::default());
    let count: Arc<AtomicUsize> = Arc::clone(&read);
    tokio::spawn(async move {
        while let Ok((tcp, _)) = listener.accept().await {
            let (mut tcp, count) = (BufReader::new(tcp), Arc::clone(&count));
            tokio::spawn(async move {
                for turn in 0..=answers {
                    let mut head = String::new();
                    while tcp.read_line(&mut head).await? > 2 {}
                    count.fetch_add(usize::from(!head.is_empty()), SeqCst);
                    if turn < answers {
                        tcp.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
                    }
                }
                std::io::Result::Ok(())
            });
        }
    });
    (url, read)
}

#[tokio::test]
async fn a_read_survives_the_close_of_an_idle_connection() {
    let ((url, read), transport) = (closing_after(1).await, Transport::builder().build().unwrap());
    for _ in 0..20 {
        let sent = transport.clone().oneshot(Request::get(&url).body(Body::empty()).unwrap());
        assert_eq!(timeout(DEADLINE, sent).await.unwrap().unwrap().status(), 204);
    }
    assert!(read.load(SeqCst) > 20, "no connection was reused");
}

#[tokio::test]
async fn only_a_read_is_sent_again_and_only_once() {
    let ((url, read), transport) = (closing_after(0).await, Transport::builder().build().unwrap());
    for (method, upgrade, body, times) in [
        ("GET", None, "", 2),
        ("HEAD", None, "", 2),
        ("GET", Some("websocket"), "", 1),
        ("GET", None, "{}", 1),
        ("POST", None, "", 1),
        ("PUT", None, "{}", 1),
        ("PATCH", None, "{}", 1),
        ("DELETE", None, "", 1),
    ] {
        let request = Request::builder().method(method).uri(&url);
        let request =
            upgrade.into_iter().fold(request, |request, to| request.header("upgrade", to));
        let sent = transport.clone().oneshot(request.body(Body::from(body)).unwrap());
        timeout(DEADLINE, sent).await.unwrap().unwrap_err();
        assert_eq!(read.swap(0, SeqCst), times, "{method} {upgrade:?} {body}");
    }
}
