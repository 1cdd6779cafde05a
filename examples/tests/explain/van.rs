//! `explain van`.

use kcp_examples::testing::{Output, explain};
use serde_json::{Value, json};

const DEMO: &str = include_str!("../../van-controller/demo.yaml");

fn object(kind: &str, metadata: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: skupper.io/v2alpha1\nkind: {kind}\nmetadata: {metadata}\nspec: {spec}\n"
    )
}

fn van(flags: &[&str], input: &str) -> Output {
    explain(&[&["van", "-f", "-"], flags].concat(), input)
}

fn rows(input: &str, fields: &[&str]) -> Value {
    let rows = van(&["-o", "json"], input).json();
    let pick = |row: &Value| Value::from_iter(fields.iter().map(|field| row[field].clone()));
    rows.as_array().unwrap().iter().map(pick).collect()
}

#[test]
fn json_has_one_row_for_each_endpoint() {
    assert_eq!(
        rows(DEMO, &["kind", "namespace", "name", "outcome", "site", "addresses", "reason"]),
        json!([
            ["Connector", "default", "backend", "van", null, ["engteam/backend"], null],
            ["Listener", "default", "cache", "site", "west", ["cache"], null],
            ["MultiKeyListener", "default", "db", "van", null, ["data/db-a", "data/db-b"], null],
            ["Listener", "default", "reports", "error", null, [], "NetworkAttachNotFound"],
        ])
    );
    assert_eq!(
        rows(DEMO, &["van", "networkAttach", "multiTenantSite", "weights"])[2],
        json!(["data", "default", "default/edge", {"data/db-a": 3, "data/db-b": 1}])
    );
}

#[test]
fn the_manual_shows_what_it_prints() {
    let text = van(&[], DEMO).success();
    assert!(text.starts_with("NAMESPACE"), "{text}");
    assert!(include_str!("../../../docs/vans.md").contains(&text), "{text}");
}

#[test]
fn bad_endpoints_do_not_hide_the_others() {
    let input = [
        object("Site", "{name: west}", ""),
        object("Listener", "{name: a}", "{routingKey: a, van: engteam}"),
        object("Listener", "{name: b}", "{routingKey: [b]}"),
        object("Listener", "{name: c}", "{routingKey: c}"),
        object("Connector", "{name: d, labels: {n: 1}}", "{routingKey: d}"),
        object("Connector", "{}", "{routingKey: e}"),
        object("Connector", "{name: f}", "{routingKey: f}").replace("v2alpha1", "v1"),
    ];
    assert_eq!(
        rows(&input.concat(), &["name", "reason"]),
        json!([
            ["d", "InvalidEndpoint"],
            ["", "InvalidEndpoint"],
            ["f", "InvalidEndpoint"],
            ["a", "InvalidVAN"],
            ["b", "InvalidEndpoint"],
            ["c", null],
        ])
    );
    let Output { stdout, stderr, .. } = van(&[], &input.concat());
    assert!(stdout.contains(r#"standard input: Connector "d": metadata.labels.n"#), "{stdout}");
    assert!(stderr.contains(r#"standard input: Listener "b": spec.routingKey"#), "{stderr}");
}

#[test]
fn an_unreadable_site_is_bad_input_since_its_endpoints_would_go_elsewhere() {
    van(&[], &object("Site", "{name: a, creationTimestamp: noon}", "{}"))
        .fails(r#"standard input: Site "a": metadata.creationTimestamp"#);
}

#[test]
fn other_kinds_are_skipped_even_under_a_skupper_name() {
    let input =
        object("Link", "7", "{}") + &object("Listener", "7", "{}").replace("skupper.io", "x.io");
    assert_eq!(rows(&input, &[]), json!([]));
}

#[test]
fn an_ignored_van_object_and_a_replaced_endpoint_get_a_warning() {
    let input = [
        object("VAN", "{name: eng}", "{name: eng}"),
        object("Listener", "{name: a}", "{routingKey: a, van: {}}"),
        object("Listener", "{name: a, namespace: default}", "{routingKey: a}"),
    ];
    assert_eq!(rows(&input.concat(), &["reason"]), json!([["NoAvailableVAN"]]));
    let stderr = van(&[], &input.concat()).stderr;
    assert!(stderr.contains(r#"VAN "eng": This VAN object is ignored"#), "{stderr}");
    assert!(stderr.contains(r#"Listener "default/a": replaces an earlier object"#), "{stderr}");
}

#[test]
fn the_cluster_annotation_keeps_tenants_apart() {
    let in_cluster = |name| format!("{{name: x, annotations: {{kcp.io/cluster: {name}}}}}");
    let input = [
        object("Site", &in_cluster("one"), "{}"),
        object("Listener", &in_cluster("one"), "{routingKey: x}"),
        object("Listener", &in_cluster("two"), "{routingKey: x}"),
    ];
    assert_eq!(
        rows(&input.concat(), &["cluster", "outcome"]),
        json!([["one", "site"], ["two", "error"]])
    );
    assert!(van(&[], &input.concat()).success().starts_with("CLUSTER"));
}

#[test]
fn the_active_site_can_be_named_and_must_exist() {
    let input = format!("{DEMO}{}", object("Site", "{name: east}", "{}"));
    assert_eq!(rows(&input, &["site"])[1], json!(["east"]));
    assert_eq!(
        van(&["-o", "json", "--active-site", "default/west"], &input).json()[1]["site"],
        "west"
    );
    van(&["--active-site", "default/north"], &input).fails("no such Site");
    van(&["--active-site", "west"], &input).fails("NAMESPACE/NAME");
}

#[test]
fn names_and_keys_cannot_drive_the_terminal() {
    let input = object("Site", r#"{name: "\e[2J"}"#, "{}")
        + &object("Listener", r#"{name: "a\e[2J\nb"}"#, r#"{routingKey: "\e[2J"}"#);
    let text = van(&[], &input).success();
    assert!(text.contains(r"a\u{1b}[2J\nb") && !text.contains('\u{1b}'), "{text}");
}
