use http::{Method, Uri};
use kcp_core::{Accept, RequestInfo, Verb};
use serde_json::{Value, json};

use crate::common::{cases, get, text};

fn describe(info: &RequestInfo) -> Value {
    json!({
        "isResourceRequest": info.is_resource_request(),
        "verb": info.verb(),
        "apiGroup": info.api_group(),
        "apiVersion": info.api_version(),
        "namespace": info.namespace().unwrap_or_default(),
        "resource": info.resource(),
        "subresource": info.subresource().unwrap_or_default(),
        "name": info.name().unwrap_or_default(),
        "parts": Vec::from_iter(info.parts()),
        "fieldSelector": info.field_selector().unwrap_or_default(),
        "labelSelector": info.label_selector().unwrap_or_default(),
    })
}

#[test]
fn request_info_agrees_with_kubernetes() {
    for mut case in cases(include_str!("../../vectors/request_info.jsonl")) {
        let mut take = |field| case.as_object_mut().unwrap().remove(field).unwrap();
        let (method, uri) = (take("method"), take("uri"));
        let (method, uri) = (text(&method).parse().unwrap(), text(&uri));
        let mut readings = Vec::new();
        if !uri.starts_with("https:") {
            readings.push(RequestInfo::parse(&method, uri));
        }
        // `Uri` drops a fragment, which Go's server takes for part of the path.
        if !uri.contains('#') {
            readings.extend(uri.parse::<Uri>().map(|uri| RequestInfo::new(&method, &uri)));
        }
        assert!(!readings.is_empty(), "{uri}");
        for reading in readings {
            assert_eq!(
                reading.map_or(json!({"error": true}), |info| describe(&info)),
                case,
                "{method} {uri}"
            );
        }
    }
}

#[test]
fn a_path_that_does_not_decode_is_an_error() {
    for (uri, fault) in [
        ("/api/v1/a%zz", "two hex digits"),
        ("/api/v1/a%2", "two hex digits"),
        ("/a%2z", "two hex digits"),
        ("/api/v1/%ff", "not UTF-8"),
    ] {
        assert!(
            RequestInfo::parse(&Method::GET, uri).unwrap_err().to_string().contains(fault),
            "{uri}"
        );
    }
}

#[test]
fn the_long_s_folds_only_when_all_options_are_well_formed() {
    assert_eq!(get("/api/v1/pods?watch=fal%C5%BFe").verb(), &Verb::List);
    assert_eq!(get("/api/v1/pods?watch=fal%C5%BFe&limit=x").verb(), &Verb::Watch);
    assert_eq!(get("/api/v1/pods?watch=ye%C5%BF").verb(), &Verb::Watch);
}

#[test]
fn taking_an_identity_gives_what_the_bare_path_would() {
    for (with, without, position) in [
        (
            "/api/v1/services:abc?watch=1&labelSelector=a",
            "/api/v1/services?watch=1&labelSelector=a",
            3,
        ),
        ("/apis/g/v/namespaces/w:1/w:abc/w:1/status", "/apis/g/v/namespaces/w:1/w/w:1/status", 6),
        ("/api/v1/watch/namespaces%3Aabc/shop", "/api/v1/watch/namespaces/shop", 4),
    ] {
        let mut info = get(with);
        assert_eq!(info.resource_position(), Some(position));
        assert_eq!(info.take_identity().unwrap().unwrap(), "abc");
        assert_eq!(info, get(without));
        assert_eq!(info.take_identity(), Ok(None));
    }
    assert_eq!(get("/apis/g:abc").resource_position(), None);
}

#[test]
fn an_identity_that_hides_another_resource_is_refused() {
    for uri in [
        "/api/v1/namespaces:abc/shop/secrets",
        "/api/v1/watch:abc/secrets",
        "/api/v1/proxy:abc",
        "/api/v1/.:abc/secrets",
        "/api/v1/namespaces/shop/..:abc/bank/secrets",
        "/api/v1/namespaces/shop/status:abc",
    ] {
        let mut info = get(uri);
        assert!(info.take_identity().is_err(), "{uri}");
        assert_eq!(info, get(uri));
    }
}

#[test]
fn partial_metadata_agrees_with_kcp() {
    for case in cases(include_str!("../../vectors/accept.jsonl")) {
        assert_eq!(
            Accept::new(text(&case["accept"])).asks_for_partial_metadata(),
            case["partialMetadata"],
            "{case}"
        );
    }
}

#[test]
fn media_ranges_give_their_types_and_quality() {
    let accept = Accept::new("application/json;q=0.5, *,junk,text/html;q=NaN");
    let ranges = Vec::from_iter(
        accept.ranges().map(|range| (range.main_type(), range.subtype(), range.quality())),
    );
    assert_eq!(ranges, [("application", "json", 0.5), ("*", "*", 1.0), ("text", "html", 0.0)]);
}

#[test]
fn with_its_identity_taken_a_request_reads_as_one_that_never_had_it() {
    let words = ["watch", "proxy", "namespaces", "status", "finalize", "pods", ""];
    let mut taken = 0;
    for number in 0..words.len().pow(5) {
        let mut segments =
            [0, 1, 2, 3, 4].map(|at| words[number / words.len().pow(at) % words.len()].to_owned());
        let plain = format!("/api/v1/{}", segments.join("/"));
        for at in 0..3 {
            segments[at].push_str(":abc");
            let sent = format!("/api/v1/{}", segments.join("/"));
            segments[at].truncate(segments[at].len() - 4);
            let Ok(mut info) = RequestInfo::parse(&Method::POST, &sent) else { continue };
            if let Ok(Some(_)) = info.take_identity() {
                assert_eq!(info, RequestInfo::parse(&Method::POST, &plain).unwrap(), "{sent}");
                taken += 1;
            }
        }
    }
    assert!(taken > 10_000, "{taken}");
}
