//! The table layer: what it converts, what it leaves alone, and how it streams.

#![cfg(feature = "tables")]

mod watch;

use std::convert::Infallible;
use std::future::ready;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use futures_channel::mpsc;
use futures_executor::block_on;
use futures_util::FutureExt;
use http::{Request, Response, response::Builder};
use http_body::Frame;
use http_body_util::{Full, StreamBody};
use kcp_core::BoxError;
use kcp_handlers::table::{Column, Printer, Row, TableLayer, TableProvider};
use kcp_handlers::{FrontLayer, ResponseBody};
use serde_json::{Value, json};
use tower::{Layer, Service, ServiceExt, service_fn, util::BoxService};

use crate::common::{Recorder, request, send, status, waiting::Limited};

const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";
const METADATA: &str = "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io";
const LIST: &str = "GET /api/v1/secrets";
const GET: &str = "GET /api/v1/namespaces/n/secrets/a";

fn layer() -> TableLayer {
    TableLayer::new(TableProvider::new(), || UNIX_EPOCH + Duration::from_secs(90))
}

fn secret(name: &str) -> Value {
    let metadata = json!({
        "name": name,
        "resourceVersion": "7",
        "creationTimestamp": "1970-01-01T00:00:00Z",
        "annotations": {"kcp.io/cluster": "team"},
    });
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": "eA=="}})
}

fn secrets() -> Value {
    let items = ["a", "b"].map(|name| json!({"metadata": secret(name)["metadata"], "data": {}}));
    let metadata = json!({"resourceVersion": "9", "continue": "next", "remainingItemCount": 5});
    json!({"apiVersion": "v1", "kind": "SecretList", "metadata": metadata, "items": items})
}

fn json_head() -> Builder {
    Response::builder().header("content-type", "application/json")
}

/// A service whose every answer is this one.
fn host(
    head: Builder,
    body: impl ToString,
) -> impl Service<Request<Full<Bytes>>, Response = Response<Full<Bytes>>, Error = Infallible> + Clone
{
    let response = head.body(Full::from(body.to_string())).unwrap();
    service_fn(move |_| ready(Ok(response.clone())))
}

fn accepting(line: &str, accept: &str) -> Request<Full<Bytes>> {
    request(line, &[("accept", accept)])
}

fn ask(body: impl ToString, line: &str, accept: &str) -> Response<Bytes> {
    send(&layer().layer(host(json_head(), body)), accepting(line, accept))
}

fn parsed(response: Response<Bytes>) -> Value {
    assert!(response.status().is_success(), "{response:?}");
    serde_json::from_slice(response.body()).unwrap()
}

type Feed = mpsc::UnboundedSender<Result<Frame<Bytes>, BoxError>>;
type Fed = StreamBody<mpsc::UnboundedReceiver<Result<Frame<Bytes>, BoxError>>>;

/// The layer's answer to a request whose body the test feeds, starting with `chunks`.
fn fed(
    layer: TableLayer,
    line: &str,
    accept: &str,
    chunks: &[&str],
) -> (Feed, impl Future<Output = Response<ResponseBody<Fed>>> + use<>) {
    let (feed, frames) = mpsc::unbounded();
    chunks.iter().for_each(|chunk| push(&feed, chunk));
    let mut response = Some(json_head().body(StreamBody::new(frames)));
    let service = layer.layer(service_fn(move |_| ready(response.take().unwrap())));
    (feed, service.oneshot(accepting(line, accept)).map(Result::unwrap))
}

fn push(feed: &Feed, chunk: impl AsRef<[u8]>) {
    feed.unbounded_send(Ok(Frame::data(Bytes::copy_from_slice(chunk.as_ref())))).unwrap();
}

#[test]
fn a_list_becomes_a_table_that_keeps_its_paging() {
    let table = parsed(ask(secrets(), LIST, &format!("{TABLE},application/json")));
    assert_eq!((&table["kind"], &table["apiVersion"]), (&json!("Table"), &json!("meta.k8s.io/v1")));
    assert_eq!(table["metadata"], secrets()["metadata"]);
    assert_eq!(table["rows"][1]["cells"], json!(["b", "Opaque", 0, "90s"]));
}

