//! Callers share HTTP/2 connections, and none holds up another.

use std::sync::atomic::Ordering::SeqCst;

use axum::body::Body;
use http::{Request, Version};
use tower::ServiceExt;

use crate::backend::Backend;
use crate::common::{text, until};
use crate::front::{Service, get, in_front_of, send};

async fn start() -> (Backend, Service) {
    let backend = Backend::start_http2().await;
    let front = in_front_of(&backend);
    (backend, front)
}

#[tokio::test]
async fn watches_share_connections_and_never_fill_the_last() {
    let (backend, front) = start().await;
    let mut watches = Vec::new();
    for _ in 0..250 {
        watches.push(send(&front, "GET 0/stall?watch=1", Body::empty()).await);
    }
    assert_eq!(get(&front, "0/version").await.0, 200);
    assert_eq!(backend.seen.connections.load(SeqCst), 3);
}

#[tokio::test]
async fn responses_that_nobody_reads_delay_no_other() {
    let (backend, front) = start().await;
    let mut unread = Vec::new();
    for _ in 0..20 {
        unread.push(send(&front, "GET 0/endless", Body::empty()).await);
    }
    let is_buffered = async || backend.seen.sent.load(SeqCst) >= 20 * 512 * 1024;
    until("the unread responses to fill their windows", is_buffered).await;
    assert_eq!(get(&front, "0/version").await.1, "anonymous");
    assert_eq!(backend.seen.connections.load(SeqCst), 1);
}

#[tokio::test]
async fn a_large_head_gets_a_connection_that_is_not_shared() {
    let (backend, front) = start().await;
    for (size, version) in [(100, Version::HTTP_2), (18_000, Version::HTTP_11)] {
        let request = Request::get("/clusters/root:0/version").header("x-note", "n".repeat(size));
        let response = front.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
        assert_eq!(text(response).await, "anonymous");
        assert_eq!(backend.seen.requests.lock().unwrap().remove(0).version, version);
    }
}
