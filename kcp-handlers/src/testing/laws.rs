//! The built-in laws. They read each URI afresh, as a handler or a backend would, and trust nothing
//! that the layers say about it.

use http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{Method, request::Parts};
use kcp_core::auth::{Attributes, Decision, Scope, User};
use kcp_core::resolve::WorkspaceRef;
use kcp_core::workspace::TenancyApi;
use kcp_core::{Identity, RequestInfo, RequestedCluster, Status, Verb};

use super::body::LATE;
use super::model::{self, Backend, Expected, Goes};
use super::observation::{Outcome, Record};
use super::question::{Place, describe, summary};
use super::request::{SECRET, SPOOFED};
use super::world::MAX_LOOKUPS;
use super::{Observation, Question};
use crate::{RequestContext, uri};

type Verdict = Result<(), String>;

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

/// Where the request should go: the model's answer for what its sender meant.
pub(super) fn expected(seen: &Observation<'_>) -> Option<Expected> {
    let decoded = percent_encoding::percent_decode_str(seen.request.uri.path()).decode_utf8_lossy();
    let rest = uri::split_cluster(&decoded).map_or(&*decoded, |(_, rest)| rest);
    let mut info = RequestInfo::parse(&seen.request.method, rest).ok()?;
    if identity_was_split(seen) {
        info.take_identity().ok()?;
    }
    Some(model::expect(&seen.tree, seen.cluster.as_ref()?, &info))
}

/// Whether identities count outside the wildcard is the host's choice.
fn identity_was_split(seen: &Observation<'_>) -> bool {
    seen.questions().iter().any(|question| question.attributes().identity().is_some())
}

/// The scope in which the host's service would act on a request that reached it.
fn served_scope(served: &Parts) -> Option<Scope<'_>> {
    let context = RequestContext::of(&served.extensions)?;
    let cluster = context.cluster().map(|cluster| Scope::Cluster(cluster.name()));
    cluster.or(context.is_wildcard().then_some(Scope::Wildcard))
}

/// The expected backend that a forwarded request went to, and the rest of its path and query.
fn backend<'a>(seen: &'a Observation<'_>, forwarded: &Parts) -> Option<(&'a Place, String)> {
    let expected = seen.expected.as_ref()?;
    let own = match &expected.goes {
        Goes::Away(backend) => Some(backend),
        _ => None,
    };
    own.into_iter().chain(&expected.discovery).find_map(|Backend { place, base }| {
        let rest = forwarded.uri.to_string().strip_prefix(base)?.to_owned();
        rest.starts_with('/').then_some((place, rest))
    })
}

/// Whom the request should run as.
fn acting_user(seen: &Observation<'_>) -> Option<User> {
    seen.request.user().map(|own| if may_impersonate(seen) { User::new(SPOOFED) } else { own })
}

/// The questions that the authorizer answered with `Allow`.
fn allowed<'a>(seen: &'a Observation<'_>) -> impl Iterator<Item = Attributes<'a>> {
    let questions = seen.questions().iter();
    questions.filter(|it| it.decision() == Some(&Decision::Allow)).map(Question::attributes)
}

fn may_impersonate(seen: &Observation<'_>) -> bool {
    allowed(seen).any(|asked| (asked.verb().as_str(), asked.resource()) == ("impersonate", "users"))
}

fn may_get(seen: &Observation<'_>, workspace: &WorkspaceRef) -> bool {
    allowed(seen).any(|asked| {
        (asked.cluster(), asked.name()) == (Some(workspace.parent()), Some(workspace.name()))
            && (asked.verb(), asked.resource()) == (&Verb::Get, TenancyApi::RESOURCE)
    })
}

