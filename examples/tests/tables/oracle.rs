//! Our tables beside a real kube-apiserver's.

use std::time::{Duration, SystemTime};

use kcp_examples::testing::eventually_async;
use kcp_handlers::table::{Column, Row, Table, TableProvider};
use serde_json::{Value, json};

use crate::common::{Caller, MERGE, kube_admin, name, text, version};
use crate::tables::{built_in_kinds, pods, read, widgets};

pub const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

/// Where objects like this one are created. It waits for a new CRD to be served.
async fn collection(api: &Caller, object: &Value) -> String {
    let root = root(text(&object["apiVersion"]));
    let resource = eventually_async("discovery", async || {
        let discovery = api.get(&root).await.body;
        discovery["resources"].as_array()?.iter().find(|r| r["kind"] == object["kind"]).cloned()
    })
    .await;
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
    match resource["namespaced"] == true {
        true => format!("{root}/namespaces/{namespace}/{}", text(&resource["name"])),
        false => format!("{root}/{}", text(&resource["name"])),
    }
}

/// Brings the server to hold `objects`, their statuses and deletions included.
pub async fn create(api: &Caller, objects: &[Value]) {
    let place = ["/apiVersion", "/kind", "/metadata/namespace"];
    for alike in objects.chunk_by(|a, b| place.iter().all(|p| a.pointer(p) == b.pointer(p))) {
        let collection = collection(api, &alike[0]).await;
        for mut object in alike.iter().cloned() {
            let path = format!("{collection}/{}", name(&object));
            let deleted = !object["metadata"]["deletionTimestamp"].take().is_null();
            if deleted {
                object["metadata"]["finalizers"] = json!(["example.com/held"]);
            }
            let status = object.as_object_mut().unwrap().remove("status");
            api.post(&collection, object.clone()).await.ok();
            if let Some(status) = status {
                if object["kind"] == "CertificateSigningRequest" {
                    let decision = json!({"status": {"conditions": status["conditions"]}});
                    api.patch(&format!("{path}/approval"), MERGE, decision).await.ok();
                }
                api.patch(&format!("{path}/status"), MERGE, json!({"status": status})).await.ok();
            }
            if deleted {
                api.delete(&path).await.ok();
            }
        }
    }
}

/// How our table of `path` differs from the server's. It must have rows.
async fn compare(api: &Caller, provider: &TableProvider, path: &str) -> Vec<String> {
    // The server changes some objects itself, so ask until both answers show the same ones.
    let (theirs, ours) = eventually_async(path, async || {
        let plain = api.get(path).await.ok();
        let before = SystemTime::now();
        let theirs = api.get_as(path, TABLE).await.ok();
        // Our tables for every second in which the server may have read its clock.
        let seconds = 0..=before.elapsed().unwrap().as_secs();
        let times = seconds.map(|s| before + Duration::from_secs(s)).chain([SystemTime::now()]);
        let ours: Vec<_> = times.map(|now| provider.convert(&plain, now).unwrap()).collect();
        let theirs: Table = serde_json::from_value(theirs).unwrap();
        (revisions(&theirs) == revisions(&ours[0])).then_some((theirs, ours))
    })
    .await;
    assert!(!theirs.rows.is_empty(), "{path} has nothing to compare");
    assert_eq!(shape(&ours[0]), shape(&theirs), "{path}");

    let reasons = |row: &Row| {
        Vec::from_iter(row.conditions.iter().map(|c| (c.type_.clone(), c.status, c.reason.clone())))
    };
    let mut found = Vec::new();
    for (index, row) in theirs.rows.iter().enumerate() {
        let candidates = || ours.iter().map(|table| &table.rows[index]);
        let cell_agrees = |(at, cell)| candidates().any(|own| own.cells.get(at) == Some(cell));
        let own = &ours[0].rows[index];
        // An IPAddress has one cell more than it has columns.
        let cells = row.cells.iter().take(theirs.column_definitions.len());
        if !cells.enumerate().all(cell_agrees) || reasons(own) != reasons(row) {
            let [own, row] = [own, row].map(|it| json!(it.cells));
            found.push(format!("{path}\n  ours:   {own}\n  theirs: {row}"));
        }
    }
    found
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" })
}

fn revisions(table: &Table) -> Vec<&str> {
    let mut revisions = Vec::from_iter(table.rows.iter().flat_map(|row| &row.object).map(version));
    revisions.sort_unstable();
    revisions
}

/// The descriptions are our own.
fn shape(table: &Table) -> Vec<Column> {
    table.column_definitions.iter().map(|column| column.clone().with_description("")).collect()
}

#[tokio::test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn built_in_kinds_have_the_cells_of_kube_apiserver() {
    let (api, provider) = (kube_admin(), TableProvider::new());
    let manifests = read("objects");
    create(&api, &[manifests.clone(), pods::generate(250)].concat()).await;

    // To list ComponentStatuses, the server would dial the components.
    let kinds = built_in_kinds().filter(|(_, kind)| kind["kind"] != "ComponentStatus");
    let lists =
        kinds.map(|(version, kind)| format!("{}/{}", root(&version), text(&kind["resource"])));
    let others = [
        "/apis/rbac.authorization.k8s.io/v1/roles",
        "/api/v1/namespaces/default/pods/crashing",
        "/apis/apps/v1/namespaces/default/deployments/rolling/scale",
    ];
    let mut differences = Vec::new();
    for path in lists.chain(others.map(String::from)) {
        differences.extend(compare(&api, &provider, &path).await);
    }

    // Without the defaults that the server fills in, a manifest still prints the same.
    for mut manifest in manifests {
        let path = format!("{}/{}", collection(&api, &manifest).await, name(&manifest));
        let (stored, now) = (api.get(&path).await.ok(), SystemTime::now());
        manifest["metadata"]["creationTimestamp"] = stored["metadata"]["creationTimestamp"].clone();
        let [plain, filled] =
            [manifest, stored].map(|o| json!(provider.convert(&o, now).unwrap().rows[0].cells));
        if plain != filled {
            differences.push(format!("{path}\n  manifest: {plain}\n  stored:   {filled}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn crd_columns_have_the_cells_of_kube_apiserver() {
    let (api, (crd, objects)) = (kube_admin(), widgets());
    let provider = TableProvider::new().with_crd(&crd).unwrap();
    create(&api, &[vec![crd], objects].concat()).await;
    let mut differences = compare(&api, &provider, "/apis/example.com/v1/widgets").await;
    differences.extend(compare(&api, &provider, "/apis/example.com/v2/widgets").await);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
