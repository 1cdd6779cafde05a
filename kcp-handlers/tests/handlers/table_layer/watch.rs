//! Watches, which are converted as they stream.

use std::sync::atomic::{AtomicU64, Ordering};

use http_body::Body;
use http_body_util::BodyExt;

use super::*;

const WATCH: &str = "GET /api/v1/secrets?watch=1";

fn event(type_: &str, object: Value) -> String {
    json!({"type": type_, "object": object}).to_string()
}

/// The next event, if one is ready.
fn next(body: &mut (impl Body<Data = Bytes, Error = BoxError> + Unpin)) -> Option<Value> {
    let line = body.frame().now_or_never()?.unwrap().unwrap().into_data().unwrap();
    assert_eq!(line.iter().position(|byte| *byte == b'\n'), Some(line.len() - 1));
    Some(serde_json::from_slice(&line).unwrap())
}

#[test]
fn a_watch_is_converted_as_it_comes_with_columns_once_and_fresh_ages() {
    static NOW: AtomicU64 = AtomicU64::new(1);
    let clock = || UNIX_EPOCH + Duration::from_secs(NOW.fetch_add(1, Ordering::Relaxed));
    let (feed, response) = fed(TableLayer::new(TableProvider::new(), clock), WATCH, TABLE, &[]);
    let mut body = response.now_or_never().unwrap().into_body();
    for (type_, age) in [("ADDED", "1s"), ("MODIFIED", "2s"), ("DELETED", "3s")] {
        assert_eq!(next(&mut body), None);
        push(&feed, event(type_, secret("a")));
        let event = next(&mut body).unwrap();
        assert_eq!(
            (&event["type"], &event["object"]["rows"][0]["cells"][3]),
            (&json!(type_), &json!(age))
        );
        assert_eq!(event["object"]["columnDefinitions"].is_array(), type_ == "ADDED");
    }
    drop(feed);
    assert!(block_on(body.frame()).is_none());
}

#[test]
fn events_are_found_however_they_are_cut_or_indented() {
    let names = ["}\"{", "é\\", "c"];
    let indented = format!("{:#}", json!({"type": "ADDED", "object": secret(names[2])}));
    let stream = [
        event("ADDED", secret(names[0])),
        event("ADDED", secret(names[1])),
        format!("\r\n{indented}\n"),
    ]
    .concat();
    for size in [1, 2, 7, 100, stream.len()] {
        let (feed, response) = fed(layer(), WATCH, METADATA, &[]);
        stream.as_bytes().chunks(size).for_each(|chunk| push(&feed, chunk));
        let mut body = block_on(response).into_body();
        let events = std::iter::from_fn(|| next(&mut body));
        assert_eq!(
            Vec::from_iter(events.map(|mut event| event["object"]["metadata"]["name"].take())),
            names
        );
    }
}

#[test]
fn a_bookmark_keeps_its_version_and_an_error_passes_through() {
    let metadata =
        json!({"resourceVersion": "12", "annotations": {"k8s.io/initial-events-end": "true"}});
    let bookmark =
        event("BOOKMARK", json!({"apiVersion": "g/v1", "kind": "AllowList", "metadata": metadata}));
    let error = event("ERROR", json!({"code": 410}));
    for (accept, pointer) in
        [(TABLE, "/object/rows/0/object/metadata"), (METADATA, "/object/metadata")]
    {
        let (_feed, response) = fed(layer(), WATCH, accept, &[&bookmark, &error]);
        let mut body = block_on(response).into_body();
        assert_eq!(next(&mut body).unwrap().pointer(pointer), Some(&metadata));
        assert_eq!(next(&mut body).unwrap().to_string(), error);
    }
}

#[test]
fn a_watch_reads_no_further_than_its_client() {
    let one = event("ADDED", secret("a"));
    let (feed, response) = fed(layer(), WATCH, TABLE, &[&one, &one, &one]);
    let mut body = block_on(response).into_body();
    assert_eq!(feed.len(), 3);
    next(&mut body).unwrap();
    assert_eq!(feed.len(), 2);
    drop(body);
    assert!(feed.is_closed());
}

#[test]
fn the_limit_is_for_each_event_and_a_longer_one_ends_the_watch() {
    let (fits, over) = (event("ADDED", secret("a")), event("ADDED", secret("ab")));
    let chunks = [&fits, "\n", &fits, "\n", &over, &fits];
    let (feed, response) = fed(layer().buffer_limit(fits.len()), WATCH, TABLE, &chunks);
    let mut body = block_on(response).into_body();
    let events = [(); 3].map(|()| next(&mut body).unwrap());
    assert_eq!(events.each_ref().map(|event| &event["type"]), ["ADDED", "ADDED", "ERROR"]);
    assert_eq!(events[2]["object"]["code"], 406);
    assert!(feed.is_closed() && block_on(body.frame()).is_none());
}

#[test]
fn a_watch_that_breaks_off_does_so_for_the_client_too() {
    let (feed, response) = fed(layer(), WATCH, TABLE, &[r#"{"type": "#]);
    drop(feed);
    assert_eq!(block_on(block_on(response).collect()).unwrap().to_bytes(), r#"{"type": "#);

    let (feed, response) = fed(layer(), WATCH, TABLE, &[]);
    feed.unbounded_send(Err("reset".into())).unwrap();
    assert_eq!(block_on(block_on(response).collect()).unwrap_err().to_string(), "reset");
}
