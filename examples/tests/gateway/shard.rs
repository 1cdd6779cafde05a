//! The `gateway` program in front of a mock of a kcp-style shard.

use kcp_examples::testing::{EDGE_API, HANGING_TOKEN, Health, MockShard, token_of};
use kcp_examples::testing::{Endpoint, ExampleServer, Process, eventually_async, example, run};
use kcp_hyper::Authority;
use serde_json::{Value, json};

use crate::common::{Caller, echo, metrics};

const PODS: &str = "/clusters/root:a/api/v1/pods";
const MOUNTED: &str = "/clusters/root:a:m/api/v1/pods";

/// alice has the workspace `root:a`, and bob has `root:b`.
async fn shard() -> MockShard {
    let shard = MockShard::start().await.unwrap();
    shard.add_tenant("a", "alice");
    shard.add_tenant("b", "bob");
    shard.data().reviews = Some(Vec::new());
    shard
}

/// The gateway, and alice.
fn start(shard: &MockShard, flags: &[&str]) -> (ExampleServer, Caller) {
    let own = ["--kubeconfig", &shard.server.file("kubeconfig"), "--allow-target", "127.0.0.1"];
    let gateway = ExampleServer::start("gateway", &[&own, flags].concat());
    let alice = Caller::new(&gateway, &token_of("alice"));
    (gateway, alice)
}

/// A gateway that may never get ready. It has the shard's CA.
fn spawn(shard: &MockShard) -> Process {
    let mut command = example("gateway");
    command.args(["--listen", "127.0.0.1:0", "--kubeconfig", &shard.server.file("kubeconfig")]);
    Process::spawn(command.arg("--dir").arg(shard.server.dir()))
}

/// Makes `root:a:m` lead to `target`, and trust the CA of `trusted`.
fn mount(shard: &MockShard, target: &Endpoint, trusted: &Endpoint) {
    let spec = json!({"mount": {}, "URL": target.url(), "caBundle": trusted.ca_bundle()});
    shard.put_workspace("a", "m", spec);
}

/// The spec of a Workspace that mounts the object `e` of this kind.
fn mount_of(kind: &str) -> Value {
    json!({"mount": {"ref": {"apiVersion": EDGE_API, "kind": kind, "name": "e"}}})
}

/// Makes `root:a:kid`, whose cluster is `kid`.
fn add_kid(shard: &MockShard) {
    let owner = json!({"resource": "workspaces", "cluster": "a", "name": "kid"});
    shard.put("logicalclusters", "kid", "cluster", json!({"spec": {"owner": owner}}));
    shard.put_workspace("a", "kid", json!({"cluster": "kid"}));
}

