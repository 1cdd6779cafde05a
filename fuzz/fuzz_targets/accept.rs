//! The `Accept` header, and what the table layer makes of it. The input is the header's value.
#![no_main]

use std::sync::LazyLock;

use http::{HeaderValue, StatusCode};
use kcp_core::{Accept, MediaRange};
use kcp_fuzz::{now, through_tables};
use kcp_handlers::table::{TableLayer, TableProvider};
use serde_json::Value;

const PARAMS: [&str; 4] = ["as", "g", "v", "q"];
const LIST: &[u8] = br#"{"apiVersion":"v1","kind":"PodList","items":[]}"#;

static LAYER: LazyLock<TableLayer> = LazyLock::new(|| TableLayer::new(TableProvider::new(), now));

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let header = String::from_utf8_lossy(data);
    let accept = Accept::new(&header);
    let found: Vec<_> = accept.ranges().map(facts).collect();
    assert_eq!(found, Vec::from_iter(header.split(',').filter_map(model)));
    assert!(accept.ranges().all(|range| range.quality().is_finite()));

    let partial = [Some("PartialObjectMetadata"), Some("PartialObjectMetadataList")];
    let asks = found.iter().any(|(_, [form, ..])| partial.contains(form));
    assert_eq!(accept.asks_for_partial_metadata(), asks);

    if let Some(value) = HeaderValue::from_bytes(data).ok().filter(|_| data.is_ascii()) {
        check_negotiation(accept, value);
    }
});

/// The type and subtype, and the value of each of `PARAMS`.
type Facts<'a> = ([&'a str; 2], [Option<&'a str>; 4]);

fn facts(range: MediaRange<'_>) -> Facts<'_> {
    ([range.main_type(), range.subtype()], PARAMS.map(|name| range.param(name)))
}

fn pieces(text: &str, separator: char) -> Vec<&str> {
    let text = text.strip_suffix(separator).unwrap_or(text);
    text.split(separator).map(|piece| piece.trim_matches(' ')).collect()
}

fn model(entry: &str) -> Option<Facts<'_>> {
    let mut parts = entry.trim_matches(' ').split(';');
    let types = match pieces(parts.next()?, '/')[..] {
        ["*"] => ["*", "*"],
        [main, sub] => [main, sub],
        _ => return None,
    };
    let mut values = [None; 4];
    for param in parts {
        if let [key, value] = pieces(param, '=')[..]
            && let Some(at) = PARAMS.iter().position(|name| *name == key)
        {
            values[at] = Some(value);
        }
    }
    Some((types, values))
}

/// A list comes in the first of the most wanted forms that it can take.
fn check_negotiation(accept: Accept<'_>, header: HeaderValue) {
    let mut offers: Vec<_> = accept
        .ranges()
        .filter(|range| range.quality() > 0.0)
        .filter_map(|range| Some((range.quality(), answer_to(range)?)))
        .collect();
    offers.sort_by(|(a, _), (b, _)| b.total_cmp(a));

    let (status, body) = through_tables(&LAYER, "/api/v1/pods", header, LIST, usize::MAX);
    let body: Value = serde_json::from_slice(&body).unwrap();
    let found =
        format!("{} {}", body["apiVersion"].as_str().unwrap(), body["kind"].as_str().unwrap());
    match offers.first() {
        Some((_, best)) => assert_eq!((status, &found), (StatusCode::OK, best)),
        None if status == StatusCode::OK => assert_eq!(found, "v1 PodList"),
        None => {
            assert!(accept.asks_for_partial_metadata());
            assert_eq!((status, found.as_str()), (StatusCode::NOT_ACCEPTABLE, "v1 Status"));
        }
    }
}

fn answer_to(range: MediaRange<'_>) -> Option<String> {
    let (["application", "json" | "*"] | ["*", "*"], params) = facts(range) else { return None };
    match params {
        [None, ..] => Some("v1 PodList".into()),
        [
            Some(kind @ ("Table" | "PartialObjectMetadataList")),
            Some("meta.k8s.io"),
            Some(version @ ("v1" | "v1beta1")),
            _,
        ] => Some(format!("meta.k8s.io/{version} {kind}")),
        _ => None,
    }
}
