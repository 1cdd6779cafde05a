use std::{fmt, sync::Arc};

use http::{Method, Uri};

use super::layout::{Layout, PathVerb};
use super::query::{ListQuery, Selectors};
use super::{RequestError, Verb, escape};
use crate::{Identity, IdentityError};

/// The verb and the object of a request, derived exactly as kube-apiserver derives them.
///
/// Like kube-apiserver, this decodes `%2F` before it splits the path and cleans nothing. A router
/// may read such a path differently, so refuse it first, as `kcp-handlers` does. Take any
/// `/clusters/<path>` prefix off first, too. A clone shares the text.
///
/// ```
/// use kcp_core::{RequestInfo, Verb};
///
/// let info = RequestInfo::parse(&http::Method::PUT, "/apis/apps/v1/namespaces/shop/deployments/web/scale")?;
/// assert_eq!(info.verb(), &Verb::Update);
/// assert_eq!((info.api_group(), info.resource()), ("apps", "deployments"));
/// assert_eq!((info.namespace(), info.name(), info.subresource()), (Some("shop"), Some("web"), Some("scale")));
/// # Ok::<(), kcp_core::RequestError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct RequestInfo {
    verb: Verb,
    path: Arc<str>,
    layout: Layout,
    selectors: Option<Arc<Selectors>>,
}

impl RequestInfo {
    /// Reads a request's method and URI.
    #[inline]
    pub fn new(method: &Method, uri: &Uri) -> Result<Self, RequestError> {
        Self::from_parts(method, uri.path(), uri.query())
    }

    /// Reads a method and the text of a path, with its query if it has one.
    pub fn parse(method: &Method, path_and_query: &str) -> Result<Self, RequestError> {
        let end = memchr::memchr(b'?', path_and_query.as_bytes()).unwrap_or(path_and_query.len());
        Self::from_parts(method, &path_and_query[..end], path_and_query.get(end + 1..))
    }

    /// Reads a method, a path as it was sent, and what followed its `?`.
    #[inline]
    pub fn from_parts(
        method: &Method,
        raw_path: &str,
        query: Option<&str>,
    ) -> Result<Self, RequestError> {
        let invalid = |fault| RequestError::new(raw_path, fault);
        let path = escape::decode_path(raw_path).map_err(invalid)?;
        let layout = Layout::of(&path).map_err(invalid)?;
        let mut verb = verb_of(method, &layout);
        let mut selectors = None;
        if let (true, Verb::List | Verb::DeleteCollection, Some(query)) =
            (layout.is_resource, &verb, query)
        {
            let query = ListQuery::parse(query);
            let reads = verb == Verb::List;
            if reads && query.is_watch() {
                verb = Verb::Watch;
            }
            selectors = query.into_selectors(reads).map(Arc::new);
        }
        Ok(Self { verb, path: path.as_ref().into(), layout, selectors })
    }

    /// Whether the path names a resource, unlike `/version` or discovery.
    #[inline]
    pub fn is_resource_request(&self) -> bool {
        self.layout.is_resource
    }

    /// What the request does.
    #[inline]
    pub fn verb(&self) -> &Verb {
        &self.verb
    }

    /// The whole path, percent-decoded.
    #[inline]
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The API group; empty for the core group and for non-resource requests.
    #[inline]
    pub fn api_group(&self) -> &str {
        self.layout.group.of(&self.path)
    }

    /// The API version; empty for non-resource requests.
    #[inline]
    pub fn api_version(&self) -> &str {
        self.layout.version.of(&self.path)
    }

    /// The namespace. A request for a Namespace object has that object's name here too.
    #[inline]
    pub fn namespace(&self) -> Option<&str> {
        self.layout.namespace.get(&self.path)
    }

    /// The resource, such as `pods`; empty for non-resource requests.
    #[inline]
    pub fn resource(&self) -> &str {
        self.layout.resource.of(&self.path)
    }

