//! The `isolation` program.

use kcp_examples::testing::{Process, run};
use serde_json::json;

use crate::common::*;

#[tokio::test]
async fn it_passes_apiserver_and_removes_its_workspaces() {
    let (server, admin) = root();
    let output = run(&mut isolation(server.kubeconfig(), "--outsider bob"), "");
    assert!(output.stderr.contains(" histories"), "{output}");
    assert!(output.success().starts_with("no leak in"));
    assert!(admin.names(WORKSPACES).await.is_empty());
}

#[tokio::test]
async fn two_workspaces_that_share_their_objects_are_a_leak_and_keep_what_was_there() {
    let (server, admin) = root();
    admin.make(MAPS, "mine").await;
    let link = json!({"URL": "/clusters/root", "mount": {"type": "LogicalCluster"}});
    admin.post(WORKSPACES, with_spec("link", link)).await.ok();
    let namespaces = admin.names("/api/v1/namespaces").await;
    let output =
        run(&mut isolation(server.kubeconfig(), "--workspace root --workspace root:link"), "");
    assert!(output.code == Some(1) && output.stdout.contains("to replay"), "{output}");
    assert_eq!(admin.names(ALL_MAPS).await, ["mine"]);
    assert_eq!(admin.names("/api/v1/namespaces").await, namespaces);
}

#[test]
fn it_exits_with_2_if_it_cannot_run() {
    let server = Server::start(&[]);
    for (line, stdin, cause) in [
        ("--context bob", "", "cannot create a workspace in root"),
        ("--workspace root", "", "two or more"),
        ("-f -", "{apiVersion: example.com/v1, kind: Gadget}", "cannot create the sample"),
        ("-f -", "# nothing", "hold no object"),
    ] {
        let output = run(&mut isolation(server.kubeconfig(), line), stdin);
        assert!(output.code == Some(2) && output.stderr.contains(cause), "{output}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn an_interrupted_run_leaves_nothing() {
    let (server, admin) = root();
    let process = Process::spawn(&mut isolation(server.kubeconfig(), ""));
    process.wait_for(" histories");
    process.signal("INT");
    assert_eq!(process.wait().code, Some(2));
    assert!(admin.names(WORKSPACES).await.is_empty());
}
