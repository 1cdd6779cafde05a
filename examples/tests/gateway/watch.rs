//! kcp-kube's watches against a mock shard.

use futures_util::stream::{Stream, StreamExt};
use kcp_core::{WatchEvent, workspace::Workspace};
use kcp_examples::testing::{DEADLINE, HANGING_TOKEN, Health, MockServer, MockShard};
use kcp_kube::{Client, Kind, RequestError, Style};
use serde_json::{Value, json};

use crate::common::connect;

async fn start() -> (MockShard, Client) {
    let shard = MockShard::start().await.unwrap();
    let client = connect(&shard.server.kubeconfig()).await;
    (shard, client)
}

fn kind(plural: &str) -> Kind {
    Kind::new("tenancy.kcp.io/v1alpha1", "Workspace", plural)
}

async fn next<T>(events: &mut (impl Stream<Item = T> + Unpin)) -> T {
    tokio::time::timeout(DEADLINE, events.next()).await.unwrap().unwrap()
}

async fn expect(
    events: &mut (impl Stream<Item = WatchEvent<Workspace>> + Unpin),
    expected: &[&str],
) {
    for expected in expected {
        let event = match next(events).await.map(|workspace| workspace.metadata.name) {
            WatchEvent::Apply(cluster, name) => format!("apply {cluster}|{name}"),
            WatchEvent::Delete(cluster, name) => format!("delete {cluster}|{name}"),
            WatchEvent::RelistApply(cluster, name) => format!("listed {cluster}|{name}"),
            other => format!("{other:?}"),
        };
        assert_eq!(event, *expected);
    }
}

/// An object whose deepest value has `depth` maps above it.
fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!({"x": inner}))
}

#[tokio::test]
async fn two_tenants_namesakes_stay_apart_on_a_wildcard_watch() {
    let (shard, client) = start().await;
    shard.put("workspaces", "a", "x", json!({}));
    let mut events = client.watch(kind("workspaces"));
    expect(&mut events, &["RelistStart", "listed a|x", "RelistDone"]).await;
    shard.put("workspaces", "b", "x", json!({}));
    shard.delete("workspaces", "a", "x");
    expect(&mut events, &["apply b|x", "delete a|x"]).await;
}

#[tokio::test]
async fn the_cluster_annotation_is_not_read_on_a_plain_cluster() {
    let shard = MockShard::start().await.unwrap();
    shard.put("workspaces", "theirs", "x", json!({}));
    let plain = Client::from_kube(shard.server.client("gateway"), Style::Plain);
    let mut events = plain.watch(kind("workspaces"));
    expect(&mut events, &["RelistStart", "listed root|x", "RelistDone"]).await;
}

#[tokio::test]
async fn a_malformed_object_neither_stalls_the_watch_nor_stays() {
    let (shard, client) = start().await;
    let malformed = [json!({"spec": 3}), json!({"metadata": {"labels": 3}}), nested(300)];
    for (number, object) in malformed.iter().enumerate() {
        shard.put("workspaces", "a", &format!("bad{number}"), object.clone());
    }
    shard.put("workspaces", "not:a:name", "lost", json!({}));
    let named = |it: kcp_kube::Workspace| Workspace::new(it.metadata.name.unwrap());
    let mut events = client.watch(kind("workspaces")).map(|event| event.map(named));
    expect(&mut events, &["RelistStart", "RelistDone"]).await;
    for object in malformed {
        shard.put("workspaces", "a", "x", nested(100));
        shard.put("workspaces", "a", "x", object);
        expect(&mut events, &["apply a|x", "delete a|x"]).await;
    }
}

#[tokio::test]
async fn a_malformed_workspace_stays_as_unavailable_with_its_picks() {
    let (shard, client) = start().await;
    let mut events = client.watch(kind("workspaces"));
    expect(&mut events, &["RelistStart", "RelistDone"]).await;
    let spec = json!({"cluster": "x", "mount": {"resources": [{"resource": "secrets"}]}});
    let object = json!({"metadata": {"namespace": "team"}, "spec": spec, "status": {"phase": 5}});
    shard.put("workspaces", "a", "x", object);
    let WatchEvent::Apply(_, workspace) = next(&mut events).await else { panic!("it is gone") };
    let workspace = json!(workspace);
    assert_eq!(workspace["status"]["phase"], "Unavailable");
    assert_eq!(workspace["metadata"]["namespace"], "team");
    assert_eq!(workspace["spec"]["cluster"], "x");
    assert_eq!(workspace["spec"]["mount"]["resources"][0]["resource"], "secrets");
}

