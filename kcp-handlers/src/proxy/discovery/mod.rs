//! Shows a mount's picked resources in the discovery documents of the workspace's own cluster.

mod fetch;
mod picks;

use bytes::Bytes;
use futures_util::future::join;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, ETAG, IF_MATCH,
    IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_UNMODIFIED_SINCE, LAST_MODIFIED, RANGE, WARNING,
};
use http::{HeaderMap, HeaderValue, Response, StatusCode, request::Parts};
use http_body::Body;
use http_body_util::BodyExt;
use kcp_core::BoxError;
use kcp_core::discovery::{Document, Form, Listing};
use kcp_core::resolve::PickedDiscovery;

use fetch::{Budget, Fetcher, Transport};
use picks::Picks;

use super::outbound::{self, Unsent};
use super::{Binding, Target, Timeout};
use crate::{Permit, Refusal, RequestContext, ResponseBody};

/// One discovery request that has two sources.
pub(super) struct Merger {
    /// The path of the document.
    path: String,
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
        let clearance = Permit::of(&request.extensions)?.discovery?;
        let context = RequestContext::entry(&mut request.extensions);
        let document = Document::at(context.request_info()?.path())?;
        let form = Form::negotiate(document, context.accept().unwrap_or_default());
        let path = document.path();
        let mut headers = request.headers.clone();
        let headers = match outbound::introduce(
            &mut headers,
            context,
            clearance,
            picked.forward(),
            binding,
        ) {
            Err(Unsent::Undecided) => return None,
            Ok(_) => {
                ask_for_whole(&mut headers);
                headers.remove(CONTENT_LENGTH);
                Ok(headers)
            }
            Err(Unsent::Refused(refusal)) => Err(refusal),
        };
        let accept = HeaderValue::from_static(form.accept());
        ask_for_whole(&mut request.headers);
        request.headers.insert(ACCEPT, accept.clone());
        context.accept = Some(accept);
        let target = Target::new(picked.forward(), binding, Timeout::Brief);
        Some(Self { path, picked, target, headers })
    }

    /// Asks both sources at once. Whatever is wrong with the target, the own document is still served.
    pub(super) async fn merge<B, E>(
        self,
        own: impl Future<Output = Result<Response<ResponseBody<B>>, E>>,
        transport: Transport,
    ) -> Result<Response<ResponseBody<B>>, E>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let Self { path, picked, target, headers } = self;
        let Some(document) = Document::at(&path) else { return own.await };
        let picks = Picks::new(picked.resources());
        let addition = async {
            let headers = headers.map_err(|refusal| refusal.to_string())?;
            let (transport, budget) = (transport.into(), Budget::of_target());
            let source = Fetcher { transport, forward: picked.forward(), target, headers, budget };
            picks.offered(&source, document).await
        };
        let (own, addition) = join(own, addition).await;
        let mut own = own?;
        let is_missing = own.status() == StatusCode::NOT_FOUND;
        if !is_missing && own.status() != StatusCode::OK {
            return Ok(own);
        }
        let fault = match &addition {
            Ok(addition) => addition.failed.first().map(|(.., fault)| fault.clone()),
            Err(fault) => Some(fault.clone()),
        };
        // Where neither source has anything, there is no document.
        let addition = addition.ok().filter(|it| !(is_missing && it.read.is_empty()));
        if is_missing && addition.is_some() {
            (*own.status_mut(), *own.headers_mut()) = (StatusCode::OK, HeaderMap::new());
        }
        if let Some(fault) = fault {
            let message = format!("the mount's picked resources cannot all be listed: {fault}");
            if own.status() != StatusCode::OK {
                return Ok(bad_gateway(message, &mut own));
            }
            let mut failure =
                Refusal::new(StatusCode::BAD_GATEWAY, message).into_response::<Bytes>();
            if let Some(warning) = failure.headers_mut().remove(WARNING) {
                own.headers_mut().append(WARNING, warning);
            }
        }
        let Some(addition) = addition else { return Ok(own) };

        let (head, body) = own.into_parts();
        let read = if is_missing {
            Ok(Listing::empty(document, Form::Legacy))
        } else {
            Budget::of_own_cluster().read(document, body.boxed_unsync()).await
        };
        let mut own = Response::from_parts(head, ResponseBody::default());
        let mut merged = match read {
            Ok(listing) => listing,
            Err(fault) => {
                let message = format!("the workspace's own discovery cannot be merged: {fault}");
                return Ok(bad_gateway(message, &mut own));
            }
        };
        // A picked resource hides the workspace's own of that name, because its requests go to the target.
        merged.retain(|group, version, resource| {
            !picks.has(group, version, resource) || addition.has_failed(group, version)
        });
        merged.extend(&addition.read);
        // These described the own document. The merged one also depends on who asks.
        for stale in [CONTENT_LENGTH, ETAG, LAST_MODIFIED] {
            own.headers_mut().remove(stale);
        }
        own.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        own.headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(merged.form().media_type()));
        // It has only string keys, so it always serializes.
        *own.body_mut() = Bytes::from(serde_json::to_vec(&merged).unwrap_or_default()).into();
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
