use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kcp_core::auth::User;
use kcp_core::{ClusterName, ObjectMeta, RequestInfo, RequestedCluster};

const DECISION: &str = "authorization.k8s.io/decision";
const REASON: &str = "authorization.k8s.io/reason";

/// Who asked for what, where, and the notes on that request, for the host's audit log. Clones share
/// them, and [`AuditEvent`](crate::AuditEvent) makes a log line of them.
///
/// Inner layers and handlers add to [`RequestContext::audit`](crate::RequestContext::audit). An outer layer reads them from the
/// response's extensions, where [`AuditLayer`](crate::AuditLayer) puts them, refusals included.
///
/// | Key | Value | Added by |
/// |---|---|---|
/// | `tenancy.kcp.io/workspace` | the path that was asked for | [`ClusterAnnotationLayer`](crate::ClusterAnnotationLayer) |
/// | `kcp.io/cluster` | the cluster that it resolved to | [`ResolveLayer`](crate::ResolveLayer) |
/// | `authorization.k8s.io/decision` | `allow` or `forbid` | the last stage that decided, which may be a backend |
/// | `authorization.k8s.io/reason` | why it was forbidden, which the caller is never told | the same |
/// | `authentication.kcp.io/impersonator`, `authentication.kcp.io/impersonated-user` | both users' names | [`AuthenticationLayer`](crate::AuthenticationLayer), if it honours `Impersonate-*` |
#[derive(Clone, Default)]
pub struct AuditAnnotations(Arc<Mutex<Record>>);

/// The layers' own annotations are kept as what they are, and become text only for a reader.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) user: Option<User>,
    pub(crate) info: Option<RequestInfo>,
    pub(crate) requested: Option<RequestedCluster>,
    /// The key under which `requested` is an annotation.
    pub(crate) requested_key: Option<&'static str>,
    pub(crate) resolved: Option<ClusterName>,
    pub(crate) is_allowed: Option<bool>,
    texts: Option<Box<Texts>>,
}

/// What few requests have.
#[derive(Default)]
struct Texts {
    reason: Option<Cow<'static, str>>,
    added: Vec<(Cow<'static, str>, Cow<'static, str>)>,
}

impl Record {
    fn own(&self) -> [Option<(&str, &str)>; 4] {
        [
            self.requested_key.zip(self.requested.as_ref().map(RequestedCluster::as_str)),
            self.resolved.as_ref().map(|name| (ObjectMeta::CLUSTER_ANNOTATION, name.as_str())),
            self.is_allowed
                .map(|is_allowed| (DECISION, if is_allowed { "allow" } else { "forbid" })),
            self.texts.as_ref().and_then(|texts| Some((REASON, texts.reason.as_deref()?))),
        ]
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self.own();
        let added = self.texts.iter().flat_map(|it| &it.added).map(|(key, it)| (&**key, &**it));
        let added = added.filter(move |it| own.iter().flatten().all(|own| own.0 != it.0));
        own.into_iter().flatten().chain(added)
    }
}

impl AuditAnnotations {
    /// The authenticated caller. If it is being impersonated, it
    /// [names who really called](User::impersonator).
    pub fn user(&self) -> Option<User> {
        self.record().user.clone()
    }

    /// The verb and the object, unless the request's path has no meaning.
    pub fn request_info(&self) -> Option<RequestInfo> {
        self.record().info.clone()
    }

    /// The workspace that the client named, or the default.
    pub fn requested_cluster(&self) -> Option<RequestedCluster> {
        self.record().requested.clone()
    }

    /// Adds an annotation. As in Kubernetes, a key keeps its first value. It never hides the
    /// workspace, the cluster or the decision.
    pub fn add(&self, key: impl Into<Cow<'static, str>>, value: impl Into<Cow<'static, str>>) {
        let (key, value, mut record) = (key.into(), value.into(), self.record());
        let added = &mut record.texts.get_or_insert_default().added;
        if added.iter().all(|(own, _)| *own != key) {
            added.push((key, value));
        }
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<String> {
        self.record().entries().find(|(own, _)| *own == key).map(|(_, value)| value.to_owned())
    }

    /// All keys and values: the workspace, the cluster and the decision, then the rest in the order in
    /// which they were added.
    pub fn to_vec(&self) -> Vec<(String, String)> {
        self.record().entries().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    #[cold]
    pub(crate) fn forbid(&self, reason: impl Into<Cow<'static, str>>) {
        let mut record = self.record();
        record.is_allowed = Some(false);
        record.texts.get_or_insert_default().reason = Some(reason.into());
    }

    #[inline]
    pub(crate) fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for AuditAnnotations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.to_vec()).finish()
    }
}
