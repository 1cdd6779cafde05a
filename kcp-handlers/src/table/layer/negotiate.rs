//! What a request asks its answer to be turned into.

use http::header::{ACCEPT, ACCEPT_ENCODING};
use http::{HeaderMap, HeaderValue, Method, StatusCode, request::Parts};
use kcp_core::{Accept, MediaRange, RequestInfo, Verb};

use crate::table::{IncludeObject, options::MetaVersion};
use crate::{Refusal, RequestContext};

#[derive(Clone, Copy)]
pub(super) struct Wish {
    pub(super) form: Form,
    pub(super) version: MetaVersion,
    pub(super) include: IncludeObject,
    pub(super) is_watch: bool,
    pub(super) is_wildcard: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Table,
    Metadata,
    MetadataList,
}

/// If the request asks for a conversion, makes it ask the inner service for plain JSON instead.
pub(super) fn take_wish(request: &mut Parts) -> Result<Option<Wish>, Refusal> {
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
    let wish = Wish {
        form,
        version,
        include: if form == Form::Table { include_object(request)? } else { IncludeObject::None },
        is_watch: *info.verb() == Verb::Watch,
        is_wildcard: context.is_some_and(RequestContext::is_wildcard),
    };
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    request.headers.remove(ACCEPT_ENCODING);
    Ok(Some(wish))
}

fn accept_lines(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    headers.get_all(ACCEPT).into_iter().filter_map(|line| line.to_str().ok())
}

/// Other subresources, such as `log` and `proxy`, may return any JSON at all.
fn returns_objects(method: &Method, info: &RequestInfo) -> bool {
    info.is_resource_request()
        && method != Method::HEAD
        && *info.verb() != Verb::Proxy
        && matches!(info.subresource(), None | Some("status" | "scale"))
}

/// The form of the most wanted range that can be served; `None` if that is plain JSON.
fn choose(headers: &HeaderMap, verb: &Verb) -> Result<Option<(Form, MetaVersion)>, Refusal> {
    let ranges = accept_lines(headers).flat_map(|line| Accept::new(line).ranges());
    let (mut best, mut best_quality, mut misfit) = (None, 0.0, false);
    for range in ranges.filter(allows_json) {
        let offer = match (range.param("as"), conversion(&range)) {
            (None, _) => None,
            (Some(_), None) => continue,
            (Some(_), Some((form, _))) if !fits(form, verb) => {
                misfit = true;
                continue;
            }
            (Some(_), offer) => offer,
        };
        if range.quality() > best_quality {
            (best, best_quality) = (Some(offer), range.quality());
        }
    }
    match best {
        None if misfit => Err(Refusal::new(
            StatusCode::NOT_ACCEPTABLE,
            "ask for a list as PartialObjectMetadataList, and for one object as PartialObjectMetadata",
        )),
        best => Ok(best.flatten()),
    }
}

fn allows_json(range: &MediaRange<'_>) -> bool {
    matches!((range.main_type(), range.subtype()), ("application", "json" | "*") | ("*", "*"))
}

fn conversion(range: &MediaRange<'_>) -> Option<(Form, MetaVersion)> {
    let form = match range.param("as")? {
        "Table" => Form::Table,
        "PartialObjectMetadata" => Form::Metadata,
        "PartialObjectMetadataList" => Form::MetadataList,
        _ => return None,
    };
    match (range.param("g")?, range.param("v")?) {
        ("meta.k8s.io", "v1") => Some((form, MetaVersion::V1)),
        ("meta.k8s.io", "v1beta1") => Some((form, MetaVersion::V1Beta1)),
        _ => None,
    }
}

/// Clients ask for a watch by either name of partial metadata.
fn fits(form: Form, verb: &Verb) -> bool {
    match verb {
        Verb::Watch => true,
        Verb::List | Verb::DeleteCollection => form != Form::Metadata,
        _ => form != Form::MetadataList,
    }
}

fn include_object(request: &Parts) -> Result<IncludeObject, Refusal> {
    let mut query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let word = query.find(|(key, _)| key == "includeObject").unwrap_or_default().1;
    word.parse().map_err(Refusal::bad_request)
}
