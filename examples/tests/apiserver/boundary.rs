//! What one tenant cannot do to another.

use http::Request;
use serde_json::json;

use crate::common::*;

/// A server on which alice keeps `secret` at home, her logical cluster, and bob at his home.
async fn neighbours() -> (Server, String, Caller) {
    let server = Server::start(&[]);
    let secret = server.at_home("alice").await.make(MAPS, "secret").await;
    let bob = server.at_home("bob").await;
    (server, cluster(&secret).into(), bob)
}

#[tokio::test]
async fn naming_anothers_cluster_gives_no_access_and_deletes_nothing() {
    let (server, alices, bob) = neighbours().await;
    let (path, home) = (format!("{WORKSPACES}/grab"), server.home("bob").await);
    let picks = json!({"resources": [{"resource": "pods"}]});
    for mount in [json!(null), json!({}), picks, json!({"type": "LogicalCluster"})] {
        let claim = with_spec("grab", json!({"cluster": alices, "mount": mount}));
        for reply in [
            bob.post(WORKSPACES, claim.clone()).await,
            bob.put(&path, claim.clone()).await,
            bob.patch(&path, MERGE, claim.clone()).await,
            bob.put(&format!("{path}/status"), claim).await,
        ] {
            assert_ne!(reply.ok()["spec"]["cluster"], alices);
        }
        let seen = server.caller("bob", &format!("{home}:grab")).get(MAPS).await;
        assert!(!seen.body.to_string().contains("secret"));
        bob.delete(&path).await.ok();
        assert_eq!(server.at_home("alice").await.names(MAPS).await, ["secret"]);
    }
    server.caller("bob", &alices).get(MAPS).await.fails(403, "bob");
}

#[tokio::test]
async fn a_link_grants_nothing_and_its_deletion_spares_the_target() {
    let (server, alices, bob) = neighbours().await;
    let spec = json!({"URL": format!("/clusters/{alices}"), "mount": {"type": "LogicalCluster"}});
    bob.post(WORKSPACES, with_spec("link", spec)).await.ok();
    let link = format!("{}:link", server.home("bob").await);
    assert_eq!(server.admin(&link).names(MAPS).await, ["secret"]);
    server.caller("bob", &link).get(MAPS).await.fails(403, "bob");
    bob.delete(&format!("{WORKSPACES}/link")).await.ok();
    assert_eq!(server.at_home("alice").await.names(MAPS).await, ["secret"]);
}

#[tokio::test]
async fn an_object_stays_in_its_senders_cluster_whatever_its_annotation() {
    let (server, alices, bob) = neighbours().await;
    let forged = json!({"metadata": {"name": "forged", "annotations": {"kcp.io/cluster": alices}}});
    for path in [MAPS, WORKSPACES] {
        let created = bob.post(path, forged.clone()).await.ok();
        assert_ne!(cluster(&created), alices);
        assert_eq!(bob.patch(&format!("{path}/forged"), MERGE, forged.clone()).await.ok(), created);
    }
    let alice = server.at_home("alice").await;
    assert_eq!(alice.names(MAPS).await, ["secret"]);
    assert!(alice.names(WORKSPACES).await.is_empty());
}

