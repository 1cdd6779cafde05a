//! Words the refusals that concern a workspace.

use std::borrow::Cow;

use http::StatusCode;
use kcp_core::resolve::Unroutable;
use kcp_core::{Quoted, RequestInfo, RequestedCluster, Status};

use crate::{Refusal, RequestContext};

pub(crate) const DECISION_ANNOTATION: &str = "authorization.k8s.io/decision";

/// The one 403. It is made from the request alone, so that it cannot tell a closed workspace from an
/// unknown one; `reason` goes only to the audit annotations.
#[cold]
pub(crate) fn forbidden(context: &RequestContext, reason: impl Into<Cow<'static, str>>) -> Refusal {
    context.annotate(DECISION_ANNOTATION, "forbid");
    context.annotate("authorization.k8s.io/reason", reason.into());

    let user = Quoted(context.user().map_or("system:anonymous", |user| user.name()));
    let place = match context.requested_cluster() {
        Some(RequestedCluster::Path(path)) => {
            format!("workspace \"{path}\" does not exist, or does not allow this")
        }
        _ => "this is not allowed across all workspaces (\"*\")".to_owned(),
    };
    let status = |head: String| Status::failure(StatusCode::FORBIDDEN, format!("{head}: {place}"));
    match context.request_info() {
        Some(info) if info.is_resource_request() => status(resource_denial(user, info))
            .with_object(info.api_group(), info.resource(), info.name().unwrap_or_default()),
        Some(info) => status(format!(
            "forbidden: User {user} cannot {} path {}",
            info.verb(),
            Quoted(info.path())
        )),
        None => status("forbidden".to_owned()),
    }
    .into()
}

/// In kube-apiserver's form, which scripts match on.
fn resource_denial(user: Quoted<'_>, info: &RequestInfo) -> String {
    let (group, resource) = (info.api_group(), info.resource());
    let joined = |separator, second: Option<&str>| {
        second.map_or(resource.to_owned(), |second| [resource, separator, second].concat())
    };
    let object = joined(".", Some(group).filter(|group| !group.is_empty()));
    let name = info.name().map(|name| format!(" {}", Quoted(name))).unwrap_or_default();
    let scope = info.namespace().map_or("at the cluster scope".to_owned(), |namespace| {
        format!("in the namespace {}", Quoted(namespace))
    });
    format!(
        "{}{name} is forbidden: User {user} cannot {} resource {} in API group {} {scope}",
        object.escape_debug(),
        info.verb(),
        Quoted(&joined("/", info.subresource())),
        Quoted(group),
    )
}

/// The answer to a request that goes nowhere, once the caller may know why.
#[cold]
pub(crate) fn unroutable(context: &RequestContext, why: &Unroutable) -> Refusal {
    let path = context.requested_cluster().map_or("", RequestedCluster::as_str);
    let status = Status::failure(why.status_code(), format!("workspace \"{path}\" {why}"));
    match why {
        Unroutable::Unknown => forbidden(context, "the workspace does not exist"),
        // Only here is a retry of use. Elsewhere kubectl would hang for a minute, in silence.
        Unroutable::NotSynced => status.with_retry_after(1).into(),
        _ => status.into(),
    }
}
