//! Two gateways before two `apiserver`s, and what an operator sees of them.

use std::{fs, path::Path, time::Duration};

use kcp_examples::testing::{ExampleServer, eventually, example, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::*;

fn path(dir: &Path, name: &str) -> String {
    dir.join(name).to_str().unwrap().into()
}

/// It gets an address of its own, so that its port is still free when it starts again.
fn root_shard(dir: &Path, address: &str, flags: &[&str]) -> ExampleServer {
    ExampleServer::start(
        "apiserver",
        &[&["--listen", address, "--dir", &path(dir, "root")], flags].concat(),
    )
}

fn second_shard(dir: &Path, address: &str) -> ExampleServer {
    ExampleServer::start(
        "apiserver",
        &["--listen", address, "--dir", &path(dir, "two"), "--join", "two", &path(dir, "root")],
    )
}

/// With the shards' own CA, so that their kubeconfig trusts it too.
fn gateway(dir: &Path, flags: &[&str]) -> ExampleServer {
    let own = ["--kubeconfig", &path(dir, "root/kubeconfig"), "--dir", &path(dir, "root")];
    ExampleServer::start("gateway", &[&own, flags].concat())
}

/// Makes `root:near` on the root shard, and `root:far` and `root:far:deep` on the other.
async fn populate(admin: &Caller) {
    let far = with_spec("far", json!({"location": {"selector": {"matchLabels": {"name": "two"}}}}));
    for (parent, workspace) in [("root", named("near")), ("root", far), ("root:far", named("deep"))]
    {
        let child = format!("/clusters/{parent}:{}{MAPS}", name(&workspace));
        admin.post(&format!("/clusters/{parent}{WORKSPACES}"), workspace).await.ok();
        admin.until(&child, 200, "").await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_dead_shard_stops_only_its_own_and_nothing_shows_which_those_are() {
    let dir = TempDir::new().unwrap();
    let (root, two) =
        (root_shard(dir.path(), "127.0.18.1:0", &[]), second_shard(dir.path(), "127.0.18.2:0"));
    let first = gateway(dir.path(), &[]);
    let admin = Caller::new(&first, &root.token("admin"));
    let forged = json!({"location": {"selector": {"matchLabels": {"name": "two"}}},
        "mount": {"resources": []}, "URL": "https://a.example/clusters/root:bank"});
    let (path, forged) = (format!("/clusters/root{WORKSPACES}"), with_spec("forged", forged));
    assert_eq!(admin.post(&path, forged).await.code, 422);
    populate(&admin).await;
    let (at, _) = (two.address().to_owned(), drop((two, first)));

    let front = gateway(dir.path(), &[]);
    let [admin, bob] = ["admin", "bob"].map(|user| Caller::new(&front, &root.token(user)));
    let stranger = Caller::new(&front, "made-up");
    assert_eq!(admin.get(&format!("/clusters/root:near{MAPS}")).await.code, 200);
    for workspace in ["root:far:deep", "root:near", "root:nope"] {
        for caller in [&bob, &stranger] {
            let response = caller.get(&format!("/clusters/{workspace}{MAPS}")).await;
            assert_eq!(response.code, 503, "{workspace}");
        }
    }
    let _two = second_shard(dir.path(), &at);
    admin.until(&format!("/clusters/root:far:deep{MAPS}"), 200, "").await;
    for workspace in ["root:far:deep", "root:near", "root:nope"] {
        bob.until(
            &format!("/clusters/{workspace}{MAPS}"),
            403,
            "does not exist, or does not allow",
        )
        .await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn an_operator_gets_metrics_an_audit_log_and_a_gateway_that_outlives_its_shards_credentials()
{
    let dir = TempDir::new().unwrap();
    let root = root_shard(dir.path(), "127.0.18.3:0", &["--in-memory"]);
    let log = path(dir.path(), "audit.log");
    let front = gateway(dir.path(), &["--metrics-listen", "127.0.0.1:0", "--audit-log", &log]);
    let (token, alice) = (root.token("alice"), Caller::new(&front, &root.token("alice")));
    front.process().signal("HUP");

    // Her home is made through the gateway.
    let home = alice.get(&format!("/clusters/root{WORKSPACES}/~")).await.body;
    let home = home["spec"]["URL"].as_str().unwrap().rsplit_once('/').unwrap().1.to_owned();
    alice.until(&format!("/clusters/{home}{MAPS}"), 200, "ConfigMapList").await;
    assert_eq!(alice.delete(&format!("/clusters/root{MAPS}/a")).await.code, 403);
    let refused = eventually("the audit event", || {
        let events = fs::read_to_string(&log).unwrap();
        assert!(!events.contains(&token));
        events
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find(|it| it["verb"] == "delete")
    });
    for (pointer, expected) in [
        ("/apiVersion", json!("audit.k8s.io/v1")),
        ("/level", json!("Metadata")),
        ("/user/username", json!("alice")),
        ("/objectRef/name", json!("a")),
        ("/responseStatus/code", json!(403)),
        ("/annotations/authorization.k8s.io~1decision", json!("forbid")),
    ] {
        assert_eq!(refused.pointer(pointer), Some(&expected), "{refused}");
    }
    assert!(
        refused["annotations"].as_object().unwrap().values().any(|it| it == "root"),
        "{refused}"
    );

    let metrics = metrics(&front).await;
    assert!(metrics.contains(r#"code="403""#) && !metrics.contains("alice"), "{metrics}");
    assert!(alice.get("/readyz?verbose").await.text().contains("kubeconfig is live"));

    let (at, _) = (root.address().to_owned(), drop(root));
    alice.until("/readyz?verbose", 503, "kubeconfig is failed").await;
    let root = root_shard(dir.path(), &at, &["--in-memory"]);
    Caller::new(&front, &root.token("admin"))
        .until(&format!("/clusters/root{MAPS}"), 200, "")
        .await;
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn nothing_that_was_acknowledged_is_lost_when_each_gateway_and_shard_is_killed_in_turn() {
    let dir = TempDir::new().unwrap();
    let addresses = ["127.0.18.4:0", "127.0.18.5:0", "127.0.18.6:0", "127.0.18.7:0"];
    let start = |at: usize, address: &str| match at {
        0 => root_shard(dir.path(), address, &[]),
        1 => second_shard(dir.path(), address),
        _ => gateway(dir.path(), &["--listen", address]),
    };
    let mut servers =
        Vec::from_iter(addresses.iter().enumerate().map(|(at, address)| start(at, address)));
    let callers = [2, 3].map(|at| Caller::new(&servers[at], &servers[0].token("admin")));
    populate(&callers[0]).await;

    // The isolation check below reads all that they write.
    let pause = Duration::from_millis(20);
    let places = [(0, "root:near"), (0, "root:far:deep"), (1, "root:near"), (1, "root:far:deep")];
    let mut writers = places.map(|(at, path)| {
        Writer::start(callers[at].clone(), format!("/clusters/{path}{MAPS}"), pause)
    });
    for (at, server) in servers.iter_mut().enumerate() {
        server.process().kill();
        *server = start(at, server.address());
        for writer in &mut writers {
            writer.advance(3).await;
        }
    }
    for ((at, path), acknowledged) in places.into_iter().zip(writers.map(Writer::stop)) {
        let listed = ["get", "configmaps", "--show-managed-fields"];
        assert_none_lost(&acknowledged, &servers[2 + at].kubectl_in(path).json(&listed));
    }

    let through = dir.path().join("through");
    fs::write(
        &through,
        fs::read_to_string(servers[0].kubeconfig())
            .unwrap()
            .replace(servers[0].url(), servers[2].url()),
    )
    .unwrap();
    let mut isolation = example("isolation");
    isolation
        .arg("--kubeconfig")
        .arg(through)
        .args("--workspace root:near --workspace root:far --outsider bob".split(' '));
    assert!(run(&mut isolation, "").success().starts_with("no leak"));
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_as_works_through_a_gateway_that_allows_it_for_those_with_the_right() {
    let dir = TempDir::new().unwrap();
    let _root = root_shard(dir.path(), "127.0.0.1:0", &["--allow-impersonation"]);
    let [open, closed] = [&["--allow-impersonation"][..], &[]].map(|it| gateway(dir.path(), it));
    let whoami = ["auth", "whoami", "--as", "bob", "-o", "jsonpath={.status.userInfo.username}"];
    assert_eq!(open.kubectl_in("root").ok(&whoami), "bob");
    for refused in [open.kubectl_in("root").context("alice"), closed.kubectl_in("root")] {
        refused.run(&whoami).failure();
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_workspace_that_the_files_make_anew_gets_a_new_cluster_on_its_shard() {
    let dir = TempDir::new().unwrap();
    let (file, far) = (path(dir.path(), "far.json"), format!("/clusters/root{WORKSPACES}/far"));
    let location = json!({"selector": {"matchLabels": {"name": "two"}}});
    let objects = [workspace("far", json!({"cluster": "farc", "location": location}))];
    fs::write(&file, list(&objects)).unwrap();
    let root = root_shard(dir.path(), "127.0.18.8:0", &[]);
    let (two, token) = (second_shard(dir.path(), "127.0.0.1:0"), root.token("admin"));
    // A shard that joins has the root shard's CA.
    fs::copy(root.dir().join("ca.crt"), two.dir().join("ca.crt")).unwrap();
    let (at, _) = (root.address().to_owned(), drop(root));

    let root = root_shard(dir.path(), &at, &["-f", &file]);
    let ([admin, there], maps) =
        ([&root, &two].map(|it| Caller::new(it, &token)), format!("/clusters/farc{MAPS}"));
    admin.until(&far, 200, "Ready").await;
    there.make(&maps, "old").await;
    admin.patch(&far, MERGE, json!({"metadata": {"finalizers": ["example.com/keep"]}})).await.ok();
    admin.delete(&far).await.ok();
    drop(root);

    let root = root_shard(dir.path(), &at, &["-f", &file]);
    let made = Caller::new(&root, &token).until(&far, 200, "Ready").await.body;
    let own = there.get("/clusters/farc/apis/core.kcp.io/v1alpha1/logicalclusters/cluster").await;
    assert_eq!(own.ok()["spec"]["owner"]["uid"], made["metadata"]["uid"]);
    assert!(there.names(&maps).await.is_empty());
}
