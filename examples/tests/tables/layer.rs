//! The layer, in front of a real kube-apiserver's plain JSON, beside that server's own conversions.

use std::time::SystemTime;

use futures_util::{AsyncBufReadExt, TryStreamExt};
use http::{Request, header};
use kcp_handlers::table::{TableLayer, TableProvider};
use kube::{Client, client::Body};
use serde_json::{Value, json};
use tower::ServiceBuilder;

use crate::common::{Caller, Reply, kube_admin, version};
use crate::tables::oracle::{TABLE, create};

/// Templates have no `Age`, so that whole answers can be compared.
const TEMPLATES: &str = "/api/v1/namespaces/kube-public/podtemplates";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const OLD_TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1beta1";

fn through_the_layer(Caller(client): Caller) -> Caller {
    let service = ServiceBuilder::new()
        .layer(TableLayer::new(TableProvider::new(), SystemTime::now))
        .service_fn(move |request: Request<Body>| {
            assert_eq!(request.headers()[header::ACCEPT], "application/json");
            let client = client.clone();
            async move { client.send(request).await }
        });
    Caller(Client::new(service, "default"))
}

/// The descriptions are our own.
fn without_descriptions(mut table: Value) -> Value {
    let columns = table.get_mut("columnDefinitions").and_then(Value::as_array_mut);
    columns.into_iter().flatten().for_each(|column| column["description"] = Value::Null);
    table
}

async fn first_events(api: &Caller, accept: &str) -> Vec<(Value, Value)> {
    let request = Request::get(format!("{TEMPLATES}?watch=1")).header(header::ACCEPT, accept);
    let mut lines = api.0.request_stream(request.body(Vec::new()).unwrap()).await.unwrap().lines();
    let mut events = Vec::new();
    for _ in 0..3 {
        let mut event: Value =
            serde_json::from_str(&lines.try_next().await.unwrap().unwrap()).unwrap();
        events.push((event["type"].take(), without_descriptions(event["object"].take())));
    }
    events
}

#[tokio::test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn the_layer_answers_as_kube_apiserver_does() {
    let real = kube_admin();
    let ours = through_the_layer(real.clone());
    let templates = ["a", "b", "c"].map(|name| {
        json!({
            "apiVersion": "v1",
            "kind": "PodTemplate",
            "metadata": {"name": name, "namespace": "kube-public"},
            "template": {"spec": {"containers": [{"name": name, "image": "i"}]}},
        })
    });
    create(&real, &templates).await;

    // Other tests write meanwhile, so every list is of this one revision.
    let table = real.get_as(TEMPLATES, TABLE).await.ok();
    let list = format!("?resourceVersionMatch=Exact&resourceVersion={}", version(&table));
    let cases = [
        (TABLE, list.clone()),
        (TABLE, format!("{list}&limit=2")),
        (TABLE, format!("{list}&labelSelector=none")),
        (TABLE, format!("{list}&includeObject=Object")),
        (TABLE, format!("{list}&includeObject=None")),
        (TABLE, format!("{list}&includeObject=object")),
        (TABLE, "/a".into()),
        (TABLE, "/missing".into()),
        (OLD_TABLE, list.clone()),
        (METADATA, "/a".into()),
        (METADATA, list.clone()),
        (METADATA_LIST, "/a".into()),
        (METADATA_LIST, format!("{list}&limit=2")),
    ];
    for (accept, rest) in cases {
        let answer = async |api: &Caller| {
            let Reply { code, body, .. } = api.get_as(&format!("{TEMPLATES}{rest}"), accept).await;
            match code {
                200 => without_descriptions(body),
                _ => json!([code, body["code"], body["reason"]]),
            }
        };
        assert_eq!(answer(&ours).await, answer(&real).await, "{rest} as {accept}");
    }
    for accept in [TABLE, METADATA] {
        let events = first_events(&ours, accept).await;
        assert_eq!(events, first_events(&real, accept).await, "{accept}");
    }
}
