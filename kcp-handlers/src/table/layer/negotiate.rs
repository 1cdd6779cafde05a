//! What a request asks its answer to be turned into.

use http::header::{ACCEPT, ACCEPT_ENCODING};
use http::{HeaderValue, Method, request::Parts};
use kcp_core::{RequestInfo, Verb};

use crate::negotiate::{Form, IncludeObject, MetaVersion, accept_lines, choose};
use crate::{Refusal, RequestContext};

#[derive(Clone, Copy)]
pub(super) struct Conversion {
    pub(super) form: Form,
    pub(super) version: MetaVersion,
    pub(super) include: IncludeObject,
    pub(super) is_watch: bool,
    pub(super) is_wildcard: bool,
}

/// If the request asks for a conversion, makes it ask the inner service for plain JSON instead.
pub(super) fn take_conversion(request: &mut Parts) -> Result<Option<Conversion>, Refusal> {
    // Most requests end here.
    if !accept_lines(&request.headers).any(|line| line.contains("meta.k8s.io")) {
        return Ok(None);
    }
    let context = RequestContext::of(&request.extensions);
    let known = context.and_then(RequestContext::request_info);
    let parsed =
        known.is_none().then(|| RequestInfo::new(&request.method, &request.uri).ok()).flatten();
    let Some(info) =
        known.or(parsed.as_ref()).filter(|info| returns_objects(&request.method, info))
    else {
        return Ok(None);
    };
    let Some((form, version)) = choose(&request.headers, info.verb())? else { return Ok(None) };
    let conversion = Conversion {
        form,
        version,
        include: if form == Form::Table {
            IncludeObject::of(&request.uri)?
        } else {
            IncludeObject::None
        },
        is_watch: *info.verb() == Verb::Watch,
        is_wildcard: context.is_some_and(RequestContext::is_wildcard),
    };
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    request.headers.remove(ACCEPT_ENCODING);
    Ok(Some(conversion))
}

/// Other subresources, such as `log` and `proxy`, may return any JSON at all.
fn returns_objects(method: &Method, info: &RequestInfo) -> bool {
    info.is_resource_request()
        && method != Method::HEAD
        && *info.verb() != Verb::Proxy
        && matches!(info.subresource(), None | Some("status" | "scale"))
}
