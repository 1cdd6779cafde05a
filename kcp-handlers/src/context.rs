use std::sync::{Arc, MutexGuard};
use std::{borrow::Cow, fmt};

use http::uri::PathAndQuery;
use http::{Extensions, HeaderValue, Uri, request::Parts};
use kcp_core::auth::{Scope, User};
use kcp_core::resolve::{Resolution, ResolvedCluster, Route};
use kcp_core::{Accept, Identity, RequestInfo, RequestedCluster};

use crate::{AuditAnnotations, Refusal, annotations::Record};

/// What the layers have learnt about a request so far, as a request extension.
///
/// A value is `None` until its layer has run. After authorization, take the [`Permit`](crate::Permit).
#[derive(Clone)]
pub struct RequestContext {
    pub(crate) user_agent: Option<HeaderValue>,
    pub(crate) accept: Option<HeaderValue>,
    /// Set by the first layer that rewrites the URI.
    pub(crate) original_uri: Option<Uri>,
    pub(crate) scope: Option<ClusterScope>,
    pub(crate) audit: Option<AuditAnnotations>,
    /// The key of the annotation that has the requested cluster.
    pub(crate) requested_key: Option<&'static str>,
    pub(crate) request_info: Option<RequestInfo>,
    pub(crate) identity: Option<SplitIdentity>,
    pub(crate) user: Option<User>,
    /// The user that `Impersonate-*` asked for, once that was honoured.
    pub(crate) asked_user: Option<User>,
    /// A long-running request's head as the authenticator saw it, to show it again.
    pub(crate) credentials: Option<Arc<Parts>>,
    pub(crate) resolution: Option<Resolution>,
    pub(crate) is_authorized: bool,
}

/// What [`ClusterScopeLayer`](crate::ClusterScopeLayer) found.
#[derive(Clone, Debug)]
pub(crate) enum ClusterScope {
    /// In the path, the header or a service account's token.
    Named(RequestedCluster),
    Default(RequestedCluster),
    Missing,
}

/// An identity, and the path and query that still had it: `unsplit` from byte `start` on.
#[derive(Clone)]
pub(crate) struct SplitIdentity {
    pub(crate) identity: Identity,
    pub(crate) unsplit: PathAndQuery,
    pub(crate) start: usize,
}

impl RequestContext {
    /// The context among a request's extensions.
    #[inline]
    pub fn of(extensions: &Extensions) -> Option<&Self> {
        extensions.get()
    }

    /// The logical cluster to serve the request in. Key your storage with this and nothing else.
    ///
    /// It is `None` for the wildcard, and for a request that is not served here.
    #[inline]
    pub fn cluster(&self) -> Option<&ResolvedCluster> {
        match self.resolution()?.route() {
            Route::Serve(cluster) => Some(cluster),
            _ => None,
        }
    }

    /// Whether the request is for all logical clusters at once.
    #[inline]
    pub fn is_wildcard(&self) -> bool {
        matches!(self.requested_cluster(), Some(RequestedCluster::Wildcard))
    }

    /// The path that the client named, or the default. It may lead nowhere: it is for messages.
    #[inline]
    pub fn requested_cluster(&self) -> Option<&RequestedCluster> {
        match self.scope.as_ref()? {
            ClusterScope::Named(cluster) | ClusterScope::Default(cluster) => Some(cluster),
            ClusterScope::Missing => None,
        }
    }

    /// The verb and the object: the very ones that were authorized.
    #[inline]
    pub fn request_info(&self) -> Option<&RequestInfo> {
        self.request_info.as_ref()
    }

