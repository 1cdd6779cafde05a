//! `explain route`, run as a program.

use kcp_examples::testing::{Output, explain};
use serde_json::{Value, json};

const SAMPLE: &str = include_str!("../../explain/workspaces.yaml");

fn route(objects: impl AsRef<[u8]>, method: &str, uri: &str) -> Output {
    explain(&["-o", "json", "route", "-f", "-", method, uri], objects)
}

/// The fields that are set, on one line.
fn summary(objects: impl AsRef<[u8]>, request: &str) -> String {
    let (method, uri) = request.split_once(' ').unwrap();
    let answer = route(objects, method, uri).json();
    let fields = ["decision", "code", "cluster", "url"].map(|field| &answer[field]);
    let set = fields.iter().filter(|value| !value.is_null()).map(|value| value.to_string());
    set.collect::<Vec<_>>().join(" ").replace('"', "")
}

#[test]
fn every_route_vector_gets_kcps_answer() {
    for line in include_str!("../../../kcp-core/tests/vectors/routes.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let objects = json!({"apiVersion": "v1", "kind": "List", "items": case["objects"]});
        for expected in case["requests"].as_array().unwrap() {
            let uri = expected["uri"].as_str().unwrap();
            let answer = route(objects.to_string(), "GET", uri).json();
            for field in ["decision", "url", "code"] {
                assert_eq!(answer[field], expected[field], "{field} of {uri} in {objects}");
            }
        }
    }
}

#[test]
fn each_kind_of_workspace_gets_its_decision() {
    for (request, expected) in [
        ("GET /clusters/root:org/api", "serve 2x7k9q"),
        ("GET https://any.test/clusters/root:latest/api", "serve 2x7k9q"),
        ("GET /clusters/%2A/api/v1/pods", "serve *"),
        (
            "GET /clusters/root:latest:team/api?x=1",
            "proxy kvdk2s https://east.example.com:6443/clusters/kvdk2s/api?x=1",
        ),
        ("GET /clusters/root:edge/api", "proxy https://lisbon.example.com/api"),
        ("GET /clusters/root:compute/api/v1/pods", "proxy https://compute.example.com/api/v1/pods"),
        ("GET /clusters/root:compute/api/v1/secrets", "serve 2x7k9q"),
        (
            "GET /clusters/root:moved:a/api?x",
            "redirect 301 https://kcp.example.com/clusters/root:new:a/api?x",
        ),
        (
            "POST /clusters/root:moved/api",
            "redirect 308 https://kcp.example.com/clusters/root:new/api",
        ),
        ("GET /clusters/root:nope/api", "refuse 403"),
        ("GET /clusters/root:edge:child/api", "refuse 403"),
        ("GET /clusters/root:edge/clusters/root/api", "refuse 400"),
        ("GET /clusters/Root/api", "refuse 400"),
        ("GET /api", "refuse 400"),
        ("GET /clusters/root/metrics", "refuse 404"),
        ("DELETE /clusters/*/api/v1/pods", "refuse 405"),
    ] {
        assert_eq!(summary(SAMPLE, request), expected, "{request}");
    }
}

#[test]
fn people_get_columns_and_the_steps() {
    let text = explain(&["route", "-f", "-", "GET", "/clusters/root:latest/api"], SAMPLE).success();
    assert!(text.starts_with("decision   serve\ncluster    2x7k9q\nsteps      "), "{text}");
    assert!(text.contains("latest in root links to root:org\n           "), "{text}");
}

#[test]
fn a_mounted_object_counts_only_if_the_files_hold_that_very_one() {
    let stale = SAMPLE.replace("  mount:\n    ref:", "  URL: https://old.test\n  mount:\n    ref:");
    let name = "metadata:\n  name: lisbon\n";
    for (from, to, expected) in [
        (
            name,
            "metadata:\n  name: lisbon\n  namespace: default\n",
            "proxy https://lisbon.example.com/api",
        ),
        (name, "metadata:\n  name: lisbon\n  namespace: other\n", "proxy https://old.test/api"),
        (
            name,
            "metadata: {name: lisbon, annotations: {kcp.io/cluster: x}}\n",
            "proxy https://old.test/api",
        ),
        ("example.com/v1\nkind: Edge", "other.io/v1\nkind: Edge", "proxy https://old.test/api"),
        ("lisbon.example.com\n  phase: Ready", "lisbon.example.com\n  phase: Lost", "refuse 503"),
        ("https://lisbon", "http://lisbon", "refuse 503"),
    ] {
        assert_eq!(
            summary(stale.replace(from, to), "GET /clusters/root:edge/api"),
            expected,
            "{to}"
        );
    }
}

