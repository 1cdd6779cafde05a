//! The `tutorial` program, with kubectl.

use kcp_examples::testing::{ExampleServer, run};
use serde_json::json;

use crate::common::{Caller, MERGE, isolation};

const SOURCES: [&str; 3] = [
    include_str!("../tutorial/main.rs"),
    include_str!("../tutorial/store.rs"),
    include_str!("../tutorial/api.rs"),
];

#[test]
fn it_fits_in_500_lines_of_published_crates() {
    let all = SOURCES.concat();
    assert!(all.lines().count() <= 500 && !all.contains("kcp_examples"));
}

#[test]
fn each_excerpt_on_its_page_is_in_its_source() {
    let words = |text: &str| String::from_iter(text.split_whitespace());
    let excerpts = Vec::from_iter(include_str!("../../docs/tutorial.md").split("```rs\n").skip(1));
    assert!(excerpts.len() >= 5);
    for excerpt in excerpts.iter().map(|rest| rest.split("```").next().unwrap()) {
        let all = [&SOURCES.concat(), include_str!("../tutorial/test.rs")].concat();
        assert!(words(&all).contains(&words(excerpt)), "{excerpt}");
    }
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_keeps_widgets_in_workspaces_across_a_kill() {
    let dir = tempfile::tempdir().unwrap();
    let start = || ExampleServer::start("tutorial", &["--dir", dir.path().to_str().unwrap()]);
    let head = "---\n{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}";
    let widget = |colour| format!("{head}, spec: {{colour: {colour}}}}}");
    let server = start();
    let alice = server.kubectl().context("alice");
    let url = alice.ok(&["get", "workspace", "~", "-o", "jsonpath={.spec.URL}"]);
    let home = url.rsplit_once('/').unwrap().1;
    let at_home = |server: &ExampleServer, user| server.kubectl_in(home).context(user);

    at_home(&server, "alice").apply(&widget("red"));
    let watch = at_home(&server, "alice").spawn(&["get", "widgets", "--watch"]);
    watch.wait_for("red");
    at_home(&server, "alice").apply(&widget("blue"));
    watch.wait_for("blue");
    at_home(&server, "bob").run(&["get", "widgets"]).fails("does not allow");
    server.kubectl().apply(include_str!("../explain/sharing.yaml").split("---").next().unwrap());
    server.kubectl_in("root:team").apply(&widget("green"));
    let shares = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: bob}\n\
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}\nsubjects: [{kind: User, name: bob}]";
    at_home(&server, "alice").apply(shares);
    drop((watch, server));

    let server = start();
    let table = at_home(&server, "bob").ok(&["get", "widgets"]);
    assert_eq!(Vec::from_iter(table.split_whitespace()), ["NAME", "COLOUR", "w", "blue"]);
    server.kubectl().ok(&["delete", "workspace", "team"]);
    at_home(&server, "alice").ok(&["delete", "widget", "w"]);
    assert_eq!(server.kubectl_in("*").ok(&["get", "widgets", "-A", "-o", "name"]), "");

    let report = run(&mut isolation(server.kubeconfig(), "-f -"), widget("red")).success();
    assert!(report.starts_with("no leak"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the program, which `cargo test` builds only as a test: run .ci/e2e"]
async fn patches_cannot_grow_an_object_without_end() {
    let server = ExampleServer::start("tutorial", &[]);
    let admin = Caller(server.client("admin"));
    let widgets = "/clusters/root/apis/example.com/v1/namespaces/default/widgets";
    admin.post(widgets, json!({"metadata": {"name": "w"}})).await.ok();
    let grow = async |key: &str| {
        let patch = json!({"spec": {key: "x".repeat(1_000_000)}});
        admin.patch(&format!("{widgets}/w"), MERGE, patch).await
    };
    for key in ["a", "b", "c", "d"] {
        grow(key).await.ok();
    }
    grow("e").await.fails(413, "4 MiB");
    assert!(admin.get(&format!("{widgets}/w")).await.ok()["spec"]["e"].is_null());
}
