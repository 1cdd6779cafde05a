//! Files as people bring them. The right values are kube-apiserver 1.34's and Skupper's.

use kcp_examples::testing::{Output, explain};
use serde_json::json;

fn on(file: &str, args: &[&str]) -> Output {
    let file = format!("{}/tests/explain/{file}.yaml", env!("CARGO_MANIFEST_DIR"));
    explain(&[&["-o", "json"], args, &["-f", &file]].concat(), "")
}

#[test]
fn columns_show_what_kube_apiserver_shows() {
    for (file, cells) in [
        ("empty-index", json!(["one", r#"["north","south"]"#, "north", null])),
        ("bare-word", json!(["one", null, "hall"])),
        ("nested-float", json!(["one", r#"{"high":1,"low":0.5}"#, "[2,0.000001]"])),
    ] {
        assert_eq!(on(file, &["table"]).json()["rows"][0]["cells"], cells, "{file}");
    }
}

#[test]
fn a_crd_that_matches_no_object_gets_a_warning() {
    assert!(
        on("crd-kind-case", &["table"])
            .stderr
            .contains(r#"no object has its group and its kind "DIAL""#)
    );
}

#[test]
fn a_field_of_the_wrong_type_is_no_silent_zero() {
    let table = |kind: &str, rest: &str| {
        explain(&["table", "-f", "-"], format!("{kind}\nmetadata: {{name: a}}\n{rest}"))
    };
    let (deployment, job) =
        ("apiVersion: apps/v1\nkind: Deployment", "apiVersion: batch/v1\nkind: CronJob");
    for (kind, rest, words) in [
        (deployment, "spec: {replicas: '3'}", r#"spec.replicas: must be a whole number, not "3""#),
        (
            deployment,
            "status: {readyReplicas: 1.5}",
            "status.readyReplicas: must be a whole number",
        ),
        (job, "spec: {suspend: 'true'}", "spec.suspend: must be true or false"),
    ] {
        table(kind, rest).fails(words);
    }
    assert!(table(deployment, "spec: {replicas: 1, paused: x}").success().contains("0/1"));
}

#[test]
fn an_annotation_with_no_value_is_empty() {
    let converted = on("null-annotation", &["clusters", "--convert", "m"]).json();
    assert_eq!(converted["items"][0]["metadata"]["annotations"], json!({"example.com/note": ""}));
    on("null-annotation", &["van"]).success();
    on("null-annotation", &["route", "GET", "/clusters/root/api"]).success();
}

#[test]
fn the_site_that_runs_wins_over_one_in_error() {
    let chosen = on("van-active-site", &["van"]).json().to_string();
    assert!(chosen.contains("west") && !chosen.contains("Site \\\"east"), "{chosen}");
}

#[test]
fn v1alpha2_is_written_on_request_for_a_manager_whose_name_is_a_label_value() {
    let convert = |manager| {
        on("profile-v1alpha2", &["clusters", "--convert", manager, "--profile-version", "v1alpha2"])
    };
    let items = convert("fleet").json()["items"].take();
    assert_eq!(
        [&items[0]["apiVersion"], &items[1]["kind"]],
        ["multicluster.x-k8s.io/v1alpha2", "Cluster"]
    );
    convert("My Fleet").fails(r#""My Fleet""#);
}

#[test]
fn a_tenants_cluster_and_an_ipv6_only_endpoint_are_losses() {
    let cluster = json!({
        "apiVersion": "clusterregistry.k8s.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": "prod", "annotations": {"kcp.io/cluster": "tenant-a"}},
        "spec": {"kubernetesApiEndpoints": {"serverEndpoints": [{"clientCIDR": "::/0", "serverAddress": "a.example"}]}},
    });
    let warnings = explain(&["clusters", "--convert", "m", "-f", "-"], cluster.to_string()).stderr;
    assert!(
        warnings.contains("another tenant's") && warnings.contains("[0].clientCIDR"),
        "{warnings}"
    );
}
