//! Two gateways before two `apiserver`s, and what an operator sees of them.

use std::{fs, time::Duration};

use kcp_examples::testing::{ExampleServer, eventually, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::*;

fn path(dir: &TempDir, name: &str) -> String {
    dir.path().join(name).to_str().unwrap().into()
}

fn maps(workspace: &str) -> String {
    format!("/clusters/{workspace}{MAPS}")
}

/// It gets an address of its own, so that its port is still free when it starts again.
fn root_shard(dir: &TempDir, address: &str, flags: &[&str]) -> ExampleServer {
    let own = ["--listen", address, "--dir", &path(dir, "root")];
    ExampleServer::start("apiserver", &[&own, flags].concat())
}

fn second_shard(dir: &TempDir, address: &str) -> ExampleServer {
    let [own, root] = ["two", "root"].map(|name| path(dir, name));
    ExampleServer::start("apiserver", &["--listen", address, "--dir", &own, "--join", "two", &root])
}

/// With the shards' own CA, so that their kubeconfig trusts it too.
fn gateway(dir: &TempDir, flags: &[&str]) -> ExampleServer {
    let own = ["--kubeconfig", &path(dir, "root/kubeconfig"), "--dir", &path(dir, "root")];
    ExampleServer::start("gateway", &[&own, flags].concat())
}

/// Makes `root:near` on the root shard, and `root:far` and `root:far:deep` on the other.
async fn populate(admin: &Caller) {
    let far = with_spec("far", json!({"location": {"selector": {"matchLabels": {"name": "two"}}}}));
    for (parent, workspace) in [("root", named("near")), ("root", far), ("root:far", named("deep"))]
    {
        let child = maps(&format!("{parent}:{}", name(&workspace)));
        admin.post(&format!("/clusters/{parent}{WORKSPACES}"), workspace).await.ok();
        admin.until(&child, 200, "").await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_dead_shard_stops_only_its_own_and_nothing_shows_which_those_are() {
    let dir = TempDir::new().unwrap();
    let (root, two) = (root_shard(&dir, "127.0.18.1:0", &[]), second_shard(&dir, "127.0.18.2:0"));
    let first = gateway(&dir, &[]);
    let admin = Caller::new(&first, &root.token("admin"));
    let forged = json!({"location": {"selector": {"matchLabels": {"name": "two"}}},
        "mount": {"resources": []}, "URL": "https://a.example/clusters/root:bank"});
    let (path, forged) = (format!("/clusters/root{WORKSPACES}"), with_spec("forged", forged));
    assert_eq!(admin.post(&path, forged).await.code, 422);
    populate(&admin).await;
    let (at, _) = (two.address().to_owned(), drop((two, first)));

    let front = gateway(&dir, &[]);
    let [admin, bob] = ["admin", "bob"].map(|user| Caller::new(&front, &root.token(user)));
    let stranger = Caller::new(&front, "made-up");
    assert_eq!(admin.get(&maps("root:near")).await.code, 200);
    for workspace in ["root:far:deep", "root:near", "root:nope"] {
        for caller in [&bob, &stranger] {
            let response = caller.get(&maps(workspace)).await;
            assert_eq!(response.code, 503, "{workspace}");
        }
    }
    let _two = second_shard(&dir, &at);
    admin.until(&maps("root:far:deep"), 200, "").await;
    for workspace in ["root:far:deep", "root:near", "root:nope"] {
        bob.until(&maps(workspace), 403, "does not exist, or does not allow").await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn an_operator_gets_metrics_an_audit_log_and_a_gateway_that_outlives_its_shards_credentials()
{
    let dir = TempDir::new().unwrap();
    let root = root_shard(&dir, "127.0.18.3:0", &["--in-memory"]);
    let log = path(&dir, "audit.log");
    let front = gateway(&dir, &["--metrics-listen", "127.0.0.1:0", "--audit-log", &log]);
    let (token, alice) = (root.token("alice"), Caller::new(&front, &root.token("alice")));
    front.process().signal("HUP");

    // Her home is made through the gateway.
    let home = alice.get(&format!("/clusters/root{WORKSPACES}/~")).await.body;
    let home = text(&home["spec"]["URL"]).rsplit_once('/').unwrap().1;
    alice.until(&maps(home), 200, "ConfigMapList").await;
    assert_eq!(alice.delete(&format!("/clusters/root{MAPS}/a")).await.code, 403);
    let refused = eventually("the audit event", || {
        let events = fs::read_to_string(&log).unwrap();
        assert!(!events.contains(&token));
        let mut events = events.lines().flat_map(serde_json::from_str::<Value>);
        events.find(|it| it["verb"] == "delete")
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
    let root = root_shard(&dir, &at, &["--in-memory"]);
    Caller::new(&front, &root.token("admin")).until(&maps("root"), 200, "").await;
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn nothing_that_was_acknowledged_is_lost_when_each_gateway_and_shard_is_killed_in_turn() {
    let dir = TempDir::new().unwrap();
    let addresses = ["127.0.18.4:0", "127.0.18.5:0", "127.0.18.6:0", "127.0.18.7:0"];
    let start = |at: usize, address: &str| match at {
        0 => root_shard(&dir, address, &[]),
        1 => second_shard(&dir, address),
        _ => gateway(&dir, &["--listen", address]),
    };
    let mut servers =
        Vec::from_iter(addresses.iter().enumerate().map(|(at, address)| start(at, address)));
    let callers = [2, 3].map(|at| Caller::new(&servers[at], &servers[0].token("admin")));
    populate(&callers[0]).await;

    // The isolation check below reads all that they write.
    let pause = Duration::from_millis(20);
    let places = [(0, "root:near"), (0, "root:far:deep"), (1, "root:near"), (1, "root:far:deep")];
    let mut writers =
        places.map(|(at, path)| Writer::start(callers[at].clone(), maps(path), pause));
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

    let (through, direct) = (path(&dir, "through"), fs::read_to_string(servers[0].kubeconfig()));
    fs::write(&through, direct.unwrap().replace(servers[0].url(), servers[2].url())).unwrap();
    let mut check =
        isolation(&through, "--workspace root:near --workspace root:far --outsider bob");
    assert!(run(&mut check, "").success().starts_with("no leak"));
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_as_works_through_a_gateway_that_allows_it_for_those_with_the_right() {
    let dir = TempDir::new().unwrap();
    let _root = root_shard(&dir, "127.0.0.1:0", &["--allow-impersonation"]);
    let [open, closed] = [&["--allow-impersonation"][..], &[]].map(|it| gateway(&dir, it));
    let whoami = ["auth", "whoami", "--as", "bob", "-o", "jsonpath={.status.userInfo.username}"];
    assert_eq!(open.kubectl_in("root").ok(&whoami), "bob");
    for refused in [open.kubectl_in("root").context("alice"), closed.kubectl_in("root")] {
        refused.run(&whoami).failure();
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_workspace_that_the_files_make_anew_alone_or_with_its_parent_gets_a_new_cluster_on_its_shard()
 {
    let dir = TempDir::new().unwrap();
    let (file, far) = (path(&dir, "far.json"), format!("/clusters/root:team{WORKSPACES}/far"));
    let team = format!("/clusters/root{WORKSPACES}/team");
    let location = json!({"selector": {"matchLabels": {"name": "two"}}});
    let mut objects = [
        workspace("far", json!({"cluster": "farc", "location": location})),
        workspace("team", json!({})),
    ];
    objects[0]["metadata"]["annotations"] = json!({"kcp.io/cluster": "root:team"});
    fs::write(&file, list(&objects)).unwrap();
    let root = root_shard(&dir, "127.0.18.8:0", &[]);
    let (two, token) = (second_shard(&dir, "127.0.0.1:0"), root.token("admin"));
    // A shard that joins has the root shard's CA.
    fs::copy(root.dir().join("ca.crt"), two.dir().join("ca.crt")).unwrap();
    let (at, _) = (root.address().to_owned(), drop(root));

    let mut root = root_shard(&dir, &at, &["-f", &file]);
    let [admin, there] = [&root, &two].map(|it| Caller::new(it, &token));
    admin.until(&far, 200, "Ready").await;
    for held in [&far, &team] {
        let admin = Caller::new(&root, &token);
        there.make(&maps("farc"), "old").await;
        admin
            .patch(held, MERGE, json!({"metadata": {"finalizers": ["example.com/keep"]}}))
            .await
            .ok();
        admin.delete(held).await.ok();
        drop(root);

        root = root_shard(&dir, &at, &["-f", &file]);
        let made = Caller::new(&root, &token).until(&far, 200, "Ready").await.body;
        let own =
            there.get("/clusters/farc/apis/core.kcp.io/v1alpha1/logicalclusters/cluster").await;
        assert_eq!(own.ok()["spec"]["owner"]["uid"], made["metadata"]["uid"]);
        assert!(there.names(&maps("farc")).await.is_empty());
    }
}
