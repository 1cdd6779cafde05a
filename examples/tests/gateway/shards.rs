//! Two gateways before two `apiserver`s, and what an operator sees of them.

use std::collections::BTreeSet;
use std::{fs, path::Path};

use kcp_examples::testing::{ExampleServer, eventually, eventually_async, example, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::apiserver::common::{MAPS, WORKSPACES, named, with_spec};
use crate::gateway::common::Caller;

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

fn address(server: &ExampleServer) -> String {
    server.url().trim_start_matches("https://").into()
}

/// Makes `root:near` on the root shard, and `root:far` and `root:far:deep` on the other.
async fn populate(admin: &Caller) {
    let far = with_spec("far", json!({"location": {"selector": {"matchLabels": {"name": "two"}}}}));
    for (parent, workspace) in [("root", named("near")), ("root", far), ("root:far", named("deep"))]
    {
        let made = admin
            .send("POST", &format!("/clusters/{parent}{WORKSPACES}"), &workspace.to_string())
            .await
            .unwrap();
        assert_eq!(made.status(), 201, "{}", made.body());
        admin
            .until(
                &format!(
                    "/clusters/{parent}:{}{MAPS}",
                    workspace["metadata"]["name"].as_str().unwrap()
                ),
                200,
                "",
            )
            .await;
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
    assert_eq!(admin.send("POST", &path, &forged.to_string()).await.unwrap().status(), 422);
    populate(&admin).await;
    let (at, _) = (address(&two), drop((two, first)));

    let front = gateway(dir.path(), &[]);
    let [admin, bob] = ["admin", "bob"].map(|user| Caller::new(&front, &root.token(user)));
    let stranger = Caller::new(&front, "made-up");
    assert_eq!(admin.get(&format!("/clusters/root:near{MAPS}")).await.status(), 200);
    for workspace in ["root:far:deep", "root:near", "root:nope"] {
        for caller in [&bob, &stranger] {
            let response = caller.get(&format!("/clusters/{workspace}{MAPS}")).await;
            assert_eq!(response.status(), 503, "{workspace}");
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
    let home = alice.get(&format!("/clusters/root{WORKSPACES}/~")).await.into_body();
    let home = home["spec"]["URL"].as_str().unwrap().rsplit_once('/').unwrap().1.to_owned();
    alice.until(&format!("/clusters/{home}{MAPS}"), 200, "ConfigMapList").await;
    assert_eq!(
        alice.send("DELETE", &format!("/clusters/root{MAPS}/a"), "").await.unwrap().status(),
        403
    );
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

    let read = async |url: &str| alice.fetch("GET", url, "").await.unwrap().into_body();
    let metrics =
        read(front.process().wait_for("metrics are at").rsplit(' ').next().unwrap()).await;
    assert!(metrics.contains(r#"code="403""#) && !metrics.contains("alice"), "{metrics}");
    let readiness = format!("{}/readyz?verbose", front.url());
    assert!(read(&readiness).await.contains("kubeconfig is live"));

    let (at, _) = (address(&root), drop(root));
    let has_failed = async || read(&readiness).await.contains("kubeconfig is failed").then_some(());
    eventually_async("the gateway to say so", has_failed).await;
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

    let acknowledged = std::sync::Arc::new(std::sync::Mutex::new(BTreeSet::new()));
    let mut writers = tokio::task::JoinSet::new();
    for (writer, (caller, workspace)) in
        callers.iter().flat_map(|it| [(it, "near"), (it, "far:deep")]).enumerate()
    {
        let (caller, acknowledged) = (caller.clone(), acknowledged.clone());
        writers.spawn(async move {
            for number in 0.. {
                let (maps, name) =
                    (format!("/clusters/root:{workspace}{MAPS}"), format!("w{writer}-{number}"));
                if caller
                    .send("POST", &maps, &named(&name).to_string())
                    .await
                    .is_ok_and(|it| it.status() == 201)
                {
                    acknowledged.lock().unwrap().insert((writer, workspace, name));
                }
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        });
    }
    for (at, server) in servers.iter_mut().enumerate() {
        server.process().kill();
        *server = start(at, &address(server));
        for writer in 0..4 {
            let count = || acknowledged.lock().unwrap().iter().filter(|it| it.0 == writer).count();
            let goal = count() + 3;
            eventually_async("more writes", async || (count() >= goal).then_some(())).await;
        }
    }
    writers.shutdown().await;
    for (front, workspace) in [(2, "near"), (3, "far:deep")] {
        let stored = servers[front].kubectl_in(&format!("root:{workspace}")).ok(&[
            "get",
            "configmaps",
            "-o",
            "name",
        ]);
        for (.., name) in acknowledged.lock().unwrap().iter().filter(|it| it.1 == workspace) {
            assert!(
                stored.lines().any(|line| line == format!("configmap/{name}")),
                "{name} is lost"
            );
        }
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