    /// The export identity that was split off the resource.
    #[inline]
    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref().map(|split| &split.identity)
    }

    /// The authenticated caller.
    #[inline]
    pub fn user(&self) -> Option<&User> {
        self.user.as_ref()
    }

    /// Where the request goes.
    #[inline]
    pub fn resolution(&self) -> Option<&Resolution> {
        self.resolution.as_ref()
    }

    /// The URI as the client sent it.
    pub fn original_uri(&self) -> Option<&Uri> {
        self.original_uri.as_ref()
    }

    /// The `User-Agent` header, if it is UTF-8.
    pub fn user_agent(&self) -> Option<&str> {
        str::from_utf8(self.user_agent.as_ref()?.as_bytes()).ok()
    }

    /// The `Accept` header, if it is UTF-8.
    pub fn accept(&self) -> Option<Accept<'_>> {
        str::from_utf8(self.accept.as_ref()?.as_bytes()).ok().map(Accept::new)
    }

    /// Whether the `Accept` header asks for partial metadata.
    pub fn asks_for_partial_metadata(&self) -> bool {
        self.accept().is_some_and(|accept| accept.asks_for_partial_metadata())
    }

    /// The request's audit annotations.
    pub fn audit(&self) -> Option<&AuditAnnotations> {
        self.report();
        self.audit.as_ref()
    }

    /// The context, which the first layer creates.
    #[inline]
    pub(crate) fn entry(extensions: &mut Extensions) -> &mut Self {
        extensions.get_or_insert_with(|| Self {
            user_agent: None,
            accept: None,
            original_uri: None,
            scope: None,
            audit: None,
            requested_key: None,
            request_info: None,
            identity: None,
            user: None,
            asked_user: None,
            credentials: None,
            resolution: None,
            is_authorized: false,
        })
    }

    /// The `need_` methods give what the layer called `by` cannot do without, or its 500.
    #[inline]
    pub(crate) fn need_scope(&self, by: &str) -> Result<&ClusterScope, Refusal> {
        self.scope.as_ref().ok_or_else(|| Refusal::misordered("ClusterScopeLayer", by))
    }

    #[inline]
    pub(crate) fn need_request_info(&self, by: &str) -> Result<&RequestInfo, Refusal> {
        self.request_info.as_ref().ok_or_else(|| Refusal::misordered("RequestInfoLayer", by))
    }

    #[inline]
    pub(crate) fn need_user(&self, by: &str) -> Result<&User, Refusal> {
        self.user().ok_or_else(|| Refusal::misordered("AuthenticationLayer", by))
    }

    #[inline]
    pub(crate) fn need_resolution(&self, by: &str) -> Result<&Resolution, Refusal> {
        self.resolution.as_ref().ok_or_else(|| Refusal::misordered("ResolveLayer", by))
    }

    /// What follows `/clusters/<path>` for a backend or a redirect: with its identity, if it had one.
    pub(crate) fn rest<'a>(&self, uri: &'a Uri) -> Cow<'a, PathAndQuery> {
        let rest = match &self.identity {
            Some(split) => {
                let rest = split.unsplit.as_str().get(split.start..);
                rest.and_then(|rest| rest.parse().ok()).map(Cow::Owned)
            }
            None => uri.path_and_query().map(Cow::Borrowed),
        };
        rest.unwrap_or_else(|| Cow::Owned(PathAndQuery::from_static("/")))
    }

    /// Tells the annotations what the layers have learnt. That takes their lock, so stages that run
    /// as one service leave it until they end or wait. After authorization there is nothing to add.
    #[inline]
    pub(crate) fn report(&self) {
        if !self.is_authorized {
            self.reported();
        }
    }

    #[inline]
    pub(crate) fn audit_allowed(&self) {
        if let Some(mut record) = self.reported() {
            record.is_allowed = Some(true);
        }
    }

    pub(crate) fn audit_forbidden(&self, reason: impl Into<Cow<'static, str>>) {
        if let Some(audit) = self.audit() {
            audit.forbid(reason);
        }
    }

    /// A clone that an outer layer kept knows less than the annotations do, and must erase nothing.
    #[inline]
    fn reported(&self) -> Option<MutexGuard<'_, Record>> {
        let mut record = self.audit.as_ref()?.record();
        if let Some(user) = &self.user {
            record.user = Some(user.clone());
        }
        if let Some(Scope::Cluster(name)) = self.resolution().and_then(Resolution::scope) {
            record.resolved = Some(name.clone());
        }
        if let Some(info) = &self.request_info {
            record.info = Some(info.clone());
        }
        if let Some(cluster) = self.requested_cluster() {
            record.requested = Some(cluster.clone());
        }
        record.requested_key = self.requested_key.or(record.requested_key);
        Some(record)
    }
}

/// Leaves out the URIs, whose queries may hold secrets.
impl fmt::Debug for RequestContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestContext")
            .field("requested_cluster", &self.requested_cluster())
            .field("request_info", &self.request_info)
            .field("identity", &self.identity())
            .field("user", &self.user)
            .field("route", &self.resolution().map(Resolution::route))
            .finish_non_exhaustive()
    }
}
