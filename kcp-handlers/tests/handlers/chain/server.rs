use std::convert::Infallible;
use std::future::{pending, ready};
use std::pin::pin;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_channel::oneshot;
use futures_executor::block_on;
use futures_util::{FutureExt, stream};
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use kcp_handlers::server::{Server, ServerError, ServerLayer, StopSignal};
use tower::{Layer, ServiceExt, service_fn};

use crate::common::{Recorder, request, send};

type Log = Arc<Mutex<Vec<String>>>;

fn note(log: &Log, text: &str) {
    log.lock().unwrap().push(text.to_owned());
}

fn probe(layer: &ServerLayer, path: &str) -> String {
    let service = layer.layer(Recorder::default());
    let response =
        service.oneshot(request(&format!("GET {path}"), &[])).now_or_never().unwrap().unwrap();
    format!(
        "{} {}",
        response.status().as_u16(),
        String::from_utf8_lossy(&response.collect().now_or_never().unwrap().unwrap().to_bytes())
    )
}

async fn serve_until(stop: StopSignal, log: &Log) -> Result<(), Infallible> {
    note(log, "serving");
    stop.await;
    note(log, "drained");
    Ok(())
}

#[test]
fn hooks_run_while_it_serves_and_readiness_follows_them() {
    let (log, mut server) = (Log::default(), Server::new());
    let layer = server.layer();
    let ((finish, finished), (shut_down, shutdown)) =
        (oneshot::channel::<()>(), oneshot::channel::<()>());
    let hook_layer = layer.clone();
    server
        .add_post_start_hook("slow", |log: Log, _| async move {
            finished.await?;
            note(&log, "slow");
            Ok(())
        })
        .unwrap()
        .add_post_start_hook("quick", |log: Log, stop: StopSignal| async move {
            note(&log, &format!("quick, stopped: {}", stop.is_stopped()));
            Ok(())
        })
        .unwrap()
        .add_pre_shutdown_hook("quick", |log: Log, stop: StopSignal| async move {
            stop.await;
            note(
                &log,
                &["/readyz", "/livez", "/api"].map(|path| probe(&hook_layer, path)).join(", "),
            );
            Ok(())
        })
        .unwrap();

    let mut run = pin!(server.run(Arc::clone(&log), |stop| serve_until(stop, &log), shutdown));
    assert!(run.as_mut().now_or_never().is_none());
    for check in ["readyz", "livez", "healthz"] {
        assert_eq!(
            probe(&layer, &format!("/{check}?verbose")),
            format!("503 [-]poststarthook/slow failed: not finished\n{check} check failed\n")
        );
    }
    assert_eq!(probe(&layer, "/api"), "200 served");

    finish.send(()).unwrap();
    assert!(run.as_mut().now_or_never().is_none());
    assert_eq!(probe(&layer, "/readyz"), "200 ok");

    shut_down.send(()).unwrap();
    block_on(run).unwrap();
    let at_shutdown = "503 [-]shutdown failed: the server is shutting down\nreadyz check failed\n, 200 ok, 200 served";
    assert_eq!(
        *log.lock().unwrap(),
        ["serving", "quick, stopped: false", "slow", at_shutdown, "drained"]
    );
}

#[test]
fn a_failed_hook_ends_the_run_with_its_name_after_a_whole_shutdown() {
    let (log, mut server) = (Log::default(), Server::new());
    server.add_post_start_hook("stuck", |_, _| pending()).unwrap();
    server.add_post_start_hook("bootstrap", |_, _| ready(Err("no disk".into()))).unwrap();
    server.add_pre_shutdown_hook("first", |_, _| ready(Err("also broken".into()))).unwrap();
    server
        .add_pre_shutdown_hook("second", |log: Log, _| {
            ready(Ok(())).inspect(move |_| note(&log, "second"))
        })
        .unwrap();
    let error =
        block_on(server.run(Arc::clone(&log), |stop| serve_until(stop, &log), pending::<()>()))
            .unwrap_err();
    assert_eq!(error.to_string(), r#"hook "bootstrap" failed: no disk"#);
    assert_eq!(*log.lock().unwrap(), ["serving", "second", "drained"]);
}

#[test]
fn a_failed_pre_shutdown_hook_is_reported_and_an_interrupted_start_is_not() {
    let (log, mut server) = (Log::default(), Server::new());
    let interrupted = |log: Log, stop: StopSignal| {
        stop.map(move |()| note(&log, "interrupted")).map(|()| Err("interrupted".into()))
    };
    server.add_post_start_hook("sync", interrupted).unwrap();
    server.add_pre_shutdown_hook("flush", |_, _| ready(Err("no disk".into()))).unwrap();
    let error = block_on(server.run(Arc::clone(&log), |stop| serve_until(stop, &log), ready(())))
        .unwrap_err();
    assert!(matches!(error, ServerError::HookFailed { name, .. } if name == "flush"));
    assert_eq!(*log.lock().unwrap(), ["serving", "interrupted", "drained"]);
}

#[test]
fn a_failure_to_serve_ends_the_run_and_fires_the_signal() {
    let mut kept = None;
    let serve = |stop| {
        kept = Some(stop);
        ready(Err("address in use"))
    };
    assert_eq!(
        block_on(Server::new().run((), serve, pending::<()>())).unwrap_err().to_string(),
        "serving failed: address in use"
    );
    assert!(kept.unwrap().is_stopped());
}

#[test]
fn a_hooks_name_can_be_used_once() {
    let mut server = Server::new();
    for expected in [true, false] {
        assert_eq!(server.add_post_start_hook("a", |(), _| ready(Ok(()))).is_ok(), expected);
        assert_eq!(server.add_pre_shutdown_hook("a", |(), _| ready(Ok(()))).is_ok(), expected);
    }
}

#[test]
fn only_a_bare_get_is_a_probe() {
    let service = Server::<()>::new().layer().layer(Recorder::default());
    for line in ["POST /readyz", "GET /clusters/root/readyz", "GET /readyzz"] {
        assert_eq!(send(&service, request(line, &[])).body(), "served");
    }
}

#[test]
fn the_drain_ends_watches_and_lets_other_responses_finish() {
    let server = Server::new();
    let service = server.layer().layer(service_fn(async |request: Request<Full<Bytes>>| {
        let code = if request.uri().path().ends_with("secrets") { 403 } else { 200 };
        Response::builder()
            .status(code)
            .body(StreamBody::new(stream::pending::<Result<Frame<Bytes>, Infallible>>()))
    }));
    let cases = [
        ("/clusters/root/api/v1/pods?watch=true", true),
        ("/clusters/*/api/v1/watch/pods", true),
        ("/api/v1/namespaces/a/pods/b/log?follow=true", true),
        ("/api/v1/namespaces/a/pods/b/log?follow=false&follow=0&previous=1", false),
        ("/clusters/root/api/v1/pods?watch=false&follow=1", false),
        ("/clusters/root/api/v1/pods", false),
        ("/clusters/root/api/v1/secrets?watch=true", false),
    ];
    let mut bodies = cases.map(|(uri, _)| {
        block_on(service.clone().oneshot(request(&format!("GET {uri}"), &[]))).unwrap().into_body()
    });
    assert!(bodies.iter_mut().all(|body| body.frame().now_or_never().is_none()));
    block_on(server.run((), |stop: StopSignal| stop.map(Ok::<_, Infallible>), ready(()))).unwrap();
    for ((uri, ends), mut body) in cases.into_iter().zip(bodies) {
        assert_eq!(matches!(body.frame().now_or_never(), Some(None)), ends, "{uri}");
    }
}
