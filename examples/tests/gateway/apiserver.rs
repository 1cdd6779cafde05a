//! The `gateway` program in front of the `apiserver` program, which it watches by wildcard.

use kcp_examples::testing::{ExampleServer, eventually};
use serde_json::json;

use crate::common::workspace;

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_works_in_a_shards_workspaces_through_the_gateway() {
    let shard = ExampleServer::start("apiserver", &[]);
    let gateway = ExampleServer::start("gateway", &["--kubeconfig", &shard.file("kubeconfig")]);
    let kubectl = shard.kubectl();
    let through = |path: &str| kubectl.through(&gateway, path);
    let wait_for = |path: &str| {
        eventually("the workspace to be routed", || {
            (through(path).run(&["get", "--raw", "/api"]).code == Some(0)).then_some(())
        });
    };

    let link = json!({"URL": "/clusters/root:a", "mount": {"type": "LogicalCluster"}});
    for (name, spec) in [("a", json!({})), ("b", json!({})), ("link", link)] {
        through("root").apply(&workspace(name, spec).to_string());
        wait_for(&format!("root:{name}"));
    }
    let watch = through("root:a").spawn(&["get", "configmaps", "--watch"]);
    through("root:link").ok(&["create", "configmap", "colours"]);
    watch.wait_for("colours");
    assert_eq!(through("root:b").ok(&["get", "configmaps", "-o", "name"]), "");

    // The shard makes the home, and the gateway then routes to it.
    let home = shard.kubectl().context("alice").json(&["get", "workspace", "~"]);
    let (_, home) = home["spec"]["URL"].as_str().unwrap().rsplit_once('/').unwrap();
    shard.kubectl_in(home).context("alice").ok(&["create", "configmap", "mine"]);
    wait_for(home);
    assert_eq!(
        through(home).context("alice").ok(&["get", "configmaps", "-o", "name"]),
        "configmap/mine\n"
    );
    for (user, path) in [("bob", home), ("alice", "root:a")] {
        let refusal = through(path).context(user).run(&["get", "configmaps"]);
        refusal.fails("does not exist, or does not allow this");
    }
}
