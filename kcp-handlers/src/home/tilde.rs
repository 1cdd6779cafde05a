//! The Workspace called `~`, in the form that the client asks for.

use bytes::Bytes;
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Response, Uri};
use kcp_core::workspace::{HOME_TYPE, Phase, TenancyApi, Workspace};
use kcp_core::{Accept, MediaRange, Quoted, WorkspacePath};
use serde_json::{Value, json};

use super::layer::Settings;
use super::store::Progress;
use super::{NewWorkspace, StoredWorkspace};
use crate::Refusal;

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

/// The last two hold a version of `meta.k8s.io`.
#[derive(Clone, Copy)]
enum Form<'a> {
    Object,
    Metadata(&'a str),
    Table(&'a str),
}

impl<'a> Form<'a> {
    fn of(range: &MediaRange<'a>) -> Option<Self> {
        match (range.main_type(), range.subtype()) {
            ("application", "json" | "*") | ("*", "*") if range.quality() > 0.0 => {}
            _ => return None,
        }
        match (range.param("as"), range.param("g"), range.param("v")) {
            (None, ..) => Some(Self::Object),
            (Some(kind), Some("meta.k8s.io"), Some(version @ ("v1" | "v1beta1"))) => match kind {
                "Table" => Some(Self::Table(version)),
                "PartialObjectMetadata" => Some(Self::Metadata(version)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The first of the best. A client that lists only protobuf reads JSON too.
    fn preferred(headers: &'a HeaderMap) -> Self {
        let values = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        values
            .flat_map(|value| Accept::new(value).ranges())
            .filter_map(|range| Some((range.quality(), Self::of(&range)?)))
            .min_by(|(a, _), (b, _)| b.total_cmp(a))
            .map_or(Self::Object, |(_, form)| form)
    }
}

pub(super) fn respond(
    home: &Workspace,
    headers: &HeaderMap,
    uri: &Uri,
) -> Result<Response<Bytes>, Refusal> {
    let body = match Form::preferred(headers) {
        Form::Object => json!(home),
        Form::Metadata(version) => metadata(home, version),
        Form::Table(version) => table(home, version, uri)?,
    };
    let mut response = Response::new(Bytes::from(body.to_string()));
    response.headers_mut().extend([
        (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        // The URL is the same for every user, and the answer is not.
        (CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    Ok(response)
}

fn metadata(home: &Workspace, version: &str) -> Value {
    json!({
        "apiVersion": format!("meta.k8s.io/{version}"),
        "kind": "PartialObjectMetadata",
        "metadata": home.metadata,
    })
}

/// It has no age, because this layer has no clock.
fn table(home: &Workspace, version: &str, uri: &Uri) -> Result<Value, Refusal> {
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let include = query.find_map(|(key, value)| (key == "includeObject").then_some(value));
    let object = match include.as_deref().unwrap_or_default() {
        "" | "Metadata" => metadata(home, version),
        "Object" => json!(home),
        "None" => Value::Null,
        other => {
            let other = Quoted(other);
            return Err(Refusal::bad_request(format_args!(
                "includeObject is {other}, not None, Metadata or Object"
            )));
        }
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
    Ok(json!({
        "apiVersion": format!("meta.k8s.io/{version}"),
        "kind": "Table",
        "metadata": {},
        "columnDefinitions": columns,
        "rows": [{"cells": [home.metadata.name, HOME_TYPE, phase, home.spec.url], "object": object}],
    }))
}
