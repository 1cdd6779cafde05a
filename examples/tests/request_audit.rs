//! Our reading of a request against a real kube-apiserver's, as its audit log records it.

use std::collections::{BTreeSet, HashMap};

use http::{Method, Request};
use kcp_core::{RequestInfo, testing::Runner};
use kcp_examples::testing::{KubeApiserver, eventually_async};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

const CASES: u32 = 600;

/// Mostly the shapes of the API, filled with words that mean something in another place.
fn requests() -> impl Strategy<Value = (Method, String)> {
    let method = select(&[
        "GET", "GET", "GET", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "DELETE", "OPTIONS",
    ]);
    let root = select(&[
        "/api/v1",
        "/api/v1",
        "/apis/apps/v1",
        "/apis/example.com/v2",
        "/api",
        "/apis",
        "//api/v1",
        "/%61pi/v1",
        "/API/v1",
        "/openapi",
    ]);
    let scope = select(&[
        "",
        "",
        "",
        "/namespaces/shop",
        "/namespaces/shop",
        "/namespaces",
        "/namespaces/",
        "/watch",
        "/watch/namespaces/shop",
        "/proxy",
        "/proxy/namespaces/shop",
    ]);
    let word = select(&[
        "/pods",
        "/pods",
        "/widgets:id",
        "/web",
        "/status",
        "/finalize",
        "/namespaces",
        "/watch",
        "/proxy",
        "/clusters",
        "/a%2Fb",
        "/caf%C3%A9",
        "/a+b%20c",
        "/%252F",
        "/",
        "/..",
    ]);
    let parameter = select(&[
        "watch",
        "watch=1",
        "watch=true",
        "watch=0",
        "watch=FALSE",
        "watch=",
        "Watch=1",
        "w%61tch=1",
        "fieldSelector=metadata.name%3Dweb",
        "fieldSelector=metadata.name==web,a=b",
        "fieldSelector=metadata.name!%3Dweb",
        "fieldSelector=metadata.name=..",
        "fieldSelector=metadata.name=a%5C,b",
        "fieldSelector=broken",
        "labelSelector=a+in+(b)",
        "labelSelector=%21%21",
        "limit=5",
        "limit=x",
        "timeoutSeconds=x",
        "a=1;watch=1",
        "%zz",
    ]);
    let words =
        prop_oneof![prop::collection::vec(word.clone(), 1), prop::collection::vec(word, 0..5)];
    (method, root, scope, words, prop::collection::vec(parameter, 0..3)).prop_map(
        |(method, root, scope, words, query)| {
            let mark = if query.is_empty() { "" } else { "?" };
            let uri = [root, scope, &words.concat(), mark, &query.join("&")].concat();
            (method.parse().unwrap(), uri)
        },
    )
}

const FIELDS: [&str; 6] =
    ["apiGroup", "apiVersion", "namespace", "resource", "subresource", "name"];

fn ours(info: &RequestInfo) -> Value {
    let [namespace, subresource, name] =
        [info.namespace(), info.subresource(), info.name()].map(Option::unwrap_or_default);
    let object =
        [info.api_group(), info.api_version(), namespace, info.resource(), subresource, name];
    json!([info.verb().as_str(), info.is_resource_request().then_some(object)])
}

fn theirs(event: &Value) -> Value {
    let object = event.get("objectRef");
    let object =
        object.map(|object| FIELDS.map(|field| object[field].as_str().unwrap_or_default()));
    json!([event["verb"], object])
}

#[tokio::test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn request_info_agrees_with_the_audit_log() {
    let server = KubeApiserver::start();
    // She has no role, so no request has any effect.
    let client = server.client("alice");

    let mut expected = Vec::new();
    for (number, (method, uri)) in Runner::new().cases(CASES).generate(requests()).enumerate() {
        let (id, case) = (format!("case-{number}"), format!("{method} {uri}"));
        let request = Request::builder().method(&method).uri(&uri).header("audit-id", &id);
        let status = client.send(request.body(Vec::new().into()).unwrap()).await.unwrap().status();
        // What it cannot read it answers with 500, before the audit.
        match RequestInfo::parse(&method, &uri) {
            Ok(info) => {
                assert_ne!(status, 500, "only we can read {case}");
                expected.push((id, case, info));
            }
            Err(error) => assert_eq!(status, 500, "only we cannot read {case}: {error}"),
        }
    }

    let logged = eventually_async("every request's audit event", async || {
        let events = server.audit_events().into_iter();
        let logged: HashMap<_, _> =
            events.map(|event| (event["auditID"].as_str().unwrap().to_owned(), event)).collect();
        expected.iter().all(|(id, ..)| logged.contains_key(id)).then_some(logged)
    })
    .await;
    let differences: Vec<_> = (expected.iter())
        .map(|(id, case, info)| (case, ours(info), theirs(&logged[id])))
        .filter(|(_, ours, theirs)| ours != theirs)
        .map(|(case, ours, theirs)| format!("{case}\n  ours   {ours}\n  theirs {theirs}"))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    let verbs: BTreeSet<_> = expected.iter().map(|(.., info)| info.verb().as_str()).collect();
    for verb in "get list watch create update patch delete deletecollection proxy post".split(' ') {
        assert!(verbs.contains(verb), "no generated request has the verb {verb}");
    }
}