    /// The subresource, such as `status`.
    #[inline]
    pub fn subresource(&self) -> Option<&str> {
        self.layout.subresource.get(&self.path)
    }

    /// The object's name: from the path or, on a list or watch, from a `metadata.name` selector.
    #[inline]
    pub fn name(&self) -> Option<&str> {
        self.layout.name.get(&self.path).or_else(|| self.selectors.as_ref()?.name.as_deref())
    }

    /// Whether the response may stay open for as long as the caller likes: a watch, a log, or a
    /// connection such as `exec`.
    #[inline]
    pub fn is_long_running(&self) -> bool {
        matches!(self.verb, Verb::Watch | Verb::Proxy)
            // A virtual workspace's request may be any of these.
            || (!self.is_resource_request() && self.path().starts_with("/services/"))
            || matches!(
                self.subresource(),
                Some("attach" | "exec" | "log" | "portforward" | "proxy")
            )
    }

    /// The segments from the resource on: its name, its subresource and whatever follows.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        let rest = self.path.trim_end_matches('/').get(self.layout.resource.start as usize..);
        rest.filter(|_| self.layout.is_resource).into_iter().flat_map(|rest| rest.split('/'))
    }

    /// The label selector of a request on a collection, as sent. It may not parse.
    pub fn label_selector(&self) -> Option<&str> {
        non_empty(&self.selectors.as_ref()?.labels)
    }

    /// The field selector of a request on a collection, as sent. It may not parse.
    pub fn field_selector(&self) -> Option<&str> {
        non_empty(&self.selectors.as_ref()?.fields)
    }

    /// Where the resource is among the pieces of `path().split('/')`, for rewriting a URI.
    pub fn resource_position(&self) -> Option<usize> {
        let before = self.path.as_bytes().get(..self.layout.resource.start as usize)?;
        self.layout.is_resource.then(|| memchr::memchr_iter(b'/', before).count())
    }

    /// Takes the identity off a `resource:identity`, and out of [`path`](Self::path).
    ///
    /// It is an error, and nothing changes, if the path would then name another resource, as
    /// `namespaces:abc/shop/pods` would, or gain a dot segment, as `..:abc` would.
    pub fn take_identity(&mut self) -> Result<Option<Identity>, IdentityError> {
        let (resource, Some(identity)) = Identity::split(self.resource())? else {
            return Ok(None);
        };
        let span = self.layout.resource;
        let cut = span.start as usize + resource.len();
        let path = [&self.path[..cut], &self.path[span.end as usize..]].concat();
        let layout = self.layout.with_shorter_resource(&path, resource.len()).ok_or_else(|| {
            let fault = "without its identity the path means something else";
            IdentityError::in_resource(self.resource(), fault)
        })?;
        (self.path, self.layout) = (path.into(), layout);
        Ok(Some(identity))
    }
}

#[inline]
fn verb_of(method: &Method, layout: &Layout) -> Verb {
    if !layout.is_resource {
        return match *method {
            Method::GET => Verb::Get,
            _ => method.as_str().to_ascii_lowercase().as_str().into(),
        };
    }
    let collection = layout.name.is_empty();
    match (layout.verb, method) {
        (Some(PathVerb::Watch), _) => Verb::Watch,
        (Some(PathVerb::Proxy), _) => Verb::Proxy,
        (None, &Method::GET | &Method::HEAD) if collection => Verb::List,
        (None, &Method::GET | &Method::HEAD) => Verb::Get,
        (None, &Method::POST) => Verb::Create,
        (None, &Method::PUT) => Verb::Update,
        (None, &Method::PATCH) => Verb::Patch,
        (None, &Method::DELETE) if collection => Verb::DeleteCollection,
        (None, &Method::DELETE) => Verb::Delete,
        (None, _) => "".into(),
    }
}

#[inline]
fn non_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

impl fmt::Debug for RequestInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestInfo")
            .field("verb", &self.verb)
            .field("path", &self.path())
            .field("resource", &self.resource())
            .field("namespace", &self.namespace())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
