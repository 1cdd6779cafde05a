//! Watches.

use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kcp_examples::testing::DEADLINE;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::common::*;

#[tokio::test]
async fn a_watch_goes_on_from_a_version_with_nothing_missed_or_repeated() {
    let (_server, admin) = root();
    admin.make(MAPS, "before").await;
    let listed = admin.get(MAPS).await.ok();
    admin.make(MAPS, "a").await;
    let patched = admin.patch(&format!("{MAPS}/a"), MERGE, json!({"data": {"k": "v"}})).await.ok();
    let mut watch = admin.watch(MAPS, &format!("resourceVersion={}", version(&listed))).await;
    assert_eq!([watch.summary().await, watch.summary().await], ["ADDED a", "MODIFIED a"]);

    admin.delete(&format!("{MAPS}/a")).await.ok();
    let deleted = watch.next().await.unwrap();
    assert_eq!(
        (&deleted["type"], &deleted["object"]["data"]),
        (&json!("DELETED"), &patched["data"])
    );
    admin.make(MAPS, "after").await;
    let resumed = format!("resourceVersion={}", version(&deleted["object"]));
    assert_eq!(admin.watch(MAPS, &resumed).await.summary().await, "ADDED after");
}

#[tokio::test]
async fn the_kube_rs_watcher_works_with_lists_and_with_streamed_lists() {
    let (_server, admin) = root();
    admin.make(MAPS, "old").await;
    for config in [Config::default(), Config::default().streaming_lists()] {
        let mut events = watcher(Api::<ConfigMap>::all(admin.0.clone()), config).boxed();
        let mut next = async || {
            let event = tokio::time::timeout(DEADLINE, events.try_next()).await;
            event.unwrap().unwrap().unwrap()
        };
        let mut listed = Vec::new();
        loop {
            match next().await {
                Event::InitApply(map) => listed.push(map.name_any()),
                Event::InitDone => break,
                _ => {}
            }
        }
        assert_eq!(listed, ["old"]);
        admin.make(MAPS, "new").await;
        assert!(matches!(next().await, Event::Apply(map) if map.name_any() == "new"));
        admin.delete(&format!("{MAPS}/new")).await.ok();
        assert!(matches!(next().await, Event::Delete(map) if map.name_any() == "new"));
    }
}

#[tokio::test]
async fn an_object_comes_and_goes_as_it_matches_the_selector() {
    let (_server, admin) = root();
    let mut watch = admin.watch(MAPS, "labelSelector=on%3Dyes").await;
    admin.make(MAPS, "a").await;
    for (on, event) in [("yes", "ADDED a"), ("no", "DELETED a")] {
        let patch = json!({"metadata": {"labels": {"on": on}}});
        admin.patch(&format!("{MAPS}/a"), MERGE, patch).await.ok();
        assert_eq!(watch.summary().await, event);
    }
}

#[tokio::test]
async fn a_watch_ends_at_its_timeout_with_a_bookmark_if_asked() {
    let (_server, admin) = root();
    let latest = admin.make(SITES, "other").await;
    let mut plain = admin.watch(MAPS, "timeoutSeconds=1").await;
    let mut marked = admin.watch(MAPS, "timeoutSeconds=1&allowWatchBookmarks=true").await;
    let bookmark = marked.next().await.unwrap();
    assert_eq!(
        (text(&bookmark["type"]), version(&bookmark["object"])),
        ("BOOKMARK", version(&latest))
    );
    assert_eq!((marked.next().await, plain.next().await), (None, None));

    let mut endless = admin.watch(SITES, &format!("timeoutSeconds={}", i64::MAX)).await;
    assert_eq!(endless.summary().await, "ADDED other");
}

#[tokio::test]
async fn a_version_outside_the_history_is_gone() {
    let server = Server::start(&["--watch-history", "2"]);
    let admin = server.admin("root");
    let mut made = Vec::new();
    for name in ["a", "b", "c", "d"] {
        made.push(admin.make(MAPS, name).await);
    }
    let from = async |version: &str| admin.watch(MAPS, &format!("resourceVersion={version}")).await;
    assert_eq!(from(version(&made[1])).await.summary().await, "ADDED c");
    for version in [version(&made[0]), "999999"] {
        let mut watch = from(version).await;
        let event = watch.next().await.unwrap();
        assert_eq!((text(&event["type"]), &event["object"]["code"]), ("ERROR", &json!(410)));
        assert_eq!(watch.next().await, None);
    }
    admin.get(&format!("{MAPS}?watch=1&resourceVersion=x")).await.fails(400, "resourceVersion");
}

#[tokio::test]
async fn a_watch_ends_with_its_workspace_and_no_neighbours_does() {
    let server = Server::start(&["--watch-history", "4"]);
    let admin = server.admin("root");
    admin.workspace("team").await;
    let team = server.admin("root:team");
    for name in ["a", "b", "c", "d", "e", "f"] {
        team.make(MAPS, name).await;
    }
    let (mut own, mut neighbours) = (team.watch(SITES, "").await, admin.watch(MAPS, "").await);
    admin.delete(&format!("{WORKSPACES}/team")).await.ok();
    assert_eq!(own.next().await, None);
    team.get(SITES).await.fails(403, "does not exist");
    admin.make(MAPS, "later").await;
    assert_eq!(neighbours.summary().await, "ADDED later");
}
