//! The Workspace called `~`, in the form that the client asks for.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Response, Uri};
use kcp_core::workspace::{HOME_TYPE, Phase, TenancyApi, Workspace};
use kcp_core::{Verb, WorkspacePath};
use serde_json::{Value, json};

use super::settings::Settings;
use super::store::Progress;
use super::{NewWorkspace, StoredWorkspace};
use crate::Refusal;
use crate::negotiate::{Form, IncludeObject, MetaVersion, choose};

pub(super) const NAME: &str = "~";

/// A home that does not exist yet has no phase.
pub(super) fn workspace(
    settings: &Settings,
    home: &WorkspacePath,
    owner: &str,
    stored: Option<StoredWorkspace>,
) -> Workspace {
    let mut workspace = NewWorkspace::new(home, Some(owner), settings.api).object();
    let Workspace { metadata, spec, status, .. } = &mut workspace;
    let url = format!("{}/clusters/{home}", settings.external_url);
    if settings.api == TenancyApi::KCP_DEV {
        // That generation's clients look for it here.
        status.unknown.insert("URL".into(), url.as_str().into());
    }
    spec.url = Some(url);
    if let Some(stored) = stored {
        status.phase = Some(match &stored.progress {
            Progress::Ready if stored.granted => Phase::Ready,
            Progress::Ready | Progress::Pending => Phase::Initializing,
            Progress::Unschedulable(reason) => {
                let unscheduled = json!({
                    "type": "WorkspaceScheduled",
                    "status": "False",
                    "reason": "Unschedulable",
                    "message": **reason,
                });
                status.conditions.extend(serde_json::from_value(unscheduled).ok());
                Phase::Scheduling
            }
        });
        (spec.cluster, metadata.creation_timestamp) =
            (stored.cluster, stored.created.map(Into::into));
    }
    workspace
}

pub(super) fn respond(
    home: &Workspace,
    headers: &HeaderMap,
    uri: &Uri,
) -> Result<Response<Bytes>, Refusal> {
    let body = match choose(headers, &Verb::Get)? {
        None => json!(home),
        Some((Form::Table, version)) => table(home, version, IncludeObject::of(uri)?),
        Some((_, version)) => version.partial(json!(home.metadata)),
    };
    let mut response = Response::new(Bytes::from(body.to_string()));
    response.headers_mut().extend([
        (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        // The URL is the same for every user, and the answer is not.
        (CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    Ok(response)
}

/// It has no age, because this layer has no clock.
fn table(home: &Workspace, version: MetaVersion, include: IncludeObject) -> Value {
    let object = match include {
        IncludeObject::Metadata => version.partial(json!(home.metadata)),
        IncludeObject::Object => json!(home),
        IncludeObject::None => Value::Null,
    };
    let columns = [
        ("Name", "name", "The last segment of the home's path."),
        ("Type", "", "The type of workspace."),
        ("Phase", "", "How far the home has come; empty until it is first used."),
        ("URL", "", "Where clients reach the home."),
    ];
    let columns = columns.map(|(name, format, description)| {
        json!({"name": name, "type": "string", "format": format, "description": description, "priority": 0})
    });
    let phase = home.status.phase.as_ref().map_or("", Phase::as_str);
    json!({
        "apiVersion": version.api_version(),
        "kind": "Table",
        "metadata": {},
        "columnDefinitions": columns,
        "rows": [{"cells": [home.metadata.name, HOME_TYPE, phase, home.spec.url], "object": object}],
    })
}
