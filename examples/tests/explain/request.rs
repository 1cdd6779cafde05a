//! `explain path`, `explain request`, and what all commands share, run as a program.

use kcp_examples::testing::{Output, example, explain};
use serde_json::{Value, json};

fn as_json(args: &[&str]) -> Output {
    explain(&[&["-o", "json"], args].concat(), "")
}

#[test]
fn every_path_vector_gets_its_parts_or_an_error() {
    for line in include_str!("../../../kcp-core/tests/vectors/paths.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let input = case["input"].as_str().unwrap();
        if input.contains('\0') {
            // No program can be given this as an argument.
            continue;
        }
        let output = as_json(&["path", "--", input]);
        if case["valid"] == false {
            assert!(output.failure().starts_with("error: invalid"), "{case}");
            continue;
        }
        let answer = output.json();
        for field in ["name", "parent", "base"].into_iter().filter(|f| case.get(f).is_some()) {
            assert_eq!(answer[field], case[field], "{field} of {case}");
        }
    }
}

#[test]
fn a_request_is_taken_apart() {
    let uri = "/clusters/%2A/apis/g.io/v1/namespaces/shop/widgets:id?watch=1&labelSelector=a%3Db";
    let expected = json!({
        "cluster": "*", "path": "/apis/g.io/v1/namespaces/shop/widgets", "isResourceRequest": true,
        "verb": "watch", "apiGroup": "g.io", "apiVersion": "v1", "namespace": "shop",
        "resource": "widgets", "subresource": null, "name": null, "identity": "id",
        "labelSelector": "a=b", "fieldSelector": null,
    });
    assert_eq!(as_json(&["request", "GET", uri]).json(), expected);

    let unscoped = as_json(&["request", "PUT", "/apis/g/v/clusters/x/status"]).json();
    let fields = ["cluster", "verb", "resource", "name", "subresource"].map(|f| &unscoped[f]);
    assert_eq!(json!(fields), json!([null, "update", "clusters", "x", "status"]));
}

#[test]
fn a_lower_case_method_is_read_as_a_server_would_with_a_warning() {
    let output = as_json(&["request", "get", "/api/v1/pods"]);
    assert_eq!(output.stderr, "warning: to a server, get is not GET\n");
    assert_eq!(output.json()["verb"], "");
}

#[test]
fn a_refused_request_gives_its_status_and_exit_1() {
    for (method, uri, code) in [
        ("GET", "/clusters/a%2Fb/api", 400),
        ("GET", "/clusters/*/api/v1/services:", 400),
        ("GET", "/clusters/root/metrics", 404),
        ("DELETE", "/clusters/*/api/v1/watch/pods", 405),
    ] {
        let output = as_json(&["request", method, uri]);
        let status: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!((&status["kind"], &status["code"]), (&json!("Status"), &json!(code)));
        output.fails(status["message"].as_str().unwrap());
    }
}

#[test]
fn bad_input_exits_1_with_its_cause_and_prints_no_answer() {
    for (args, cause) in [
        (&["request", "G T", "/api"][..], "cannot read the method"),
        (&["request", "GET", "/a b"], "cannot read the URI"),
        (&["request", "GET", "api"], "must start with /"),
        (&["request", "GET"], "<URI>"),
        (&["route", "-f", "gone.yaml", "GET", "/"], "gone.yaml: No such file"),
        (&["nonsense"], "unrecognized subcommand"),
    ] {
        let output = as_json(args);
        assert_eq!(output.stdout, "");
        output.fails(cause);
    }
    assert!(explain(&["--help"], "").success().contains("route"));
}

#[test]
fn no_output_can_drive_a_terminal() {
    let request = ["request", "GET", "/api/v1/pods/%1B%C2%9B2J"];
    assert!(explain(&request, "").success().contains("   \\u{1b}\\u{9b}2J\n"));

    let output = as_json(&request);
    assert!(output.stdout.is_ascii());
    assert_eq!(output.json()["name"], "\u{1b}\u{9b}2J");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = example("explain").args(["path", "root"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