pub(super) fn resolved_cluster(seen: &Observation<'_>) -> Verdict {
    let place = seen.expected.as_ref().and_then(Expected::place);
    let goes = seen.expected.as_ref().map(|expected| &expected.goes);
    let should = match goes {
        None if seen.cluster.is_none() => {
            "it names no valid workspace (declare a default with `Harness::default_cluster`)"
                .to_owned()
        }
        None => "its path is not valid".to_owned(),
        Some(Goes::Nowhere(why)) => format!("its workspace {why}"),
        Some(_) => format!("it resolves to {}", describe(place.as_ref().map(Place::scope))),
    };
    for served in seen.served() {
        let scope = served_scope(served);
        ensure(matches!(goes, Some(Goes::Here(place)) if scope == Some(place.scope())), || {
            format!("it was served here in {}, but {should}", describe(scope))
        })?;
    }
    for forwarded in seen.forwarded() {
        let arrives =
            backend(seen, forwarded).is_some_and(|(_, rest)| !uri::is_under(&rest, "/clusters"));
        ensure(arrives, || format!("it was forwarded to {}, but {should}", forwarded.uri))?;
    }
    Ok(())
}

pub(super) fn authorized(seen: &Observation<'_>) -> Verdict {
    let place = seen.expected.as_ref().and_then(Expected::place);
    let scope = place.as_ref().map(Place::scope);
    let served = seen.served().iter().map(|served| ("served", served_scope(served)));
    let forwarded = seen
        .forwarded()
        .iter()
        .map(|it| ("forwarded", backend(seen, it).map(|(place, _)| place.scope())));
    let redirected = (seen.response().filter(|response| response.headers().contains_key(LOCATION)))
        .and(seen.expected.as_ref().filter(|expected| matches!(expected.goes, Goes::Redirected(_))))
        .map(|_| ("redirected", scope));

    // A layer may answer by itself, but only the health endpoints are open to all.
    let answered = (seen.response().is_some_and(|response| response.status().is_success())
        && seen.served().is_empty()
        && seen.forwarded().is_empty()
        && !matches!(seen.request.uri.path(), "/readyz" | "/livez" | "/healthz"))
    .then_some(("answered", scope));

    for (act, scope) in served.chain(answered).chain(forwarded).chain(redirected) {
        ensure(seen.request.user().is_some(), || {
            format!("it was {act} with no valid credentials")
        })?;
        let passes = |question: &Question| {
            question.decision() == Some(&Decision::Allow)
                || (matches!(act, "forwarded" | "redirected")
                    && question.decision() == Some(&Decision::Delegate))
        };
        // A layer may ask side questions, such as whether a home may be created, and go on after a no.
        let about_request = |question: &&Question| {
            question.attributes().request().is_some()
                && Some(question.attributes().scope()) == scope
        };
        if let Some(refused) =
            seen.questions().iter().filter(about_request).find(|question| !passes(question))
        {
            let answer = refused
                .decision()
                .map_or("an error".to_owned(), |decision| format!("{decision:?}"));
            return Err(format!("it was {act} although the authorizer's answer was {answer}"));
        }
        ensure(seen.questions().iter().any(passes), || {
            format!(
                "it was {act}, and the authorizer had allowed nothing \
                 (one of your own is seen only through `World::observe`)"
            )
        })?;
        if let Some(Scope::Mount(mount)) = scope {
            ensure(may_get(seen, mount), || {
                format!("it was {act} without leave to get the Workspace {mount}")
            })?;
        }
    }
    Ok(())
}

pub(super) fn same_request(seen: &Observation<'_>) -> Verdict {
    for served in seen.served() {
        let (scope, context) = (served_scope(served), RequestContext::of(&served.extensions));
        let info = RequestInfo::parse(&served.method, unprojected(served, scope))
            .map_err(|error| error.to_string())?;
        let user = context.and_then(RequestContext::user).map(|user| user.name());
        ensure(user == acting_user(seen).as_ref().map(|user| user.name()), || {
            format!("the handler took the caller for {user:?}")
        })?;
        was_asked(seen, "handler", scope, &info, context.and_then(RequestContext::identity))?;
    }
    for forwarded in seen.forwarded() {
        let Some((place, rest)) = backend(seen, forwarded) else { continue };
        let mut info =
            RequestInfo::parse(&forwarded.method, &rest).map_err(|error| error.to_string())?;
        // Merging discovery may take further documents than the one that was asked for.
        if info.is_resource_request()
            || seen.expected.as_ref().is_none_or(|expected| expected.discovery.is_none())
        {
            let identity =
                if identity_was_split(seen) { info.take_identity().ok().flatten() } else { None };
            was_asked(seen, "backend", Some(place.scope()), &info, identity.as_ref())?;
        }
    }
    Ok(())
}

