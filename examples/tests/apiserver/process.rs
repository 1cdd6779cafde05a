//! The program's flags, files, output and end.

use std::fs;

use kcp_examples::testing::{example, run};
use kube::config::Kubeconfig;

use crate::common::*;

const OBJECTS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: deep, namespace: shop, annotations: {kcp.io/cluster: 'root:org:team'}}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: team, annotations: {kcp.io/cluster: org1}}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: org}
spec: {cluster: org1}
---
apiVersion: example.com/v1
kind: Unrelated
---
apiVersion: v1
kind: Namespace
metadata: {name: default, uid: saved, resourceVersion: '77', labels: {from: file}}
---
apiVersion: skupper.io/v2alpha1
kind: Site
metadata: {name: west}
status: {status: Ready}
";

#[tokio::test]
async fn files_are_loaded_in_any_order() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("objects.yaml"), OBJECTS).unwrap();
    let server = Server::start(&["-f", dir.path().to_str().unwrap()]);
    let team = server.admin("org1:team");
    assert_eq!(team.names("/api/v1/namespaces/shop/configmaps").await, ["deep"]);
    let admin = server.admin("root");
    assert_eq!(admin.names("/api/v1/namespaces?labelSelector=from").await, ["default"]);
    assert_eq!(admin.get(&format!("{SITES}/west")).await.ok()["status"]["status"], "Ready");
    server.process().wait_for("Unrelated");
}

#[tokio::test]
async fn a_bad_file_names_the_object_and_the_field_and_nothing_is_stored() {
    let dir = tempfile::tempdir().unwrap();
    let map = "apiVersion: v1\nkind: ConfigMap\n";
    let workspace = "apiVersion: tenancy.kcp.io/v1alpha1\nkind: Workspace\n";
    let lost = "metadata: {name: x, annotations: {kcp.io/cluster: 'root:nope'}}";
    for (head, rest, words) in [
        (map, "metadata: {name: x}\ndata: {n: [1]}", "data.n"),
        (map, "metadata: {name: x}\ndate: {a: b}", "date: unknown field"),
        (map, lost, "root:nope"),
        (workspace, lost, "root:nope"),
        (workspace, "metadata: {name: x}\nspec: {cluster: root}", "spec.cluster"),
    ] {
        let mut command = example("apiserver");
        command.args(["--listen", "127.0.0.1:0", "-f", "-", "--dir"]).arg(dir.path());
        let error = run(&mut command, [map, "metadata: {name: good}\n---\n", head, rest].concat())
            .failure();
        assert!(["standard input", "\"x\"", words].iter().all(|it| error.contains(it)), "{error}");
    }
    let server = Server::start_in(dir.path(), &[]);
    let admin = server.admin("root");
    assert!(admin.names(MAPS).await.is_empty() && admin.names(WORKSPACES).await.is_empty());
}

#[test]
fn the_kubeconfig_is_private_and_survives_a_second_start_in_its_folder() {
    let server = Server::start(&[]);
    let config = Kubeconfig::read_from(server.kubeconfig()).unwrap();
    let contexts: Vec<_> = config.contexts.iter().map(|context| &context.name).collect();
    assert_eq!(contexts, ["admin", "alice", "bob"]);
    assert_eq!(config.current_context.as_deref(), Some("admin"));
    let url = config.clusters[0].cluster.clone().unwrap().server.unwrap();
    assert_eq!(url, format!("{}/clusters/root", server.url()));
    assert!(fs::read_to_string(server.dir().join("ca.crt")).unwrap().contains("BEGIN CERTIFICATE"));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(server.kubeconfig()).unwrap()) & 0o777,
        0o600
    );

    let before = fs::read(server.kubeconfig()).unwrap();
    let mut second = example("apiserver");
    second.args(["--listen", server.address(), "--dir"]).arg(server.dir());
    assert!(run(&mut second, "").failure().contains("another apiserver is using"));
    assert_eq!(fs::read(server.kubeconfig()).unwrap(), before);
}

#[tokio::test]
async fn workspaces_and_homes_carry_the_external_url() {
    let server = Server::start(&["--external-url", "https://kcp.example.com"]);
    let admin = server.admin("root");
    let home = admin.get(&format!("{WORKSPACES}/~")).await.ok();
    for workspace in [admin.make(WORKSPACES, "a").await, home] {
        assert!(
            text(&workspace["spec"]["URL"]).starts_with("https://kcp.example.com/clusters/root:")
        );
    }
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn a_signal_ends_open_watches_and_the_process_cleanly() {
    for signal in ["INT", "TERM"] {
        let (server, admin) = root();
        let mut watch = admin.watch(MAPS, "").await;
        server.process().signal(signal);
        assert_eq!(watch.next().await, None);
        assert!(server.process().wait().success().starts_with("ready: https://127.0.0.1:"));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_server_outlives_a_shortage_of_file_descriptors() {
    let server = Server::start_under("ulimit -n 40", &[]);
    let connect = |_| std::net::TcpStream::connect(server.address()).unwrap();
    let crowd: Vec<_> = (0..50).map(connect).collect();
    server.process().wait_for("cannot accept a connection");
    drop(crowd);
    server.admin("root").get(MAPS).await.ok();
}
