//! What several fuzz targets share.

use std::convert::Infallible;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use futures_executor::block_on;
use futures_util::stream;
use http::header::{ACCEPT, CONTENT_TYPE, WARNING};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use kcp_core::Status;
use kcp_handlers::{Refusal, table::TableLayer};
use serde_json::Value;
use tower::{Layer, ServiceExt, service_fn};

/// The start of 2026.
pub fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_767_225_600)
}

/// An error quotes its input at most a few times, cut short and escaped.
pub fn check_error(error: impl ToString) {
    let message = error.to_string();
    assert!((1..8192).contains(&message.len()), "a message of {} bytes", message.len());
    assert!(!message.contains(char::is_control), "a control character in {message:?}");
}

/// Bad input is the client's fault, and gets a `Status` and a `Warning`.
pub fn check_refusal(refusal: Refusal) {
    let response = refusal.into_response::<Bytes>();
    let status: Status = serde_json::from_slice(response.body()).unwrap();
    assert!(response.status().is_client_error(), "{status:?}");
    assert_eq!((status.kind.as_str(), status.code), ("Status", response.status().as_u16()));
    assert!(response.headers()[WARNING].to_str().unwrap().starts_with("299 - \""));
    check_error(status);
}

/// The fields of an object, or the elements of an array.
pub fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    value.as_array().into_iter().flatten().chain(fields)
}

/// Whether `test` holds for `value` or for anything in it.
pub fn anywhere(value: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    test(value) || children(value).any(|child| anywhere(child, test))
}

/// What a client gets through `layer` from a service that sends `json`, `chunk` bytes at a time.
pub fn through_tables(
    layer: &TableLayer,
    uri: &str,
    accept: HeaderValue,
    json: &[u8],
    chunk: usize,
) -> (StatusCode, Bytes) {
    let service = layer.layer(service_fn(async |_: Request<()>| {
        let frame = |bytes| Ok::<_, Infallible>(Frame::data(Bytes::copy_from_slice(bytes)));
        let body = StreamBody::new(stream::iter(Vec::from_iter(json.chunks(chunk).map(frame))));
        Response::builder().header(CONTENT_TYPE, "application/json").body(body)
    }));
    let request = Request::get(uri).header(ACCEPT, accept).body(()).unwrap();
    block_on(async {
        let response = service.oneshot(request).await.unwrap();
        (response.status(), response.collect().await.unwrap().to_bytes())
    })
}
