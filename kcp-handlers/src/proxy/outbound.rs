//! Turns the caller's request into the backend's.

use std::borrow::Cow;

use http::header::AUTHORIZATION;
use http::{HeaderMap, Method, StatusCode, Version, request::Parts};
use kcp_core::auth::{User, is_privileged_group};
use kcp_core::resolve::Forward;

use super::binding::Disclosure;
use super::exchange::Relay;
use super::headers::{self, Cleaned, HOPS, Upgrade};
use super::{Binding, Target, Timeout};
use crate::access::forbidden;
use crate::identity_headers::{IMPERSONATE, REMOTE};
use crate::permit::Clearance;
use crate::{Permit, Refusal, RequestContext};

pub(super) const NAME: &str = "ProxyLayer";

/// Well below the size at which a `HeaderMap` panics.
const MAX_HEADERS: usize = 4096;

/// Rewrites `request` in place, and says how to treat the answer.
pub(super) fn prepare(
    request: &mut Parts,
    forward: &Forward,
    binding: &Binding,
) -> Result<Relay, Refusal> {
    let clearance = Permit::need(&request.extensions, NAME)?.clearance;
    let context = &*RequestContext::entry(&mut request.extensions);
    let upgrade = introduce(&mut request.headers, context, clearance, forward, binding).map_err(
        |unsent| match unsent {
            Unsent::Undecided => forbidden(context, unsent.to_string()),
            Unsent::Refused(refusal) => {
                if refusal.status_code() == StatusCode::FORBIDDEN {
                    context.audit_forbidden(refusal.to_string());
                }
                refusal
            }
        },
    )?;
    // One would open a tunnel, and the other would echo the host's credential.
    if matches!(request.method, Method::CONNECT | Method::TRACE) {
        let message = format!("the method {} is never proxied", request.method);
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message));
    }
    request.uri = forward.uri(&context.rest(&request.uri)).map_err(|_| {
        Refusal::new(StatusCode::URI_TOO_LONG, "the request's URI is too long to be proxied")
    })?;
    request.version = Version::HTTP_11;
    if let Some(upgrade) = upgrade {
        upgrade.write(&mut request.headers);
    }
    let cluster = context.requested_cluster().cloned();
    let info = context.need_request_info(NAME)?;
    let relay = Relay {
        cluster: cluster.ok_or_else(|| Refusal::misordered("ClusterScopeLayer", NAME))?,
        sent: forward.mount().and_then(|_| request.uri.path_and_query().cloned()),
        // A browser at a web app follows what it is told. A Kubernetes client drops a redirected write.
        may_redirect: matches!(request.method, Method::GET | Method::HEAD)
            || info.subresource() == Some("proxy"),
        upgrade,
        undecided: context.audit().filter(|_| clearance == Clearance::Delegated).cloned(),
    };
    let timeout = Timeout::of(info);
    request.extensions.insert(Target::new(forward, binding, timeout));
    Ok(relay)
}

/// Why a request is not sent on.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unsent {
    /// It was never authorized, so the caller must learn nothing more.
    #[error("the authorizer left the decision to a backend that is not told who is calling")]
    Undecided,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Replaces what the caller says of itself with what the host says of it. Gives the upgrade that
/// the caller asked for, whose headers are gone too.
pub(super) fn introduce(
    headers: &mut HeaderMap,
    context: &RequestContext,
    clearance: Clearance,
    forward: &Forward,
    binding: &Binding,
) -> Result<Option<Upgrade>, Unsent> {
    let passes_token = matches!(binding.disclosure, Disclosure::CallersToken);
    let Cleaned { next_hop, upgrade, has_token } = headers::clean_request(headers, passes_token);
    let user = context.need_user(NAME)?;
    let tell = |style, user| Some((style, as_told(user, forward, binding)));
    let confined;
    let told = match (&binding.disclosure, user.impersonator().zip(context.asked_user.as_ref())) {
        // A shard must know who really calls, or its limits and its audit log would name the other.
        (Disclosure::RemoteHeaders, Some((caller, asked))) if forward.mount().is_none() => {
            // Where the caller may act as that user is no part of what it asked for.
            let added = user
                .extra()
                .filter(|it| it.0 == User::SCOPES_KEY && asked.extra().all(|own| own != *it));
            confined =
                added.fold(caller.clone(), |caller, (key, value)| caller.with_extra(key, value));
            [tell(&REMOTE, &confined), tell(&IMPERSONATE, asked)]
        }
        (Disclosure::RemoteHeaders, _) => [tell(&REMOTE, user), None],
        (Disclosure::Impersonation(_), _) => [tell(&IMPERSONATE, user), None],
        // The token alone would act as its owner.
        (Disclosure::CallersToken, _) => {
            let asked = context.asked_user.as_ref().filter(|_| has_token);
            [asked.map(|it| (&IMPERSONATE, Cow::Borrowed(it))), None]
        }
        (Disclosure::Nothing, _) => [None, None],
    };
    let mut told = told.iter().flatten();
    // A backend may take a client certificate for the user, and never look at the token.
    let names_caller = if passes_token {
        has_token && binding.certificate.is_none()
    } else {
        told.clone().count() > 0
    };
    if clearance == Clearance::Delegated && !names_caller {
        return Err(Unsent::Undecided);
    }
    let added: usize =
        told.clone().map(|(_, user)| user.groups().count() + user.extra().count()).sum();
    if headers.len() + added > MAX_HEADERS {
        let message =
            format!("the request and the caller's identity need more than {MAX_HEADERS} headers");
        return Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message).into());
    }
    headers.insert(&HOPS, next_hop?);
    if let Disclosure::Impersonation(Some(token)) = &binding.disclosure {
        headers.insert(AUTHORIZATION, token.header());
    }
    told.try_for_each(|(style, user)| style.write(user, headers)).map_err(|fault| {
        let message = format!("the caller's identity cannot be forwarded: {fault}");
        Refusal::new(StatusCode::FORBIDDEN, message)
    })?;
    Ok(upgrade)
}

/// A shard knows origins and scopes, and reads them from the extras. A mount's target may not.
fn as_told<'a>(user: &'a User, forward: &Forward, binding: &Binding) -> Cow<'a, User> {
    match forward.mount() {
        Some(_) => user.qualified(),
        None if binding.privileged_groups && !user.is_confined() => Cow::Borrowed(user),
        None => Cow::Owned(user.clone().retain_groups(|group| !is_privileged_group(group))),
    }
}