#[test]
fn keys_that_serde_json_reserves_are_read_like_any_other() {
    for name in ["RawValue", "Number"] {
        let data = json!({format!("$serde_json::private::{name}"): "not JSON"});
        let (mut object, mut list) = (secret("a"), secrets());
        (object["data"], list["items"][0]["data"]) = (data.clone(), data.clone());
        let event = json!({"type": "ADDED", "object": object});
        for (body, line, watch) in [(object, GET, 0), (list, LIST, 0), (event, LIST, 1)] {
            let response = ask(body, &format!("{line}?includeObject=Object&watch={watch}"), TABLE);
            let table = String::from_utf8_lossy(response.body());
            assert!(table.contains(r#"["a","Opaque",1,"90s"]"#), "{table}");
            assert!(table.contains(&data.to_string()), "{table}");
        }
    }
}

#[test]
fn a_list_is_split_wherever_json_allows_space_and_passes_through_if_it_is_not_json() {
    let spaced = " {\"n\" :1,\r\n\"\\u0069tems\":\t[ {} , null,{ } ] ,\"last\":2} ";
    assert_eq!(parsed(ask(spaced, LIST, TABLE))["rows"].as_array().unwrap().len(), 3);
    for broken in
        [r#"{"items":[],}"#, r#"{"items" []}"#, r#"{"a":1 "b":2}"#, "{1:2}", "{}{}", "{\x0c}"]
    {
        assert_eq!(ask(broken, LIST, TABLE).body(), broken);
    }
}

#[test]
fn an_object_becomes_a_table_of_one_row_at_its_version() {
    let table = parsed(ask(secret("a"), GET, TABLE));
    assert_eq!(table["metadata"], json!({"resourceVersion": "7"}));
    assert_eq!(table["rows"][0]["cells"], json!(["a", "Opaque", 1, "90s"]));
}

#[test]
fn include_object_chooses_what_a_row_carries() {
    let object = |query| {
        parsed(ask(secrets(), &format!("{LIST}{query}"), TABLE))["rows"][0]["object"].take()
    };
    let metadata = secret("a")["metadata"].take();
    let partial = json!({"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": metadata});
    assert_eq!(object(""), partial);
    assert_eq!(object("?includeObject=Metadata"), partial);
    assert_eq!(object("?includeObject=None"), Value::Null);
    let whole = json!({"kind": "Secret", "apiVersion": "v1", "metadata": metadata, "data": {}});
    assert_eq!(object("?limit=2&includeObject=%4Fbject"), whole);
}

#[test]
fn a_request_that_cannot_be_met_is_refused_before_the_service_acts() {
    for (line, accept, code, cause) in [
        ("POST /api/v1/namespaces?includeObject=All", TABLE, 400, r#"not "All""#),
        (LIST, METADATA, 406, "PartialObjectMetadataList"),
        (GET, METADATA_LIST, 406, "PartialObjectMetadataList"),
    ] {
        let recorder = Recorder::default();
        let refusal = status(&send(&layer().layer(recorder.clone()), accepting(line, accept)));
        assert!(refusal.code == code && refusal.message.contains(cause), "{refusal:?}");
        assert!(recorder.take().is_empty());
    }
}

#[test]
fn partial_metadata_holds_nothing_else() {
    let partial = |name| json!({"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": secret(name)["metadata"]});
    assert_eq!(parsed(ask(secret("a"), GET, METADATA)), partial("a"));
    assert_eq!(parsed(ask(secret("a"), &GET.replace("GET", "PATCH"), METADATA)), partial("a"));
    let list = json!({
        "kind": "PartialObjectMetadataList",
        "apiVersion": "meta.k8s.io/v1",
        "metadata": secrets()["metadata"],
        "items": [partial("a"), partial("b")],
    });
    assert_eq!(parsed(ask(secrets(), LIST, METADATA_LIST)), list);
}

#[test]
fn the_most_wanted_range_that_can_be_served_wins() {
    let protobuf = METADATA_LIST.replace("json", "vnd.kubernetes.protobuf");
    for (accept, answer) in [
        (format!("application/json,{TABLE}"), "v1 SecretList"),
        (format!("application/json;q=0.9,{TABLE}"), "meta.k8s.io/v1 Table"),
        (format!("{TABLE};q=0,*/*;q=0.1"), "v1 SecretList"),
        (format!("{TABLE};q=0"), "v1 SecretList"),
        (TABLE.replace("v1", "v1beta1"), "meta.k8s.io/v1beta1 Table"),
        (format!("{},{TABLE}", TABLE.replace("v1", "v2")), "meta.k8s.io/v1 Table"),
        (
            format!("{protobuf},{METADATA_LIST},application/json"),
            "meta.k8s.io/v1 PartialObjectMetadataList",
        ),
        (format!("{METADATA},application/json"), "v1 SecretList"),
    ] {
        let body = parsed(ask(secrets(), LIST, &accept));
        let [version, kind] = ["apiVersion", "kind"].map(|key| body[key].as_str().unwrap());
        assert_eq!(format!("{version} {kind}"), answer, "{accept}");
    }
}

#[test]
fn the_service_is_asked_for_plain_json_only_when_its_answer_will_be_converted() {
    for (line, converted) in [
        (LIST, true),
        ("GET /apis/apps/v1/namespaces/n/deployments/d/scale", true),
        ("HEAD /api/v1/secrets", false),
        ("GET /apis", false),
        ("GET /api/v1/namespaces/n/pods/p/proxy/data.json", false),
    ] {
        let recorder = Recorder::default();
        let headers = [("accept", "text/html"), ("accept", TABLE), ("accept-encoding", "gzip")];
        send(&layer().layer(recorder.clone()), request(line, &headers));
        let seen = recorder.only().headers;
        assert_eq!(
            seen["accept"],
            if converted { "application/json" } else { "text/html" },
            "{line}"
        );
        assert_eq!(seen.contains_key("accept-encoding"), !converted, "{line}");
    }
}

#[test]
fn errors_and_whatever_is_not_a_plain_object_pass_through() {
    let object = secret("a").to_string();
    for (head, body) in [
        (json_head().status(404), object.as_str()),
        (json_head().status(307), &object),
        (json_head().header("content-encoding", "gzip"), &object),
        (Response::builder().header("content-type", "text/plain"), &object),
        (Response::builder(), &object),
        (json_head(), r#"{"apiVersion": "v1", "kind": "Status", "status": "Success"}"#),
        (json_head(), r#"{"apiVersion": "meta.k8s.io/v1", "kind": "Table"}"#),
        (json_head(), "[1]"),
        (json_head(), r#"{"kind": "#),
        (json_head(), ""),
    ] {
        assert_eq!(send(&layer().layer(host(head, body)), accepting(GET, TABLE)).body(), body);
    }
}

#[test]
fn a_custom_kind_named_table_or_status_is_converted() {
    for kind in ["Table", "Status"] {
        let object =
            json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "a"}});
        assert_eq!(parsed(ask(object, GET, TABLE))["rows"][0]["cells"][0], "a");
    }
}

#[test]
fn headers_that_describe_the_old_body_go_and_the_others_stay() {
    let head = Response::builder()
        .status(201)
        .header("content-type", "Application/JSON; charset=utf-8")
        .header("content-length", secret("a").to_string().len())
        .header("etag", "\"1\"")
        .header("warning", "299 - \"old\"");
    let response = send(&layer().layer(host(head, secret("a"))), accepting(GET, TABLE));
    let mut names = Vec::from_iter(response.headers().keys().map(|name| name.as_str()));
    names.sort_unstable();
    assert_eq!((response.status().as_u16(), names), (201, vec!["content-type", "vary", "warning"]));
    assert_eq!(parsed(response)["kind"], "Table");
}

#[test]
fn only_a_wildcard_request_gets_a_cluster_column() {
    let service = FrontLayer::new().layer(layer().layer(host(json_head(), secrets())));
    for (cluster, heading, cell) in
        [("*", "Cluster", "team"), ("%2A", "Cluster", "team"), ("team", "Name", "a")]
    {
        let line = format!("GET /clusters/{cluster}/api/v1/secrets");
        let table = parsed(send(&service, accepting(&line, TABLE)));
        assert_eq!(table["columnDefinitions"][0]["name"], heading);
        assert_eq!(table["rows"][0]["cells"][0], cell);
    }
}

#[test]
fn a_printer_in_the_response_takes_the_place_of_the_providers() {
    let own = Printer::new([Column::new("Own", "string")], |_: &Value, _| Row::new(["cell"]));
    let service = layer().layer(host(json_head().extension(own), secrets()));
    let table = parsed(send(&service, accepting(LIST, TABLE)));
    assert_eq!(table["rows"][0]["cells"], json!(["cell"]));
}

#[test]
fn an_item_has_a_row_however_deep_it_is() {
    let list = |field, depth| {
        let deep = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        format!(r#"{{"items": [{{}}, {{"{field}": {{"a": {deep}}}}}]}}"#)
    };
    for (field, depth) in [("metadata", 100), ("unread", 100_000), ("data", 100_000)] {
        assert_eq!(
            parsed(ask(list(field, depth), LIST, TABLE))["rows"].as_array().unwrap().len(),
            2
        );
    }
}

#[test]
fn a_response_may_fill_the_buffer_but_not_pass_it() {
    let body = secrets().to_string();
    let answer = |limit| {
        let service = layer().buffer_limit(limit).layer(host(json_head(), &body));
        send(&service, accepting(LIST, TABLE))
    };
    assert_eq!(parsed(answer(body.len()))["kind"], "Table");
    let refusal = status(&answer(body.len() - 1));
    assert!(
        refusal.code == 406 && refusal.message.contains(&format!("over {} bytes", body.len() - 1))
    );
}

#[test]
fn a_response_of_unknown_length_is_refused_without_being_read_to_its_end() {
    let (feed, response) = fed(layer().buffer_limit(7), LIST, TABLE, &["1234", "5678"]);
    assert_eq!(response.now_or_never().unwrap().status(), 406);
    assert!(feed.is_closed());
}

#[test]
fn a_response_that_breaks_off_is_a_500() {
    let (feed, response) = fed(layer(), LIST, TABLE, &["{"]);
    feed.unbounded_send(Err("disk".into())).unwrap();
    assert_eq!(block_on(response).status(), 500);
}

#[test]
fn the_layer_is_ready_only_when_the_service_is_and_calls_that_one() {
    let inner = Limited::default();
    // Boxed, it cannot be cloned.
    let boxed = BoxService::<Request<Full<Bytes>>, _, _>::new(inner.clone());
    let failing = boxed.map_result(|_| Err::<Response<Full<Bytes>>, BoxError>("own".into()));
    let mut service = layer().layer(failing);
    assert!(service.ready().now_or_never().is_none());
    inner.open();
    let ready = service.ready().now_or_never().unwrap().unwrap();
    assert_eq!(block_on(ready.call(accepting(LIST, TABLE))).unwrap_err().to_string(), "own");
}

#[test]
fn a_request_for_plain_json_costs_no_allocation() {
    let mut service = layer()
        .layer(service_fn(|_| ready(Ok::<_, Infallible>(Response::new(Full::<Bytes>::default())))));
    let request = request(LIST, &[("accept", "application/json, */*")]);
    let counted =
        allocation_counter::measure(|| assert!(service.call(request).now_or_never().is_some()));
    assert_eq!(counted.count_total, 0);
}
