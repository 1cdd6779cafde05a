//! Users' homes.

use futures_util::future::join_all;
use kcp_core::home::HomeScheme;

use crate::common::*;

#[tokio::test]
async fn under_each_scheme_a_user_owns_their_home_and_all_below_it() {
    for scheme in ["base32", "buckets", "hashed"] {
        let server = Server::start(&["--home-scheme", scheme]);
        let home = server.home("alice").await;
        assert_eq!(HomeScheme::new(scheme.parse().unwrap()).home_of("alice").unwrap(), &*home);
        server.caller("bob", &home).get(MAPS).await.fails(403, "bob");
        assert_eq!(server.admin("*").names("/api/v1/namespaces").await.len(), 2);

        let alice = server.caller("alice", &home);
        alice.make(MAPS, "first").await;
        let by_name = alice.workspace("project").await;
        let below = format!("{home}:project");
        server.caller("alice", &below).make(MAPS, "second").await;
        for path in [&home, &below, &by_name] {
            assert_eq!(server.caller("alice", path).names(MAPS).await.len(), 1);
            server.caller("bob", path).get(MAPS).await.fails(403, "bob");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_first_requests_make_one_home() {
    let server = Server::start(&[]);
    let alice = server.at_home("alice").await;
    let names: Vec<_> = (0..20).map(|n| format!("map-{n}")).collect();
    let made = join_all(names.iter().map(|name| alice.make(MAPS, name))).await;
    assert!(made.iter().all(|map| cluster(map) == cluster(&made[0])));
    assert_eq!(alice.names(MAPS).await.len(), names.len());
}

#[tokio::test]
async fn a_deleted_home_comes_back_empty() {
    let (server, admin) = root();
    let alice = server.at_home("alice").await;
    alice.make(MAPS, "lost").await;
    admin.delete(&format!("{WORKSPACES}/users")).await.ok();
    assert!(alice.names(MAPS).await.is_empty());
}

#[tokio::test]
async fn in_the_bucket_an_owner_may_only_get_their_own_workspace() {
    let server = Server::start(&[]);
    server.at_home("alice").await.make(MAPS, "a").await;
    let home = server.home("alice").await;
    let (bucket, name) = home.rsplit_once(':').unwrap();
    let (alice, own) = (server.caller("alice", bucket), format!("{WORKSPACES}/{name}"));
    assert_eq!(alice.get(&own).await.ok()["spec"]["type"]["name"], "home");
    alice.delete(&own).await.fails(403, "alice");
    alice.get(WORKSPACES).await.fails(403, "alice");
    server.caller("bob", bucket).get(&own).await.fails(403, "bob");
}
