//! Shows a mount's picked resources in the discovery documents of the workspace's own cluster.

mod document;
mod fetch;
mod merge;
mod model;
mod picks;

use bytes::Bytes;
use futures_util::future::join;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, ETAG, IF_MATCH,
    IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_UNMODIFIED_SINCE, LAST_MODIFIED, RANGE, WARNING,
};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, request::Parts};
use http_body::Body;
use kcp_core::resolve::PickedDiscovery;
use kcp_core::{Accept, BoxError};
use tower::Service;

use document::Document;
use fetch::{Budget, Fetcher};
use merge::Object;
use picks::{JSON, Picks};

use super::outbound::{self, Unsent};
use super::{Binding, Patience, RequestBody, Target};
use crate::{Refusal, RequestContext, ResponseBody};

/// One discovery request that has two sources.
pub(super) struct Merger {
    document: Document,
    picked: PickedDiscovery,
    target: Target,
    /// The headers to ask the target with, or why it cannot be asked.
    headers: Result<HeaderMap, Refusal>,
}

impl Merger {
    /// `None` if the caller may not see the picked resources. Otherwise `request` now asks for a
    /// document that can be merged.
    pub(super) fn new(
        request: &mut Parts,
        picked: PickedDiscovery,
        binding: &Binding,
    ) -> Option<Self> {
        let context = RequestContext::entry(&mut request.extensions);
        let clearance = context.discovery_clearance?;
        let document = Document::at(context.request_info()?.path())?;
        let mut headers = request.headers.clone();
        let headers = match outbound::introduce(&mut headers, context.user()?, clearance, binding) {
            Err(Unsent::Undecided) => return None,
            Ok(_) => {
                ask_for_whole(&mut headers);
                headers.remove(CONTENT_LENGTH);
                Ok(headers)
            }
            Err(Unsent::Refused(refusal)) => Err(refusal),
        };
        let accept = only_json(context.accept().unwrap_or_default());
        ask_for_whole(&mut request.headers);
        request.headers.insert(ACCEPT, accept.clone());
        context.accept = Some(accept);
        let target = Target::new(picked.forward(), binding, Patience::Brief);
        Some(Self { document, picked, target, headers })
    }

    /// Asks both sources at once. Whatever is wrong with the target, the own document is still served.
    pub(super) async fn merge<T, ReqBody, B, BackendBody, E>(
        self,
        own: impl Future<Output = Result<Response<ResponseBody<B>>, E>>,
        transport: T,
    ) -> Result<Response<ResponseBody<B>>, E>
    where
        T: Service<Request<RequestBody<ReqBody>>, Response = Response<BackendBody>> + Clone + Send,
        T::Future: Send,
        T::Error: Into<BoxError>,
        ReqBody: Send,
        B: Body<Data = Bytes, Error: Into<BoxError>>,
        BackendBody: Body<Data = Bytes, Error: Into<BoxError>> + Send,
    {
        let Self { document, picked, target, headers } = self;
        let picks = Picks::new(picked.resources());
        let addition = async {
            let headers = headers.map_err(|refusal| refusal.to_string())?;
            let source = Fetcher::new(transport, picked.forward(), target, headers);
            document.addition(&picks, &source).await
        };
        let (own, addition) = join(own, addition).await;
        let mut own = own?;
        let is_missing = own.status() == StatusCode::NOT_FOUND;
        let addition = match addition {
            _ if !is_missing && own.status() != StatusCode::OK => return Ok(own),
            Ok(Some(addition)) => addition,
            Ok(None) => return Ok(own),
            Err(fault) => {
                let message = format!("the mount's picked resources cannot be listed: {fault}");
                if is_missing {
                    return Ok(bad_gateway(message, &mut own));
                }
                let mut failure =
                    Refusal::new(StatusCode::BAD_GATEWAY, message).into_response::<Bytes>();
                if let Some(warning) = failure.headers_mut().remove(WARNING) {
                    own.headers_mut().append(WARNING, warning);
                }
                return Ok(own);
            }
        };

        let (mut head, body) = own.into_parts();
        let read = if is_missing {
            (head.status, head.headers) = (StatusCode::OK, HeaderMap::new());
            head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
            Ok(merge::empty(document.kind()))
        } else {
            Budget::of_own_cluster().read::<Object>(body).await
        };
        let mut own = Response::from_parts(head, ResponseBody::default());
        let mut merged = match read {
            Ok(object) => object,
            Err(fault) => {
                let message = format!("the workspace's own discovery cannot be merged: {fault}");
                return Ok(bad_gateway(message, &mut own));
            }
        };
        document.add(&mut merged, addition, &picks);
        // These described the own document. The merged one also depends on who asks.
        for stale in [CONTENT_LENGTH, ETAG, LAST_MODIFIED] {
            own.headers_mut().remove(stale);
        }
        own.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        *own.body_mut() = Bytes::from(serde_json::Value::Object(merged).to_string()).into();
        Ok(own)
    }
}

/// A 502 that takes over the extensions of `own`, the route among them.
fn bad_gateway<B: From<Bytes>>(message: String, own: &mut Response<B>) -> Response<B> {
    let mut response = Refusal::new(StatusCode::BAD_GATEWAY, message).into_response();
    *response.extensions_mut() = std::mem::take(own.extensions_mut());
    response
}

/// A compressed, partial or "not modified" answer could not be merged.
fn ask_for_whole(headers: &mut HeaderMap) {
    let names =
        [ACCEPT_ENCODING, IF_MATCH, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_UNMODIFIED_SINCE, RANGE];
    for name in names {
        headers.remove(name);
    }
}

/// The caller's choice of forms, less protobuf and the like. Every client reads JSON.
fn only_json(accept: Accept<'_>) -> HeaderValue {
    let is_json = |entry: &&str| {
        let range = Accept::new(entry).ranges().next();
        range.is_some_and(|range| (range.main_type(), range.subtype()) == ("application", "json"))
    };
    let entries: Vec<_> = accept.as_str().split(',').filter(is_json).chain([JSON]).collect();
    HeaderValue::try_from(entries.join(",")).unwrap_or(HeaderValue::from_static(JSON))
}
