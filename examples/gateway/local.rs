//! Serves a logical cluster that no shard holds. All that it has is its Workspaces, read-only and with
//! their mounts' status, which exists nowhere but in the gateway's memory.

use std::sync::LazyLock;

use axum::{Router, body::Body, response::IntoResponse};
use http::{StatusCode, header::CONTENT_TYPE, request::Parts};
use kcp_core::api::{ListWriter, Result, StoredObject};
use kcp_core::discovery::{ApiResource, Discovery};
use kcp_core::workspace::{TenancyApi, Workspace};
use kcp_core::{ClusterName, ObjectKey, ObjectMeta, Status, Verb};
use kcp_handlers::DiscoveryLayer;
use tower::Layer;

use crate::{edit::edit, tree::Tree};

static DISCOVERY: LazyLock<Discovery> = LazyLock::new(|| {
    let workspaces =
        ApiResource::new(&TenancyApi::KCP_IO.api_version(), "Workspace", TenancyApi::RESOURCE);
    Discovery::from_iter([workspaces
        .cluster_scoped()
        .with_short_names(["ws"])
        .with_verbs(["get", "list"])])
});

pub fn service(tree: Tree) -> kcp_handlers::DiscoveryService<Router> {
    let serve =
        async move |request: Parts| match tokio::task::block_in_place(|| answer(&tree, &request)) {
            Ok(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
            Err(status) => status.into_response::<Body>(),
        };
    DiscoveryLayer::new(DISCOVERY.clone()).layer(Router::new().fallback(serve))
}

fn answer(tree: &Tree, request: &Parts) -> Result<bytes::Bytes> {
    let call = kcp_handlers::api_call(&DISCOVERY, request).map_err(|mut status| {
        match status.status_code() {
            StatusCode::NOT_FOUND => status.message = "this workspace is on no shard, so it holds only Workspaces".into(),
            StatusCode::METHOD_NOT_ALLOWED => {
                status.message = "the gateway only gets and lists Workspaces: change and watch them where it reads them".into();
            }
            _ => {}
        }
        status
    })?;
    let one =
        |_| Status::failure(StatusCode::FORBIDDEN, "the gateway serves one workspace at a time");
    let cluster = call.cluster().map_err(one)?;
    let children =
        tree.change(&None, |source, _| source.children(cluster, call.name())).unwrap_or_default();
    let mut shown =
        children.into_iter().map(|(workspace, routed)| show(cluster, &workspace, routed));
    if *call.verb() == Verb::Get {
        let missing = || Status::not_found(call.resource(), call.name().unwrap_or_default());
        return Ok(shown.next().ok_or_else(missing)??.json);
    }
    let mut list = ListWriter::new(call.resource(), 0, None);
    for workspace in shown {
        let workspace = workspace?;
        if call.selection().matches(&workspace) {
            list.push(&workspace.json);
        }
    }
    Ok(list.finish())
}

/// As kcp shows it: with its parent in the annotation, and no namespace.
fn show(cluster: &ClusterName, json: &[u8], routed: Option<Workspace>) -> Result<StoredObject> {
    let mut name = String::new();
    let json = edit(json, |it| {
        it["metadata"]["name"].text().clone_into(&mut name);
        it.remove(&["metadata", "namespace"]);
        it.set(&["metadata", "annotations", ObjectMeta::CLUSTER_ANNOTATION], cluster.as_str());
        routed.inspect(|routed| routed.write_route(it));
    });
    Ok(StoredObject::new(
        ObjectKey::new(cluster.clone(), None, &name),
        json.map_err(Status::internal)?,
    ))
}
