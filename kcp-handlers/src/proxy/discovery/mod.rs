//! Shows a mount's picked resources in the discovery documents of the workspace's own cluster.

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

pub use fetch::MAX_DISCOVERY_BYTES;
use fetch::{Budget, Fetcher};
use merge::Object;
use model::{LegacyResource, Resource};
pub use picks::MAX_PICKED_VERSIONS;
use picks::{JSON, Offer, Picks, Source};

use super::outbound::{self, Unsent};
use super::{Binding, Patience, RequestBody, Target};
use crate::{Refusal, RequestContext, ResponseBody};

/// Which document is asked for. The core group's name is empty.
enum Document {
    Root { core: bool },
    Group(String),
    Version { group: String, version: String },
}

/// What the target adds to a document.
enum Addition {
    Offers(Vec<Offer>),
    Resources(Vec<LegacyResource>),
}

impl Addition {
    /// A target can repeat a picked resource, or invent subresources, as often as it likes.
    const MAX_ENTRIES: usize = 4096;

    /// `None` if it adds nothing.
    fn checked(self) -> Result<Option<Self>, String> {
        let entries = match &self {
            Self::Offers(offers) => {
                offers.iter().flat_map(|offer| &offer.resources).map(Resource::entries).sum()
            }
            Self::Resources(resources) => resources.len(),
        };
        match entries {
            0 => Ok(None),
            1..=Self::MAX_ENTRIES => Ok(Some(self)),
            _ => Err(format!("with their subresources there are more than {}", Self::MAX_ENTRIES)),
        }
    }
}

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
            Ok(()) => {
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

impl Document {
    fn at(path: &str) -> Option<Self> {
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let version = |group: &str, version: &str| Self::Version {
            group: group.to_owned(),
            version: version.to_owned(),
        };
        Some(match segments[..] {
            [root @ ("api" | "apis")] => Self::Root { core: root == "api" },
            ["api", name] => version("", name),
            ["apis", group] => Self::Group(group.to_owned()),
            ["apis", group, name] => version(group, name),
            _ => return None,
        })
    }

    /// The kind of its legacy form.
    fn kind(&self) -> &'static str {
        match self {
            Self::Root { core: true } => "APIVersions",
            Self::Root { core: false } => "APIGroupList",
            Self::Group(_) => "APIGroup",
            Self::Version { .. } => "APIResourceList",
        }
    }

    async fn addition(
        &self,
        picks: &Picks<'_>,
        source: &impl Source,
    ) -> Result<Option<Addition>, String> {
        let offers = match self {
            Self::Root { core } => picks.offers(source, *core).await?,
            Self::Group(group) => {
                let offers = picks.offers(source, false).await?;
                offers.into_iter().filter(|offer| offer.group == *group).collect()
            }
            Self::Version { group, version } => {
                let resources = picks.resources(source, group, version).await?;
                return Addition::Resources(resources).checked();
            }
        };
        Addition::Offers(offers).checked()
    }

    fn add(&self, own: &mut Object, addition: Addition, picks: &Picks<'_>) {
        match (self, addition) {
            (Self::Root { .. }, Addition::Offers(offers)) => merge::root(own, offers, picks),
            (_, Addition::Offers(offers)) => {
                offers.iter().for_each(|offer| merge::group(own, offer))
            }
            (Self::Version { group, version }, Addition::Resources(resources)) => {
                merge::resources(own, (group, version), &resources, picks);
            }
            (_, Addition::Resources(_)) => {}
        }
    }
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