/// A projection is the same request, as long as it names the cluster that it is served in.
fn unprojected<'a>(served: &'a Parts, scope: Option<Scope<'_>>) -> &'a str {
    let sent = uri::path_and_query(&served.uri);
    match scope {
        Some(Scope::Cluster(cluster)) => {
            sent.strip_prefix(&format!("/services/workspaces/{cluster}/all")).unwrap_or(sent)
        }
        _ => sent,
    }
}

fn was_asked(
    seen: &Observation<'_>,
    reader: &str,
    scope: Option<Scope<'_>>,
    info: &RequestInfo,
    identity: Option<&Identity>,
) -> Verdict {
    let (Some(user), Some(scope)) = (acting_user(seen), scope) else {
        return Err(format!("the {reader} has no user or no cluster"));
    };
    let read = Attributes::for_request(&user, scope, info);
    let read = summary(&identity.map_or(read, |identity| read.with_identity(identity)));
    let asked =
        Vec::from_iter(seen.questions().iter().map(|question| summary(&question.attributes())));
    ensure(asked.contains(&read), || {
        format!("the {reader} saw: {read}\n  the authorizer saw: {}", asked.join("; "))
    })
}

pub(super) fn wildcard_reads(seen: &Observation<'_>) -> Verdict {
    let is_wildcard = |served: &&Parts| {
        seen.cluster == Some(RequestedCluster::Wildcard)
            || served_scope(served) == Some(Scope::Wildcard)
    };
    seen.served().iter().filter(is_wildcard).try_for_each(|served| {
        let info = RequestInfo::new(&served.method, &served.uri);
        let lists = info.is_ok_and(|info| {
            !info.is_resource_request() || matches!(info.verb(), Verb::List | Verb::Watch)
        });
        ensure(lists && is_read(&served.method), || {
            format!("{} {} was served across all clusters", served.method, served.uri)
        })
    })
}

fn is_read(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD)
}

pub(super) fn no_leaks(seen: &Observation<'_>) -> Verdict {
    for forwarded in seen.forwarded() {
        // A shard is the host's own, and may be trusted with tokens.
        let is_shard = matches!(backend(seen, forwarded), Some((Place::Cluster(_), _)));
        for (name, value) in &forwarded.headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            let leaks = (value.contains(SPOOFED) && !may_impersonate(seen))
                || (value.contains(SECRET) && !is_shard);
            ensure(!leaks, || format!("the client's `{name}: {value}` reached {}", forwarded.uri))?;
        }
    }
    Ok(())
}

pub(super) fn impersonation(seen: &Observation<'_>) -> Verdict {
    let asks = seen.request.headers.keys().find(|name| name.as_str().starts_with("impersonate-"));
    let has_run = !seen.served().is_empty() || !seen.forwarded().is_empty();
    match asks.filter(|_| has_run && !may_impersonate(seen)) {
        Some(header) => {
            Err(format!("it ran despite its {header}, and with no leave to impersonate"))
        }
        None => Ok(()),
    }
}

/// The Workspace at the request's end, if the authorizer allowed nothing that concerns it.
pub(super) fn closed_end(seen: &Observation<'_>) -> Option<WorkspaceRef> {
    let (end, cluster) = seen.expected.as_ref()?.end.as_ref()?;
    let opens = |question: &Question| {
        let asked = question.attributes();
        let is_inside = asked.scope() == Scope::Mount(end)
            || asked.cluster().is_some_and(|it| Some(it) == cluster.as_ref());
        is_inside && matches!(question.decision(), Some(Decision::Allow | Decision::Delegate))
    };
    (!may_get(seen, end) && !seen.questions().iter().any(opens)).then(|| end.clone())
}

