//! Words the refusals that concern a workspace.

use std::borrow::Cow;

use http::StatusCode;
use kcp_core::auth::{Attributes, Scope, User};
use kcp_core::resolve::Unroutable;
use kcp_core::{Quoted, RequestedCluster, Status};

use super::judge::Objection;
use crate::{Refusal, RequestContext};

#[cold]
pub(super) fn objection(context: &RequestContext, objection: Objection) -> Refusal {
    match objection {
        Objection::Forbidden(reason) => forbidden(context, reason),
        Objection::Unroutable(why) => unroutable(context, &why),
        Objection::TryAgain(later) => Refusal::try_again(&later),
    }
}

/// The one 403. It is made from the request alone, so that it cannot tell a closed workspace from an
/// unknown one; `reason` goes only to the audit annotations.
#[cold]
pub(crate) fn forbidden(context: &RequestContext, reason: impl Into<Cow<'static, str>>) -> Refusal {
    context.audit_forbidden(reason);
    let user = context.user().cloned().unwrap_or_else(User::anonymous);
    match context.request_info() {
        Some(info) => denial(context, &Attributes::for_request(&user, Scope::Wildcard, info)),
        None => Refusal::new(StatusCode::FORBIDDEN, "forbidden"),
    }
}

/// The same 403, for a question other than the request's own.
#[cold]
pub(super) fn cannot(context: &RequestContext, question: &Attributes<'_>) -> Refusal {
    context.audit_forbidden(format!("the caller may not {} that user", question.verb()));
    denial(context, question)
}

/// In kube-apiserver's form, which scripts match on.
fn denial(context: &RequestContext, asked: &Attributes<'_>) -> Refusal {
    let place = match context.requested_cluster() {
        Some(RequestedCluster::Path(path)) => {
            format!("workspace \"{path}\" does not exist, or does not allow this")
        }
        _ => "this is not allowed across all workspaces (\"*\")".to_owned(),
    };
    let cause = format!("forbidden: User {} cannot {asked}: {place}", Quoted(asked.user().name()));
    if asked.non_resource_path().is_some() {
        return Refusal::new(StatusCode::FORBIDDEN, cause);
    }
    let (group, resource) = (asked.api_group(), asked.resource());
    let object = if group.is_empty() { resource.to_owned() } else { format!("{resource}.{group}") };
    let name = asked.name().map(|name| format!(" {}", Quoted(name))).unwrap_or_default();
    let message = format!("{}{name} is {cause}", object.escape_debug());
    let status = Status::failure(StatusCode::FORBIDDEN, message);
    status.with_object(group, resource, asked.name().unwrap_or_default()).into()
}

/// The answer to a request that goes nowhere, once the caller may know why.
#[cold]
pub(super) fn unroutable(context: &RequestContext, why: &Unroutable) -> Refusal {
    let path = context.requested_cluster().map_or("", RequestedCluster::as_str);
    let status = Status::failure(why.status_code(), format!("workspace \"{path}\" {why}"));
    match why {
        Unroutable::Unknown => forbidden(context, "the workspace does not exist"),
        // Only here is a retry of use. Elsewhere kubectl would hang for a minute, in silence.
        Unroutable::NotSynced => status.with_retry_after(1).into(),
        Unroutable::Inactive | Unroutable::Closed => {
            context.audit_forbidden(format!("the workspace {why}"));
            status.into()
        }
        _ => status.into(),
    }
}
