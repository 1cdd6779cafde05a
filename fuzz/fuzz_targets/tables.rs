//! Tables of built-in kinds, and the layer that serves them. The input is what a service sends: an
//! object, a list, or the events of a watch.
#![no_main]

use std::sync::LazyLock;

use http::{HeaderValue, StatusCode};
use kcp_fuzz::{check_error, now, through_tables};
use kcp_handlers::table::{IncludeObject, Table, TableLayer, TableOptions, TableProvider};
use serde::de::IgnoredAny;
use serde_json::Value;

const AS_TABLE: HeaderValue =
    HeaderValue::from_static("application/json;as=Table;g=meta.k8s.io;v=v1");

static PROVIDER: LazyLock<TableProvider> = LazyLock::new(TableProvider::new);
static LAYER: LazyLock<TableLayer> = LazyLock::new(|| TableLayer::new(PROVIDER.clone(), now));

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // The layer reads these keys as they are written, but `Value` does not.
    if String::from_utf8_lossy(data).contains("serde_json::private") {
        return;
    }
    let source = serde_json::from_slice::<Value>(data).ok();
    match source.filter(|source| source.is_object() && source["object"].is_null()) {
        Some(source) => {
            check_provider(&source);
            check_layer(&source, data);
        }
        None => {
            check_watch(data);
            check_not_json(data);
        }
    }
});

fn check_rows(table: &Table, width: usize) {
    for row in &table.rows {
        assert_eq!(row.cells.len(), width);
        assert!(row.cells.iter().all(|cell| !cell.is_array() && !cell.is_object()), "{row:?}");
    }
}

fn check_provider(source: &Value) {
    let options = TableOptions::new(now())
        .with_include_object(IncludeObject::Object)
        .with_cluster_column(true);
    // A CRD is printed with its own columns, if it says that it is of its own kind.
    let with_crd = source["spec"].get("versions").map(|_| PROVIDER.clone().with_crd(source));
    let with_crd = with_crd.and_then(|provider| provider.map_err(check_error).ok());
    let provider = with_crd.as_ref().unwrap_or(&PROVIDER);
    let Ok(table) = provider.convert(source, options).map_err(check_error) else { return };
    check_rows(&table, table.column_definitions.len());

    let name = &source["metadata"]["name"];
    match source["items"].as_array() {
        _ if !name.is_null() && name != "" => assert_eq!(table.rows.len(), 1),
        Some(items) => assert_eq!(table.rows.len(), items.len()),
        None => assert!(table.rows.len() <= 1),
    }
}

/// The layer reads a list item by item, and must come to the same table.
fn check_layer(source: &Value, json: &[u8]) {
    let (status, body) = through_tables(&LAYER, "/api/v1/things", AS_TABLE, json, 256);
    let api_version = source["apiVersion"].as_str().unwrap_or_default();
    if api_version.starts_with("meta.k8s.io/")
        || (api_version == "v1" && source["kind"] == "Status")
    {
        return assert_eq!((status, &body[..]), (StatusCode::OK, json));
    }
    match PROVIDER.convert(source, now()) {
        Ok(table) => {
            let read = |json: &[u8]| {
                kcp_core::json::Reader::new().max_depth(100).parse(json).unwrap().to_value()
            };
            let expected = read(&serde_json::to_vec(&table).unwrap());
            assert_eq!((status, read(&body)), (StatusCode::OK, expected));
        }
        Err(_) => assert_eq!(status, StatusCode::NOT_ACCEPTABLE),
    }
}

/// What is not JSON passes through.
fn check_not_json(bytes: &[u8]) {
    if serde_json::from_slice::<IgnoredAny>(bytes).is_err() {
        let (status, body) = through_tables(&LAYER, "/api/v1/things", AS_TABLE, bytes, 256);
        assert_eq!((status, &body[..]), (StatusCode::OK, bytes));
    }
}

/// However a watch is cut into chunks, every event comes out once, and in order.
fn check_watch(stream: &[u8]) {
    let watch = |chunk| through_tables(&LAYER, "/api/v1/things?watch=1", AS_TABLE, stream, chunk).1;
    let body = watch(usize::MAX);
    assert_eq!(watch(1 + stream.len() % 13), body);

    let types = |bytes| {
        let events = serde_json::Deserializer::from_slice(bytes).into_iter::<Value>();
        let type_of = |event: Value| Some(event.as_object()?.get("type")?.as_str()?.to_owned());
        Vec::from_iter(events.map(|event| type_of(event.ok()?)))
    };
    // A row holds its metadata a few levels deeper, which `Value` might not read back.
    let is_shallow = stream.iter().filter(|byte| b"[{".contains(byte)).count() < 120;
    let sent = types(stream);
    if is_shallow && sent.iter().all(Option::is_some) {
        assert_eq!(types(&body), sent);
    }
}
