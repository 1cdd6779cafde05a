//! Turns the caller's request into the backend's.

use http::header::AUTHORIZATION;
use http::{HeaderMap, Method, StatusCode, Version, request::Parts};
use kcp_core::auth::User;
use kcp_core::resolve::Forward;

use super::binding::Disclosure;
use super::exchange::Relay;
use super::headers::{self, Cleaned, HOPS, Upgrade};
use super::identity::{IMPERSONATE, REMOTE};
use super::{Binding, Patience, Target};
use crate::access::forbidden;
use crate::context::Clearance;
use crate::{Refusal, RequestContext};

pub(super) const NAME: &str = "ProxyLayer";

/// Well below the size at which a `HeaderMap` panics.
const MAX_HEADERS: usize = 4096;

/// Rewrites `request` in place, and says how to treat the answer.
pub(super) fn prepare(
    request: &mut Parts,
    forward: &Forward,
    binding: &Binding,
) -> Result<Relay, Refusal> {
    let context = &*RequestContext::entry(&mut request.extensions);
    let (clearance, user) = (context.need_clearance(NAME)?, context.need_user(NAME)?);
    let upgrade =
        introduce(&mut request.headers, user, clearance, binding).map_err(
            |unsent| match unsent {
                Unsent::Undecided => forbidden(context, unsent.to_string()),
                Unsent::Refused(refusal) => refusal,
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
    let relay = Relay {
        cluster: cluster.ok_or_else(|| Refusal::misordered("ClusterScopeLayer", NAME))?,
        is_read: matches!(request.method, Method::GET | Method::HEAD),
        upgrade,
    };
    let patience = Patience::of(context.need_request_info(NAME)?);
    request.extensions.insert(Target::new(forward, binding, patience));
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
    user: &User,
    clearance: Clearance,
    binding: &Binding,
) -> Result<Option<Upgrade>, Unsent> {
    let passes_token = matches!(binding.disclosure, Disclosure::CallersToken);
    let Cleaned { next_hop, upgrade, has_token } = headers::clean_request(headers, passes_token);
    let style = match &binding.disclosure {
        Disclosure::RemoteHeaders => Some(&REMOTE),
        Disclosure::Impersonation(_) => Some(&IMPERSONATE),
        Disclosure::CallersToken | Disclosure::Nothing => None,
    };
    // A backend may take a client certificate for the user, and never look at the token.
    let names_caller = style.is_some() || (has_token && binding.certificate.is_none());
    if clearance == Clearance::Delegated && !names_caller {
        return Err(Unsent::Undecided);
    }
    let added = style.map_or(0, |_| user.groups().count() + user.extra().count());
    if headers.len() + added > MAX_HEADERS {
        let message =
            format!("the request and the caller's identity need more than {MAX_HEADERS} headers");
        return Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message).into());
    }
    headers.insert(&HOPS, next_hop?);
    if let Disclosure::Impersonation(Some(token)) = &binding.disclosure {
        headers.insert(AUTHORIZATION, token.0.clone());
    }
    style.map_or(Ok(()), |style| style.write(&user.qualified(), headers)).map_err(|fault| {
        let message = format!("the caller's identity cannot be forwarded: {fault}");
        Refusal::new(StatusCode::FORBIDDEN, message)
    })?;
    Ok(upgrade)
}