#[tokio::test]
async fn no_request_sets_a_workspaces_status_url_or_owner() {
    let (server, _, bob) = neighbours().await;
    let owner = json!({"experimental.tenancy.kcp.io/owner": r#"{"username":"alice"}"#});
    let claim = json!({
        "metadata": {"name": "w", "annotations": owner},
        "spec": {"URL": "https://example.com"},
        "status": {"phase": "Unavailable"},
    });
    let created = bob.post(WORKSPACES, claim.clone()).await.ok();
    let path = format!("{}:w", server.home("bob").await);
    assert_eq!(created["spec"]["URL"], format!("{}/clusters/{path}", server.url()));
    assert_eq!(created["status"], json!({"phase": "Ready"}));
    let after = bob.put(&format!("{WORKSPACES}/w/status"), claim).await.ok();
    for pointer in ["/spec", "/status", "/metadata/annotations"] {
        assert_eq!(after.pointer(pointer), created.pointer(pointer));
    }
    server.caller("alice", &path).get(MAPS).await.fails(403, "alice");
    let own = "/apis/core.kcp.io/v1alpha1/logicalclusters/cluster";
    bob.delete(own).await.fails(405, "does not allow");
}

#[tokio::test]
async fn a_path_inside_ones_own_workspace_never_reaches_anothers() {
    let (_server, alices, bob) = neighbours().await;
    for prefix in [format!("/clusters/{alices}"), format!("/services/workspaces/{alices}/all")] {
        bob.get(&format!("{prefix}{MAPS}")).await.fails(404, "");
    }
}

#[tokio::test]
async fn in_root_a_user_reads_the_global_registry_and_nothing_else() {
    let (server, admin) = root();
    let clusters = |namespace| {
        format!("/apis/clusterregistry.k8s.io/v1alpha1/namespaces/{namespace}/clusters")
    };
    let global = clusters("kube-multicluster-public");
    admin.make(&global, "shared").await;
    let alice = server.caller("alice", "root");
    assert_eq!(alice.names(&global).await, ["shared"]);
    alice.post(&global, named("mine")).await.fails(403, "alice");
    alice.post(WORKSPACES, named("mine")).await.fails(403, "alice");
    for path in [&clusters("default"), MAPS, WORKSPACES] {
        alice.get(path).await.fails(403, "alice");
    }
}

#[tokio::test]
async fn reviews_answer_as_the_server_would_and_no_outsider_may_ask() {
    let (server, alices, _) = neighbours().await;
    let tokens = "/apis/authentication.k8s.io/v1/tokenreviews";
    let access = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    let (admin, alices_token) = (server.admin(&alices), server.token("alice"));
    let whose = async |token| {
        admin.post(tokens, json!({"spec": {"token": token}})).await.ok()["status"].take()
    };
    assert_eq!(whose(&*alices_token).await["user"]["username"], "alice");
    assert_eq!(whose("").await, json!({"authenticated": false}));

    let foreign = json!({"authentication.kcp.io/cluster-name": ["elsewhere"]});
    for (user, extra, allowed) in
        [("alice", json!({}), true), ("bob", json!({}), false), ("alice", foreign, false)]
    {
        let asked = json!({"verb": "list", "resource": "pods"});
        let review = json!({"spec": {"user": user, "extra": extra, "resourceAttributes": asked}});
        assert_eq!(admin.post(access, review).await.ok()["status"]["allowed"], allowed);
    }
    for (path, workspace) in
        [(tokens, "root"), (access, "root"), (tokens, &alices), (access, &alices)]
    {
        server.caller("bob", workspace).post(path, json!({})).await.fails(403, "bob");
    }
}

#[tokio::test]
async fn only_admin_impersonates_and_only_if_the_server_allows_it() {
    let acting_as =
        |user| Request::get(MAPS).header("impersonate-user", user).body(Vec::new()).unwrap();
    let (server, admin) = root();
    admin.request(acting_as("bob")).await.fails(403, "mpersonat");
    server.caller("bob", "root").request(acting_as("admin")).await.fails(403, "mpersonat");

    let server = Server::start(&["--allow-impersonation"]);
    server.admin("root").request(acting_as("bob")).await.fails(403, r#""bob" cannot list"#);
    server.caller("bob", "root").request(acting_as("admin")).await.fails(403, "impersonate");
}

#[tokio::test]
async fn a_wrong_token_is_unauthorized() {
    let server = Server::start(&[]);
    for token in [None, Some("guess")] {
        let stranger = Caller(server.at("root").config(token).try_into().unwrap());
        stranger.get("/version").await.fails(401, "Unauthorized");
    }
}