#[test]
fn a_registry_cluster_gives_its_endpoint() {
    let api_version = kcp_registry::Cluster::API_VERSION;
    let objects = format!(
        "{SAMPLE}---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {{name: prod}}
spec: {{mount: {{ref: {{apiVersion: {api_version}, kind: Cluster, name: prod}}}}}}
---
apiVersion: {api_version}
kind: Cluster
metadata: {{name: prod}}
spec:
  kubernetesApiEndpoints:
    serverEndpoints: [{{clientCIDR: 0.0.0.0/0, serverAddress: 'prod.test:6443'}}]
"
    );
    assert_eq!(summary(objects, "GET /clusters/root:prod/api"), "proxy https://prod.test:6443/api");
}

#[test]
fn the_sample_reads_alike_however_it_was_saved() {
    let unrelated = "---\n{apiVersion: other.io/v1, kind: Workspace, metadata: 5}\n";
    let utf16 = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    for objects in [
        Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)),
        SAMPLE.rsplit("---\n").collect::<Vec<_>>().join("---\n").into(),
        format!("{SAMPLE}{unrelated}---\n{SAMPLE}").into(),
    ] {
        let answer = summary(objects, "GET /clusters/root:edge/api");
        assert_eq!(answer, "proxy https://lisbon.example.com/api");
    }
}

#[test]
fn what_may_not_be_read_as_it_was_meant_gets_a_warning() {
    assert_eq!(route(SAMPLE, "GET", "/clusters/root").stderr, "");
    for (objects, warning) in [
        (String::new(), "hold no objects"),
        (
            SAMPLE.replace("tenancy.kcp.io", "tenancy.kcp.dev"),
            "tenancy.kcp.dev/v1alpha1 is not read",
        ),
        (
            SAMPLE.replace("Ready", "unavailable"),
            r#"status.phase: "unavailable" is taken as Ready"#,
        ),
    ] {
        let output = route(objects, "GET", "/clusters/root");
        assert!(output.code == Some(0) && output.stderr.contains(warning), "{output}");
    }
}

#[test]
fn a_bad_object_is_named_with_its_field() {
    for (from, to, cause) in [
        (
            "  cluster: kvdk2s\nstatus",
            "  cluster: A\nstatus",
            r#"Workspace "team": spec.cluster: "#,
        ),
        ("name: team", "name: Team", r#"Workspace "Team": metadata.name: "#),
        ("baseURL", "baseUrl", r#"Shard "east": spec.baseURL: "#),
        ("name: cluster", "name: root", r#"LogicalCluster "root": metadata.name: "#),
        ("name: org", "title: org", "Workspace (number 5 in the file): metadata.name: is missing"),
    ] {
        let error = route(SAMPLE.replace(from, to), "GET", "/clusters/root").failure();
        assert!(error.starts_with(&format!("error: standard input: {cause}")), "{error}");
    }
}

#[test]
fn objects_may_be_spread_over_several_files() {
    let (first, rest) = SAMPLE
        .split_at(SAMPLE[..SAMPLE.find("kind: Edge\nmetadata").unwrap()].rfind("---").unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, first).unwrap();
    let file = file.path().to_str().unwrap();
    let uri = "/clusters/root:edge/api";
    let both = explain(&["-o", "json", "route", "-f", file, "-f", "-", "GET", uri], rest).json();
    assert_eq!(both["url"], "https://lisbon.example.com/api");
    for part in [first, rest] {
        assert_ne!(route(part, "GET", uri).json(), both);
    }
}

#[test]
fn phases_and_kcps_shard_annotation_are_read() {
    let (phases, shards) =
        (include_str!("route-phases.yaml"), include_str!("shard-annotation.yaml"));
    for (objects, path, expected) in [
        (phases, "off", "refuse 403"),
        (phases, "down", "refuse 403"),
        (phases, "edge", "proxy https://edge.example.com/api"),
        (shards, "far", "proxy far1 https://beta.example.com:6443/clusters/far1/api"),
    ] {
        assert_eq!(summary(objects, &format!("GET /clusters/root:{path}/api")), expected);
    }
}

#[test]
fn a_redirect_into_a_loop_is_refused() {
    let circle = "{apiVersion: tenancy.kcp.io/v1alpha1, kind: Workspace, metadata: {name: r}, \
                  spec: {URL: '/clusters/root:r', mount: {type: Redirect}}}";
    let objects = format!("{SAMPLE}---\n{circle}");
    assert_eq!(summary(objects, "GET /clusters/root:r/api"), "refuse 508");
}