fn reviews(shard: &MockShard) -> Vec<(String, Value)> {
    shard.data().reviews.clone().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_is_reviewed_in_its_resolved_cluster_and_reaches_the_shard_as_its_caller() {
    let shard = shard().await;
    let (gateway, alice) = start(&shard, &[]);
    let response = alice.get("/clusters/root:a/api/v1/namespaces/shop/pods/web/log").await;
    assert_eq!(response.body, json!({"tenant": "a", "caller": "alice"}));
    let asked = json!({"verb": "get", "group": "", "version": "v1", "namespace": "shop",
        "resource": "pods", "name": "web", "subresource": "log"});
    let spec = json!({"user": "alice", "groups": ["system:authenticated"], "extra": {}, "resourceAttributes": asked});
    assert_eq!(reviews(&shard).last(), Some(&("a".to_owned(), spec)));

    assert_eq!(Caller::new(&gateway, "made-up").get(PODS).await.code, 401);
    assert_eq!(alice.get("/clusters/*/api/v1/pods").await.code, 403);
    let (closed, unknown) =
        (alice.get("/clusters/root:b/api").await, alice.get("/clusters/root:c/api").await);
    assert_eq!(closed.code, 403);
    assert_eq!(closed.body.to_string().replace("root:b", "root:c"), unknown.body.to_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_of_equal_requests_costs_one_review_of_each_sort() {
    let shard = shard().await;
    let (_gateway, alice) = start(&shard, &["--review-cache", "300"]);
    for response in futures_util::future::join_all((0..20).map(|_| alice.get(PODS))).await {
        assert_eq!(response.code, 200);
    }
    assert_eq!(reviews(&shard).len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_right_that_is_taken_away_or_given_takes_effect() {
    let shard = shard().await;
    let (_gateway, alice) = start(&shard, &["--review-cache", "1"]);
    assert_eq!(alice.get(PODS).await.code, 200);
    let grants = std::mem::take(&mut shard.data().grants);
    alice.until(PODS, 403, "root:a").await;
    shard.data().grants = grants;
    alice.until(PODS, 200, "alice").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_are_asked_to_retry_until_the_workspaces_are_read() {
    let shard = shard().await;
    let workspaces = shard.data().kinds.remove("workspaces").unwrap();
    let gateway = spawn(&shard);
    let listening = gateway.wait_for("listening on ");
    let endpoint = Endpoint::new(listening.rsplit(' ').next().unwrap(), shard.server.dir());
    let alice = Caller::new(&endpoint, &token_of("alice"));
    let warning = gateway.wait_for("cannot watch workspaces.tenancy.kcp.io");
    assert!(warning.contains("apply its CustomResourceDefinition"), "{warning}");

    let response = alice.get(PODS).await;
    assert_eq!((response.code, &response.headers["retry-after"]), (503, &1.into()));
    assert_eq!(alice.get("/readyz").await.code, 503);
    assert_eq!(gateway.output().stdout, "");

    shard.data().kinds.insert("workspaces".into(), workspaces);
    gateway.wait_for("ready: https://");
    assert_eq!(alice.get(PODS).await.code, 200);
    alice.until("/readyz", 200, "").await;
    gateway.signal("TERM");
    gateway.wait().success();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_of_the_api_server_is_a_503_and_never_logs_a_token() {
    let shard = shard().await;
    let (gateway, alice) = start(&shard, &["--review-cache", "300"]);
    assert_eq!(alice.get(PODS).await.code, 200);
    shard.server.set(Health::Dead);

    let bob = Caller::new(&gateway, &token_of("bob"));
    assert_eq!(bob.get(PODS).await.headers["retry-after"], "1");
    for path in ["/clusters/root:a/api/v1/secrets", "/clusters/root:new/api"] {
        assert_eq!(alice.until(path, 503, "try again").await.headers["retry-after"], "1");
    }
    shard.add_tenant("new", "alice");
    shard.server.restart();
    alice.until("/clusters/root:new/api", 200, "new").await;
    bob.until(PODS, 403, "root:a").await;
    assert!(!gateway.process().output().stderr.contains("token-of"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mount_follows_the_object_that_its_ref_names() {
    let shard = shard().await;
    let (backend, (gateway, alice)) = (echo().await, start(&shard, &[]));
    let edge = |cluster, phase, path: &str| {
        let (url, ca) = (backend.url().to_owned() + path, backend.ca_bundle());
        let status = json!({"phase": phase, "URL": url, "caBundle": ca});
        shard.put("edges", cluster, "e", json!({"status": status}));
    };
    edge("b", "Ready", "/bobs");
    shard.put_workspace("a", "m", mount_of("Edge"));
    alice.until(MOUNTED, 503, "MountObjectNotFound").await;
    edge("a", "Connecting", "/one");
    alice.until(MOUNTED, 503, "MountObjectNotReady").await;
    edge("a", "Ready", "/one");
    let seen = alice.until(MOUNTED, 200, "").await.body;
    assert_eq!(seen, json!({"uri": "/one/api/v1/pods", "user": "alice", "token": null}));
    assert_eq!(Caller::new(&gateway, &token_of("bob")).get(MOUNTED).await.code, 403);
    edge("a", "Ready", "/two");
    alice.until(MOUNTED, 200, "/two/api").await;
    shard.delete("edges", "a", "e");
    alice.until(MOUNTED, 503, "MountObjectNotFound").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ref_to_any_kind_at_all_leaves_the_gateway_ready() {
    let shard = shard().await;
    for (number, api_version) in ["v1", "", "../../api/v1", "a b/\n", EDGE_API].iter().enumerate() {
        let mount = json!({"ref": {"apiVersion": api_version, "kind": "Secret", "name": "s"}});
        shard.put_workspace("a", &format!("m{number}"), json!({"mount": mount}));
    }
    let (_gateway, alice) = start(&shard, &[]);
    for number in 0..5 {
        assert_eq!(alice.get(&format!("/clusters/a:m{number}/api")).await.code, 503);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_target_that_is_told_no_identity_needs_a_review_of_its_own() {
    let shard = shard().await;
    let backend = echo().await;
    mount(&shard, &backend, &backend);
    let (_gateway, alice) = start(&shard, &["--target-no-identity", backend.url()]);
    assert_eq!(alice.get(MOUNTED).await.code, 403, "she may do anything in her own workspace");
    shard.grant("alice", "root");
    assert_eq!(
        alice.until(MOUNTED, 200, "").await.body,
        json!({"uri": "/api/v1/pods", "user": null, "token": null})
    );
    let asked = json!({"verb": "list", "group": "tenancy.kcp.io", "resource": "workspaces",
        "subresource": "proxy"});
    assert_eq!(reviews(&shard).last().unwrap().1["resourceAttributes"], asked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_or_a_target_with_another_authority_is_not_trusted() {
    let (shard, backend) = (shard().await, echo().await);
    mount(&shard, &backend, &shard.server);
    let (_gateway, alice) = start(&shard, &[]);
    assert_eq!(alice.get(MOUNTED).await.code, 502);

    let other = std::fs::read_to_string(backend.kubeconfig()).unwrap();
    std::fs::write(shard.server.kubeconfig(), other.replace(backend.url(), shard.server.url()))
        .unwrap();
    let warning = spawn(&shard).wait_for("cannot watch workspaces");
    assert!(warning.contains("certificate"), "{warning}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kubeconfig_that_would_expose_tokens_is_refused() {
    let shard = shard().await;
    let good = std::fs::read_to_string(shard.server.file("kubeconfig")).unwrap();
    for (from, to, cause) in [
        ("https://", "http://", "is not https"),
        (
            r#""server""#,
            r#""insecure-skip-tls-verify": true, "server""#,
            "insecure-skip-tls-verify",
        ),
    ] {
        std::fs::write(shard.server.file("kubeconfig"), good.replace(from, to)).unwrap();
        let error = spawn(&shard).wait().failure();
        assert!(
            error.contains(cause) && error.contains(&shard.server.file("kubeconfig")),
            "{error}"
        );
    }
    let error = run(example("gateway").args(["--kubeconfig", "x", "--review-cache", "301"]), "");
    error.fails("300");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resource_is_watched_under_the_identity_that_a_flag_gives() {
    let shard = shard().await;
    let workspaces = shard.data().kinds.remove("workspaces").unwrap();
    shard.data().kinds.insert("workspaces:abc".into(), workspaces);
    let (_gateway, alice) = start(&shard, &["--identity", "workspaces.tenancy.kcp.io=abc"]);
    assert_eq!(alice.get(PODS).await.code, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_virtual_workspace_is_the_root_shards_to_serve_and_to_authorize() {
    const EXPORT: &str = "/services/apiexport/root:b/widgets/clusters/*/api/v1/pods?limit=1";
    let shard = shard().await;
    let (gateway, alice) = start(&shard, &[]);
    assert_eq!(alice.get(EXPORT).await.body, json!({"service": EXPORT, "caller": "alice"}));
    assert_eq!(Caller::new(&gateway, "made-up").get(EXPORT).await.code, 401);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_that_only_a_workspace_knows_works_there_and_nowhere_else() {
    let shard = shard().await;
    shard.data().local_users.insert("carol".into(), "a".into());
    shard.data().grants.extend(["a", "b", "root"].map(|it| ("carol".into(), it.into())));
    let (gateway, _) = start(&shard, &[]);
    let carol = Caller::new(&gateway, &token_of("carol"));
    assert_eq!(carol.get(PODS).await.body, json!({"tenant": "a", "caller": "carol"}));
    let (_, asked) = reviews(&shard).pop().unwrap();
    assert_eq!(asked["extra"]["authentication.kcp.io/cluster-name"], json!(["a"]), "{asked}");
    for elsewhere in ["root", "root:b", "root:nope"] {
        assert_eq!(carol.get(&format!("/clusters/{elsewhere}/api/v1/pods")).await.code, 401);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_a_shard_certificate_a_shard_is_told_the_caller_and_never_her_token() {
    let shard = shard().await;
    let (chain, key) = Authority::generate().unwrap().issue_client("front-proxy", None).unwrap();
    let [chain, key] = [("proxy.crt", chain), ("proxy.key", key)].map(|(name, pem)| {
        std::fs::write(shard.server.file(name), pem).unwrap();
        shard.server.file(name)
    });
    let (_gateway, alice) = start(&shard, &["--shard-cert", &chain, &key]);
    let seen = alice.get("/clusters/root:a/whoami").await.body;
    assert_eq!(seen, json!({"user": "alice", "token": null}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_known_user_is_served_while_the_reviews_of_made_up_tokens_hang() {
    let shard = shard().await;
    let (gateway, alice) = start(&shard, &["--review-cache", "0"]);
    assert_eq!(alice.get(PODS).await.code, 200);
    let mut flood = tokio::task::JoinSet::new();
    for number in 0..100 {
        let stranger = Caller::new(&gateway, &format!("{HANGING_TOKEN}{number}"));
        flood.spawn(async move { stranger.get(PODS).await });
    }
    let hang = |(_, spec): &(_, Value)| spec.to_string().contains(HANGING_TOKEN);
    let are_stuck =
        async || (reviews(&shard).iter().filter(|it| hang(it)).count() >= 8).then_some(());
    eventually_async("the strangers' reviews to be under way", are_stuck).await;
    assert_eq!(alice.get(PODS).await.code, 200);
    assert!(flood.try_join_next().is_none(), "she waited until a stranger's review timed out");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resource_is_watched_under_the_identity_of_roots_export() {
    let shard = shard().await;
    let workspaces = shard.data().kinds.remove("workspaces").unwrap();
    shard.data().kinds.insert("workspaces:abc".into(), workspaces);
    for (export, hash) in [("other.kcp.io", "def"), ("tenancy.kcp.io", "abc")] {
        shard.put("apiexports", "root", export, json!({"status": {"identityHash": hash}}));
    }
    let (_gateway, alice) = start(&shard, &[]);
    assert_eq!(alice.get(PODS).await.code, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tenants_workspaces_together_have_eight_kinds_watched() {
    let shard = shard().await;
    let backend = echo().await;
    add_kid(&shard);
    shard.grant("alice", "kid");
    let places = ["a", "kid"].into_iter().cycle().take(10).enumerate();
    for (number, cluster) in places.clone() {
        let status =
            json!({"phase": "Ready", "URL": backend.url(), "caBundle": backend.ca_bundle()});
        shard.put(&format!("edges{number}"), cluster, "e", json!({"status": status}));
        shard.put_workspace(cluster, &format!("m{number}"), mount_of(&format!("Edge{number}")));
    }
    let (_gateway, alice) = start(&shard, &[]);
    for (number, cluster) in places {
        let (code, text) = if number < 8 { (200, "alice") } else { (503, "") };
        alice.until(&format!("/clusters/{cluster}:m{number}/api"), code, text).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_picks_of_a_workspace_that_cannot_be_read_never_reach_its_own_cluster() {
    let (shard, target) = (shard().await, echo().await);
    add_kid(&shard);
    shard.data().grants.extend(["alice", "carol"].map(|user| (user.into(), "kid".into())));
    let spec = json!({"cluster": "kid", "URL": target.url(), "caBundle": target.ca_bundle(),
        "mount": {"resources": [{"resource": "secrets"}]}});
    shard.put("workspaces", "a", "kid", json!({"spec": spec, "status": {"phase": 5}}));
    let (gateway, alice) = start(&shard, &[]);
    // carol has no rights in the parent.
    let carol = Caller::new(&gateway, &token_of("carol"));
    for path in ["root:a:kid", "kid"].map(|it| format!("/clusters/{it}/api/v1/secrets")) {
        alice.get(&path).await.fails(503, "integer");
        assert_eq!(carol.get(&path).await.code, 403);
    }
    assert_eq!(carol.get("/clusters/kid/api/v1/pods").await.ok()["tenant"], "kid");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_users_of_a_tenants_workspaces_share_one_users_seats() {
    let shard = shard().await;
    add_kid(&shard);
    let users = [("carol", "a", "root:a"), ("dave", "kid", "root:a:kid"), ("erin", "b", "root:b")];
    for (user, cluster, _) in users {
        shard.data().local_users.insert(user.into(), cluster.into());
        shard.grant(user, cluster);
    }
    let (gateway, _) = start(&shard, &["--metrics-listen", "127.0.0.1:0"]);
    let mut hanging = tokio::task::JoinSet::new();
    for (user, _, path) in users[..2].iter().cycle().take(260) {
        let caller = Caller::new(&gateway, &token_of(user));
        let path = format!("/clusters/{path}/api/v1/namespaces/hanging/pods/p/status");
        hanging.spawn(async move { caller.get(&path).await });
    }
    eventually_async("four requests to wait", async || {
        let text = metrics(&gateway).await;
        (text.contains("requests_running 256\n") && text.contains("requests_queued 4\n"))
            .then_some(())
    })
    .await;
    let erin = Caller::new(&gateway, &token_of("erin"));
    assert_eq!(erin.get("/clusters/root:b/api/v1/pods").await.code, 200);
}
