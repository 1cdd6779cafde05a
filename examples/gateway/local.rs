//! Serves a logical cluster that no shard holds. All that it has is its Workspaces, read-only and with
//! their mounts' status, which exists nowhere but in the gateway's memory.

use axum::{Json, Router, body::Bytes, response::IntoResponse, routing};
use http::{StatusCode, request::Parts};
use kcp_core::resolve::WorkspaceRef;
use kcp_core::workspace::{TenancyApi, Workspace};
use kcp_core::{ClusterName, FieldSelector, LabelSelector, Quoted, RequestInfo, Status, Verb};
use kcp_handlers::{Refusal, RequestContext};
use serde_json::{Value, json};

use crate::tree::Tree;

const API: TenancyApi = TenancyApi::KCP_IO;

pub fn router(tree: Tree) -> Router {
    let json = async move |request: Parts| match answer(&tree, &request) {
        Ok(json) => Json(json).into_response(),
        Err(refusal) => refusal.into_response(),
    };
    // Without this document, however empty, kubectl will not apply a cherry-picked resource.
    Router::new().route("/openapi/v2", routing::get(async || Bytes::new())).fallback(json)
}

fn answer(tree: &Tree, parts: &Parts) -> Result<Value, Refusal> {
    let context = RequestContext::of(&parts.extensions);
    let Some((cluster, request)) = context.and_then(|it| it.cluster().zip(it.request_info()))
    else {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "the gateway serves one workspace at a time",
        ));
    };
    let cluster = cluster.name();
    match (API.matches(request) && request.subresource().is_none(), request.verb(), request.name())
    {
        (true, Verb::Get, Some(name)) => get(tree, cluster, name),
        (true, Verb::List, _) => list(tree, cluster, request),
        (true, ..) => Err(Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "the gateway only gets and lists Workspaces: change and watch them where it reads them",
        )),
        (false, verb, _) => {
            discovery(request.path()).filter(|_| *verb == Verb::Get).ok_or_else(|| {
                Refusal::new(
                    StatusCode::NOT_FOUND,
                    "this workspace is on no shard, so it holds only Workspaces",
                )
            })
        }
    }
}

fn get(tree: &Tree, cluster: &ClusterName, name: &str) -> Result<Value, Refusal> {
    let found = tree.get(&WorkspaceRef::new(cluster.clone(), name));
    found.map(|workspace| show(cluster, &workspace)).ok_or_else(|| {
        let message = format!("workspaces.{} {} not found", API.group(), Quoted(name));
        let status = Status::failure(StatusCode::NOT_FOUND, message);
        status.with_object(API.group(), TenancyApi::RESOURCE, name).into()
    })
}

fn list(tree: &Tree, cluster: &ClusterName, request: &RequestInfo) -> Result<Value, Refusal> {
    let invalid =
        |error: kcp_core::SelectorError| Refusal::new(StatusCode::BAD_REQUEST, error.to_string());
    let labels: LabelSelector = request.label_selector().unwrap_or("").parse().map_err(invalid)?;
    let fields: FieldSelector = request.field_selector().unwrap_or("").parse().map_err(invalid)?;
    let items: Vec<Value> = (tree.children(cluster).iter())
        // A list that names one object was authorized for that object alone.
        .filter(|workspace| request.name().is_none_or(|name| workspace.metadata.name == name))
        .filter(|workspace| labels.matches(&workspace.metadata.labels))
        .map(|workspace| show(cluster, workspace))
        .filter(|workspace| fields.matches(workspace))
        .collect();
    Ok(
        json!({"apiVersion": API.api_version(), "kind": "WorkspaceList", "metadata": {}, "items": items}),
    )
}

/// As kcp shows it: with its parent in the annotation, and no namespace.
fn show(cluster: &ClusterName, workspace: &Workspace) -> Value {
    let mut workspace = workspace.clone();
    workspace.metadata.namespace = None;
    workspace.metadata.set_cluster(cluster);
    json!(workspace)
}

fn discovery(path: &str) -> Option<Value> {
    let version = json!({"groupVersion": API.api_version(), "version": API.version()});
    let group = json!({
        "apiVersion": "v1", "kind": "APIGroup",
        "name": API.group(), "versions": [version], "preferredVersion": version,
    });
    let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
    Some(match segments[..] {
        ["api"] => json!({"kind": "APIVersions", "versions": []}),
        ["apis"] => json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": [group]}),
        ["apis", name] if name == API.group() => group,
        ["apis", name, version] if (name, version) == (API.group(), API.version()) => json!({
            "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API.api_version(),
            "resources": [{
                "name": TenancyApi::RESOURCE, "singularName": "workspace", "shortNames": ["ws"],
                "kind": "Workspace", "namespaced": false, "verbs": ["get", "list"],
            }],
        }),
        _ => return None,
    })
}
