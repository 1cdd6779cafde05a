//! The documents that are not resources: discovery, the version and an empty OpenAPI.

use axum::body::Body;
use http::{Method, Response, StatusCode};
use serde_json::{Value, json};

use super::reply;
use crate::errors::{self, Result};
use crate::kinds::{DEPLOYMENT, KINDS, Kind, StatusRule};

pub fn serve(method: &Method, path: &str) -> Result<Response<Body>> {
    let segments: Vec<_> = path.trim_matches('/').splitn(4, '/').collect();
    if ![Method::GET, Method::HEAD].contains(method) {
        return Err(errors::not_allowed());
    }
    let document = match segments[..] {
        [""] => Some(json!({"paths": ["/api", "/apis", "/version"]})),
        ["version"] => Some(json!({
            "major": "1",
            "minor": "34",
            "gitVersion": concat!("v1.34.0+kcp-example.", env!("CARGO_PKG_VERSION")),
            "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "",
            "compiler": "rustc",
            "platform": format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH),
        })),
        // kubectl puts the workspace before these, so the server's own probes never see them.
        ["healthz" | "livez" | "readyz"] => return Ok(reply(StatusCode::OK, "text/plain", "ok")),
        // The least with which `kubectl apply` works. It then leaves validation to the server.
        ["openapi", "v2"] => return Ok(reply(StatusCode::OK, "application/octet-stream", "")),
        ["api"] => Some(json!({
            "kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": [],
        })),
        ["api", version] => resources("", version),
        ["apis"] => Some(json!({
            "apiVersion": "v1", "kind": "APIGroupList", "groups": groups().collect::<Vec<_>>(),
        })),
        ["apis", name] => groups().find(|group| group["name"] == name),
        ["apis", group, version] => resources(group, version),
        _ => None,
    };
    Ok(super::json(StatusCode::OK, document.ok_or_else(errors::no_such_resource)?.to_string()))
}

/// Each group has one version here.
fn groups() -> impl Iterator<Item = Value> {
    let mut seen = std::collections::HashSet::from([""]);
    KINDS.iter().filter(move |kind| seen.insert(kind.group())).map(|kind| {
        let version = json!({"groupVersion": kind.api_version, "version": kind.version()});
        json!({
            "apiVersion": "v1", "kind": "APIGroup", "name": kind.group(),
            "versions": [version], "preferredVersion": version,
        })
    })
}

fn resources(group: &str, version: &str) -> Option<Value> {
    let kinds = KINDS.iter().filter(|kind| (kind.group(), kind.version()) == (group, version));
    Some(json!({
        "apiVersion": "v1",
        "kind": "APIResourceList",
        "groupVersion": kinds.clone().next()?.api_version,
        "resources": kinds.flat_map(describe).collect::<Vec<_>>(),
    }))
}

fn describe(kind: &Kind) -> Vec<Value> {
    let subresource = |name: &str| {
        json!({
            "name": format!("{}/{name}", kind.resource), "singularName": "", "kind": kind.name,
            "namespaced": kind.is_namespaced, "verbs": ["get", "patch", "update"],
        })
    };
    let mut entries = vec![json!({
        "name": kind.resource, "singularName": kind.name.to_lowercase(), "kind": kind.name,
        "namespaced": kind.is_namespaced, "verbs": kind.verbs,
        "shortNames": kind.short_name.as_slice(),
        "categories": kind.is_in_all.then_some("all").as_slice(),
    })];
    if kind.status != StatusRule::Plain {
        entries.push(subresource("status"));
    }
    if *kind == DEPLOYMENT {
        let mut scale = subresource("scale");
        (scale["group"], scale["version"]) = ("autoscaling".into(), "v1".into());
        scale["kind"] = "Scale".into();
        entries.push(scale);
    }
    entries
}
