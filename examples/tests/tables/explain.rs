//! `explain table`

use kcp_examples::testing::explain;
use serde_json::json;

use crate::tables::FOLDER;

const NOW: &str = "--now=2026-01-01T00:00:00Z";
const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, creationTimestamp: 2025-12-29T21:00:00Z}
spec:
  selector: {matchLabels: {app: web}}
  template: {spec: {containers: [{name: nginx, image: 'nginx:1'}]}}
";

#[test]
fn text_is_what_kubectl_prints() {
    assert_eq!(
        explain(&["table", NOW, "-f", "-"], DEPLOYMENT).success(),
        "NAME   READY   UP-TO-DATE   AVAILABLE   AGE\nweb    0/1     0            0           2d3h\n"
    );
    let wide = explain(&["table", NOW, "--wide", "-f", "-"], DEPLOYMENT).success();
    assert!(wide.ends_with("2d3h   nginx        nginx:1   app=web\n"), "{wide}");
}

#[test]
fn json_is_a_table_with_every_column() {
    let table = explain(&["-o", "json", "table", NOW, "-f", "-"], DEPLOYMENT).json();
    assert_eq!((&table["apiVersion"], &table["kind"]), (&json!("meta.k8s.io/v1"), &json!("Table")));
    assert_eq!(
        table["rows"][0]["cells"],
        json!(["web", "0/1", 0, 0, "2d3h", "nginx", "nginx:1", "app=web"])
    );
}

#[test]
fn a_crd_gives_columns_to_the_objects_beside_it() {
    let text = explain(&["table", "-f", &format!("{FOLDER}/widgets.yaml")], "").success();
    let lines: Vec<Vec<_>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        lines[..3],
        [&["NAME", "READY", "SIZE", "AGE"][..], &["bare"], &["full", "True", "3"]]
    );
}

#[test]
fn a_crd_alone_is_an_object_like_any_other() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: c}}";
    assert_eq!(
        explain(&["table", "-f", "-"], crd).success(),
        "NAME   CREATED AT\nc      <unknown>\n"
    );
}

#[test]
fn a_bad_column_is_named_with_its_crd() {
    let widgets = std::fs::read_to_string(format!("{FOLDER}/widgets.yaml")).unwrap();
    let error =
        explain(&["table", "-f", "-"], widgets.replace("jsonPath: .spec.size", "jsonPath: size"))
            .failure();
    assert!(error.contains("widgets.example.com"), "{error}");
    assert!(error.contains("spec.versions[1].additionalPrinterColumns[1].jsonPath"), "{error}");
}

#[test]
fn two_kinds_are_refused_by_name() {
    let both = format!("{DEPLOYMENT}---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}}}");
    let error = explain(&["table", "-f", "-"], both).failure();
    assert!(error.contains(r#"Deployment "web""#) && error.contains(r#"Secret "s""#), "{error}");
}

#[test]
fn no_objects_make_an_empty_table() {
    assert_eq!(
        explain(&["-o", "json", "table", "-f", "-"], "# nothing\n").json()["rows"],
        json!([])
    );
}

#[test]
fn a_cell_cannot_drive_the_terminal() {
    let lease = r#"{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"holderIdentity": "\u001b[2J\n"}}"#;
    assert!(explain(&["table", "-f", "-"], lease).success().contains(r"\u{1b}[2J\n"));
}
