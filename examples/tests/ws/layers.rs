//! The client layers in kube-rs's `ClientBuilder`, against the `apiserver` example.

use std::sync::mpsc;

use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kcp_core::RequestedCluster;
use kcp_examples::testing::ExampleServer;
use kcp_handlers::client::{
    AddIdentityLayer, ClientError, FollowRedirectLayer, InCluster, TargetClusterLayer,
    split_server_url,
};
use kube::api::{Api, ListParams, Patch, WatchEvent};
use kube::{Client, ResourceExt, client::ClientBuilder};
use serde_json::json;

use crate::common::MAPS;
use crate::ws::apiserver;

/// A client with all three layers, and the server URLs that it is told of.
fn client(
    server: &ExampleServer,
    cluster: &str,
    identities: AddIdentityLayer,
) -> (Client, mpsc::Receiver<String>) {
    let mut config = server.at("root").config(Some(&server.token("admin")));
    (config.cluster_url, _) = split_server_url(&config.cluster_url);
    let (tell, told) = mpsc::channel();
    let follow = FollowRedirectLayer::new(config.cluster_url.clone())
        .on_redirect(move |to| tell.send(to.server().to_string()).unwrap());
    let client = ClientBuilder::try_from(config)
        .unwrap()
        .with_layer(&follow)
        .with_layer(&identities)
        .with_layer(&TargetClusterLayer::new(cluster.parse::<RequestedCluster>().unwrap()))
        .build();
    (client, told)
}

fn maps(client: Client) -> Api<ConfigMap> {
    Api::default_namespaced(client)
}

async fn create(client: Client, name: &str) -> kube::Result<ConfigMap> {
    let map = serde_json::from_value(json!({"metadata": {"name": name}})).unwrap();
    maps(client).create(&Default::default(), &map).await
}

async fn names(maps: Api<ConfigMap>) -> Vec<String> {
    maps.list(&ListParams::default()).await.unwrap().iter().map(ResourceExt::name_any).collect()
}

#[tokio::test]
async fn the_clients_cluster_gives_way_to_a_requests_own() {
    let server = apiserver();
    let (org, _) = client(&server, "root:org", AddIdentityLayer::new());
    create(org.clone(), "in-org").await.unwrap();
    server.admin("root").make(MAPS, "in-root").await;
    assert_eq!(server.admin("root:org").names(MAPS).await, ["in-org"]);

    let request = http::Request::get("/api/v1/namespaces/default/configmaps/in-root")
        .extension(InCluster::new(kcp_core::WorkspacePath::root()));
    let found: ConfigMap = org.request(request.body(Vec::new()).unwrap()).await.unwrap();
    assert_eq!(found.name_any(), "in-root");
}

#[tokio::test]
async fn an_identity_narrows_a_wildcard_list_to_its_export() {
    let server = apiserver();
    let root = server.admin("root");
    root.make(MAPS, "plain").await;
    server.admin("root:org").make(MAPS, "exported").await;
    let export = root.get("/apis/apis.kcp.io/v1alpha2/apiexports/settings").await.ok();
    let identity = export["status"]["identityHash"].as_str().unwrap().parse().unwrap();

    let (all, _) = client(&server, "*", AddIdentityLayer::new());
    assert_eq!(names(Api::all(all)).await.len(), 2);
    let identities = AddIdentityLayer::new().identity("", "configmaps", identity);
    let (narrowed, _) = client(&server, "*", identities);
    assert_eq!(names(Api::all(narrowed.clone())).await, ["exported"]);
    assert_eq!(names(maps(narrowed)).await, ["exported"]);
}

#[tokio::test]
async fn writes_and_watches_pass_through_a_redirect() {
    let server = apiserver();
    let (old, told) = client(&server, "root:old", AddIdentityLayer::new());
    let (redirected, direct) = (maps(old.clone()), maps(server.admin("root:org").0));

    create(old, "a").await.unwrap();
    assert_eq!(told.try_recv().unwrap(), format!("{}/clusters/root:org", server.url()));
    let patch = Patch::Merge(json!({"data": {"k": "v"}}));
    redirected.patch("a", &Default::default(), &patch).await.unwrap();
    let stored = direct.get("a").await.unwrap();
    assert_eq!(stored.data.as_ref().unwrap()["k"], "v");

    let version = stored.resource_version().unwrap();
    let mut events = redirected.watch(&Default::default(), &version).await.unwrap().boxed();
    redirected.delete("a", &Default::default()).await.unwrap();
    assert!(matches!(events.try_next().await, Ok(Some(WatchEvent::Deleted(_)))));
}

#[tokio::test]
async fn a_client_that_is_fixed_to_the_mount_learns_the_new_url_and_writes_nothing() {
    let server = apiserver();
    let config = server.at("root:old").config(Some(&server.token("admin")));
    let follow = FollowRedirectLayer::new(config.cluster_url.clone());
    let fixed = ClientBuilder::try_from(config).unwrap().with_layer(&follow).build();

    let Err(kube::Error::Service(error)) = create(fixed, "a").await else { panic!("no error") };
    let to = error.downcast_ref().and_then(ClientError::redirected_to).unwrap();
    assert_eq!(to.to_string(), format!("{}/clusters/root:org", server.url()));
    assert!(server.admin("root:org").names(MAPS).await.is_empty());
}
