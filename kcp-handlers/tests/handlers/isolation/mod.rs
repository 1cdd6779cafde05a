//! `IsolationCheck` and `AuthorizerCheck` find each planted leak, and accuse nothing that is sound.
#![cfg(feature = "proptest")]

mod authorizers;
mod server;

use std::{convert::Infallible, ops::ControlFlow};

use futures_executor::block_on;
use kcp_handlers::testing::{CheckError, IsolationCheck, Report};
use serde_json::json;

use crate::common::waiting::yield_now;
use server::{LEAKS, Leak, Server};

fn check() -> IsolationCheck {
    let metadata = json!({"namespace": "default"});
    IsolationCheck::new()
        .workspace("root:a", "alice")
        .workspace("root:ab", "bob")
        .outsider("root:a", "bob")
        .sample(json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"size": "large"}}))
}

/// The server never waits, so any wait may end at the next poll.
fn run(check: &IsolationCheck, server: &Server) -> Result<Report, CheckError> {
    let service =
        tower::service_fn(async |request| Ok::<_, Infallible>(server.serve(request).await));
    block_on(check.check(service, |_| yield_now()))
}

#[test]
fn every_leak_is_found_under_twenty_seeds_and_shrunk_to_a_few_requests() {
    assert!(LEAKS.len() >= 15);
    for (&leak, seed) in LEAKS.iter().flat_map(|leak| (0..20).map(move |seed| (leak, seed))) {
        match run(&check().seed(seed), &Server::new(Some(leak))) {
            Err(CheckError::Leak { report, .. }) => {
                assert!((1..=8).contains(&report.matches("curl ").count()), "{leak:?}: {report}");
            }
            other => panic!("{leak:?} under seed {seed}: {other:?}"),
        }
    }
}

#[test]
fn the_sound_server_is_never_accused_and_is_left_empty() {
    for seed in 0..20 {
        let server = Server::new(None);
        let report = run(&check().seed(seed), &server).unwrap().to_string();
        assert!(report.contains("widgets: JSON patch (415 Unsupported Media Type)"), "{report}");
        assert!(server.objects() == 0 && !report.contains("left behind"), "{report}");
    }
}

#[test]
fn the_manual_shows_a_real_report() {
    let report = run(&check(), &Server::new(Some(Leak::NamespacedList))).unwrap_err().to_string();
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/testing.md"));
    assert!(page.unwrap().contains(&report), "{report}");
}

#[test]
fn a_run_that_could_try_nothing_fails_and_says_why() {
    let server = Server::new(None);
    let strangers = IsolationCheck::new().workspace("root:a", "bob").workspace("root:ab", "alice");
    let stopped = check().on_progress(|done, _| {
        if done > 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    for (check, why) in [
        (strangers, "403 Forbidden"),
        (IsolationCheck::new().workspace("root:a", "alice"), "two or more workspaces"),
        (check().outsider("root:a", "nobody"), "is not known"),
        (check().sample(json!({"kind": "Widget"})), "needs an apiVersion"),
        (stopped, "it was stopped"),
    ] {
        let error = run(&check, &server).unwrap_err();
        assert!(matches!(&error, CheckError::CannotRun(text) if text.contains(why)), "{error}");
        assert_eq!(server.objects(), 0);
    }
}
