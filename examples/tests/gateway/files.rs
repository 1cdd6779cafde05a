//! The `gateway` program with `-f`.

use std::{fs, sync::Arc};

use axum::{Router, body::Body};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use kcp_examples::testing::{ExampleServer, MockServer, example, lines, run};
use kcp_hyper::Authority;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::common::{Caller, echo, list, workspace};

const WORKSPACES: &str = "/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces";

fn start(objects: &[Value], flags: &[&str]) -> ExampleServer {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, list(objects)).unwrap();
    let own = ["-f", file.path().to_str().unwrap(), "--allow-target", "127.0.0.1"];
    ExampleServer::start("gateway", &[&own, flags].concat())
}

#[tokio::test(flavor = "multi_thread")]
async fn shards_and_mounts_in_files_are_reached_as_the_generated_user() {
    let (backend, other) = (echo().await, echo().await);
    let (core, registry) = ("core.kcp.io/v1alpha1", "clusterregistry.k8s.io/v1alpha1");
    let hidden = format!("{}/hidden", other.url());
    let local = |type_| json!({"URL": "/clusters/root:team", "mount": {"type": type_}});
    let registered = json!({"apiVersion": registry, "kind": "Cluster", "name": "p"});
    let objects = [
        json!({"apiVersion": core, "kind": "Shard", "metadata": {"name": "s"}, "spec": {"baseURL": backend.url()}}),
        json!({"apiVersion": core, "kind": "LogicalCluster",
            "metadata": {"name": "cluster", "annotations": {"kcp.io/cluster": "c1", "kcp.io/shard": "s"}}}),
        workspace("team", json!({"cluster": "c1"})),
        workspace("link", local("LogicalCluster")),
        workspace("moved", local("Redirect")),
        workspace("hidden", json!({"URL": hidden, "mount": {}})),
        workspace("beside", json!({"URL": other.url(), "mount": {}})),
        workspace("prod", json!({"mount": {"ref": registered}})),
        json!({"apiVersion": registry, "kind": "Cluster", "metadata": {"name": "p"},
            "spec": {"kubernetesApiEndpoints": {"serverEndpoints": [{"serverAddress": backend.url()}]}}}),
    ];
    let [first, second] = [&backend, &other].map(|it| it.file("ca.crt"));
    let flags = ["--target-ca", &first, "--target-ca", &second, "--target-no-identity", &hidden];
    let gateway = start(&objects, &flags);
    let [admin, alice] = ["admin", "alice"].map(|user| Caller(gateway.client(user)));

    for (path, uri) in
        [("team", "/clusters/c1/api"), ("link", "/clusters/c1/api"), ("prod", "/api")]
    {
        let seen = alice.get(&format!("/clusters/root:{path}/api")).await.body;
        assert_eq!(seen, json!({"uri": uri, "user": "alice", "token": null}));
    }
    assert_eq!(
        alice.get("/clusters/root:moved/api").await.headers["location"],
        "/clusters/root:team/api"
    );
    assert_eq!(alice.get("/clusters/root:hidden/api").await.code, 403);
    assert_eq!(alice.get("/clusters/root:beside/hidden/api").await.code, 403);
    assert_eq!(admin.get("/clusters/root:hidden/api").await.code, 200);
    assert_eq!(admin.get("/clusters/root:nope/api").await.code, 403);
    assert_eq!(admin.get("/clusters/*/api/v1/pods").await.code, 403);
    assert_eq!(Caller::new(&gateway, "made-up").get("/clusters/root:prod/api").await.code, 401);

    let prod = alice.get(&format!("{WORKSPACES}/prod")).await.body;
    assert_eq!(
        (&prod["spec"]["URL"], &prod["status"]["phase"]),
        (&json!(backend.url()), &json!("Ready"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_on_no_shard_shows_its_own_workspaces_and_takes_no_writes() {
    let mut elsewhere = workspace("c", json!({}));
    elsewhere["metadata"]["annotations"] = json!({"kcp.io/cluster": "rootless"});
    let [a, mut b] = ["a", "b"].map(|name| workspace(name, json!({})));
    b["metadata"]["labels"] = json!({"is": "b"});
    let gateway = start(&[b, a, elsewhere], &[]);
    let admin = Caller(gateway.client("admin"));
    for (query, expected) in [
        ("", &["a", "b"][..]),
        ("?labelSelector=is%3Db", &["b"]),
        ("?fieldSelector=metadata.name%3Da", &["a"]),
    ] {
        assert_eq!(admin.names(&format!("{WORKSPACES}{query}")).await, expected);
    }
    assert_eq!(admin.get(&format!("{WORKSPACES}/c")).await.code, 404);
    assert_eq!(admin.get("/clusters/root/api/v1/pods").await.code, 404);
    assert_eq!(admin.delete(&format!("{WORKSPACES}/a")).await.code, 405);
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_that_share_a_folder_share_an_authority_and_users() {
    let (first, stranger) = (start(&[], &[]), start(&[], &[]));
    let token = first.token("bob");
    let second = start(&[], &["--dir", first.dir().to_str().unwrap()]);
    for replica in [&first, &second] {
        assert_eq!(Caller::new(replica, &token).get(WORKSPACES).await.code, 200);
    }
    assert_eq!(Caller::new(&stranger, &token).get(WORKSPACES).await.code, 401);
}

#[test]
fn a_bad_object_is_named_with_its_field_and_nothing_is_written() {
    let dir = TempDir::new().unwrap();
    let shard =
        json!({"apiVersion": "core.kcp.io/v1alpha1", "kind": "Shard", "metadata": {"name": "s"}});
    for (object, place) in [
        (workspace("w", json!({"cluster": "a:b"})), r#"Workspace "w": spec.cluster"#),
        (workspace("W", json!({})), r#"Workspace "W": metadata.name"#),
        (shard, r#"Shard "s": spec.baseURL"#),
    ] {
        let mut command = example("gateway");
        command.args(["-f", "-", "--listen", "127.0.0.1:0", "--dir"]).arg(dir.path());
        run(&mut command, object.to_string()).fails(place);
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn objects_come_from_exactly_one_source() {
    for flags in [&[][..], &["-f", "-", "--kubeconfig", "none"]] {
        let output = run(example("gateway").args(["--listen", "127.0.0.1:0"]).args(flags), "");
        assert!(output.code != Some(0) && output.stderr.contains("--kubeconfig"), "{output}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_certificate_has_the_names_that_were_asked_for_and_its_key_is_private() {
    let gateway = start(&[], &["--tls-name", "lb.test"]);
    let tls = Authority::open(gateway.dir()).unwrap().client_config().unwrap();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(tls));
    for (name, is_valid) in [("lb.test", true), ("other.test", false)] {
        let tcp = tokio::net::TcpStream::connect(gateway.address());
        let handshake = connector.connect(name.try_into().unwrap(), tcp.await.unwrap()).await;
        assert_eq!(handshake.is_ok(), is_valid, "{name}");
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let key = fs::metadata(gateway.file("ca.key")).unwrap();
        assert_eq!(key.permissions().mode() & 0o777, 0o600);
    }
}

/// A gateway with `router` mounted at `root:m`, and alice.
async fn mounting(router: Router) -> (MockServer, ExampleServer, Caller) {
    let backend = MockServer::start(router).await.unwrap();
    let mount = workspace("m", json!({"URL": backend.url(), "mount": {}}));
    let gateway = start(&[mount], &["--target-ca", &backend.file("ca.crt")]);
    let alice = Caller(gateway.client("alice"));
    (backend, gateway, alice)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proxied_body_is_the_targets_to_limit() {
    let count = async |body: Body| body.collect().await.unwrap().to_bytes().len().to_string();
    let (_backend, _gateway, alice) = mounting(Router::new().fallback(count)).await;
    let body = " ".repeat((3 << 20) + 1);
    let response = alice.send("POST", "/clusters/root:m/api/v1/pods", "", body.clone()).await;
    assert_eq!(response.body, body.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_ends_a_proxied_watch_cleanly() {
    let opened = Arc::new(tokio::sync::Notify::new());
    let signal = Arc::clone(&opened);
    let endless = async move || {
        signal.notify_one();
        lines(stream::iter(["7".to_owned()]).chain(stream::pending()))
    };
    let (_backend, gateway, alice) = mounting(Router::new().fallback(endless)).await;
    let watch =
        tokio::spawn(async move { alice.get("/clusters/root:m/api/v1/pods?watch=1").await });
    opened.notified().await;
    gateway.process().signal("TERM");
    assert_eq!(watch.await.unwrap().code, 200);
    let output = gateway.process().wait();
    assert!(output.code == Some(0) && !output.stderr.contains("did not finish"), "{output}");
}