#[tokio::test]
async fn a_malformed_object_that_cannot_be_deleted_by_name_is_dropped_by_a_new_list() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Strict {
        size: u8,
    }
    let (shard, client) = start().await;
    let mut events = client.watch::<Strict>(kind("workspaces"));
    for _ in 0..2 {
        assert_eq!(next(&mut events).await, WatchEvent::RelistStart);
        assert_eq!(next(&mut events).await, WatchEvent::RelistDone);
        shard.put("workspaces", "a", "x", json!({"size": 1}));
        assert_eq!(
            next(&mut events).await,
            WatchEvent::Apply("a".parse().unwrap(), Strict { size: 1 })
        );
        shard.put("workspaces", "a", "x", json!({"size": "large"}));
    }
}

#[tokio::test]
async fn a_kind_that_is_not_installed_is_waited_for_unless_it_is_optional() {
    let (shard, client) = start().await;
    let mut optional = client.watch(kind("late").optional()).boxed();
    expect(&mut optional, &["RelistStart", "RelistStart", "RelistDone"]).await;

    let mut required = client.watch::<Workspace>(kind("late")).with_errors();
    for _ in 0..2 {
        assert_eq!(next(&mut required).await, Ok(WatchEvent::RelistStart));
        assert_eq!(next(&mut required).await, Err(RequestError::NotInstalled));
    }
    shard.put("late", "a", "x", json!({}));
    let mut required = required.map(Result::unwrap).boxed();
    for events in [&mut required, &mut optional] {
        expect(events, &["RelistStart", "listed a|x", "RelistDone"]).await;
    }
}

#[tokio::test]
async fn a_watch_lists_again_after_an_outage() {
    let (shard, client) = start().await;
    let mut events = client.watch::<Workspace>(kind("workspaces")).with_errors();
    while next(&mut events).await != Ok(WatchEvent::RelistDone) {}
    shard.server.set(Health::Dead);
    assert!(matches!(next(&mut events).await, Err(RequestError::Failed(_))));
    shard.put("workspaces", "a", "x", json!({}));
    shard.server.restart();
    expect(&mut events.map(Result::unwrap).boxed(), &["RelistStart", "listed a|x", "RelistDone"])
        .await;
}

#[tokio::test]
async fn a_wildcard_watch_names_the_exports_identity() {
    let (shard, client) = start().await;
    shard.put("workspaces:abc123", "a", "x", json!({}));
    let mut events = client.watch(kind("workspaces").with_identity("abc123".parse().unwrap()));
    expect(&mut events, &["RelistStart", "listed a|x", "RelistDone"]).await;
}

#[tokio::test]
async fn a_watch_that_ends_at_once_is_a_failure_and_is_opened_ever_more_slowly() {
    let answer = async |uri: http::Uri| match uri.query().unwrap_or_default().contains("watch=") {
        true => "",
        false => r#"{"metadata": {"resourceVersion": "1"}, "items": []}"#,
    };
    let server = MockServer::start(axum::Router::new().fallback(answer)).await.unwrap();
    let client = connect(&server.kubeconfig()).await;
    let events = client.watch_raw(kind("workspaces")).with_errors();
    let mut failures = std::pin::pin!(events.filter_map(async |event| event.err()));
    assert!(next(&mut failures).await.to_string().contains("ends each watch at once"));
    let later = failures.take_until(tokio::time::sleep(std::time::Duration::from_secs(2)));
    assert!(later.count().await < 10);
}

/// Or a user could keep a revoked watch open, by making its review look like an outage.
#[tokio::test]
async fn a_users_own_flood_of_reviews_counts_as_a_refusal_and_holds_up_nobody_else() {
    use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, TryAgain, User};
    use kcp_core::{ClusterName, Verb};

    let (shard, client) = start().await;
    shard.grant("bob", "root");
    let (reviews, root) = (kcp_kube::Reviews::new(client, DEADLINE), ClusterName::root());
    let ask = async |user: User, name: String| {
        let get = Attributes::new(&user, Scope::Cluster(&root), &Verb::Get, "", "pods");
        reviews.authorize(&get.with_name(&name)).await
    };
    let as_bob = User::new("bob").with_impersonator(User::new("alice"));
    let flood = (0..1100).map(|it| ask(as_bob.clone(), format!("{HANGING_TOKEN}{it}")));
    let mut flood = futures_util::stream::FuturesUnordered::from_iter(flood);
    let error = flood.next().await.unwrap().unwrap_err();
    assert!(TryAgain::behind(&*error).is_some_and(TryAgain::hides_refusal), "{error}");
    assert_eq!(ask(User::new("bob"), "web".into()).await.unwrap(), Decision::Allow);
}