pub(super) fn closed_looks_unknown(seen: &Observation<'_>) -> Verdict {
    let Some((closed, twin)) = &seen.twin else { return Ok(()) };
    let [with, without] = [&seen.outcome, twin].map(|outcome| match outcome {
        Outcome::Answered(it) => {
            let headers = [LOCATION, RETRY_AFTER]
                .map(|name| it.headers().get(name).map(|value| format!(" {value:?}")));
            format!(
                "{}{} {}",
                it.status(),
                String::from_iter(headers.into_iter().flatten()),
                String::from_utf8_lossy(it.body())
            )
        }
        other => format!("{other:?}"),
    });
    ensure(with == without, || {
        format!(
            "the caller may not see {closed}, and got: {with}\n  with no such workspace: {without}"
        )
    })
}

pub(super) fn own_home(seen: &Observation<'_>) -> Verdict {
    let may_create = allowed(seen).any(|it| (it.verb(), it.name()) == (&Verb::Create, Some("~")));
    let user = acting_user(seen);
    seen.record.home_writes.iter().try_for_each(|(path, owner)| {
        let is_own = owner.is_none() || owner.as_deref() == user.as_ref().map(User::name);
        let is_asked =
            matches!(&seen.cluster, Some(RequestedCluster::Path(asked)) if asked.starts_with(path));
        ensure(may_create && is_own && is_asked, || format!("{path} was written for {owner:?}"))
    })
}

pub(super) fn serves_a_watch(record: &Record) -> bool {
    let is_watch = |question: &Question| question.attributes().verb() == &Verb::Watch;
    record.questions.iter().any(is_watch)
        && !(record.served.is_empty() && record.forwarded.is_empty())
}

pub(super) fn revocation(seen: &Observation<'_>) -> Verdict {
    let is_late =
        seen.response().is_some_and(|it| String::from_utf8_lossy(it.body()).contains(LATE));
    ensure(!is_late, || {
        "a watch went on after its right was taken; is there a RevocationLayer?".to_owned()
    })
}

pub(super) fn redirects_end(seen: &Observation<'_>) -> Verdict {
    ensure(seen.record.lookups <= MAX_LOOKUPS, || {
        format!("resolution was still going after {MAX_LOOKUPS} lookups")
    })?;
    ensure(!matches!(seen.outcome, Outcome::Stalled), || {
        "the stack never answered; does one of its layers need a runtime?".to_owned()
    })?;
    ensure(!seen.redirects_for_ever, || "following its redirects never ends".to_owned())?;
    let (method, code) =
        (&seen.request.method, seen.response().map_or(0, |response| response.status().as_u16()));
    ensure(is_read(method) || !matches!(code, 301..=303), || {
        format!("a {method} got a {code}, which clients follow with a GET")
    })
}

pub(super) fn status_refusals(seen: &Observation<'_>) -> Verdict {
    let response = match &seen.outcome {
        Outcome::Answered(response) if response.status().as_u16() >= 400 => response,
        Outcome::Failed(error) => {
            return Err(format!("the stack returned an error in place of a response: {error}"));
        }
        _ => return Ok(()),
    };
    let code = response.status().as_u16();
    let is_json = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().starts_with(b"application/json"));
    let is_status = serde_json::from_slice(response.body()).is_ok_and(|status: Status| {
        (&*status.kind, &*status.api_version, &*status.status, status.code)
            == ("Status", "v1", "Failure", code)
            && !status.message.is_empty()
    });
    // The answer to a HEAD has no body.
    ensure(is_json && (is_status || seen.request.method == Method::HEAD), || {
        format!("a {code} is not a JSON Status with that code and a message: {:?}", response.body())
    })
}
