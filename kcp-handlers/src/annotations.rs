use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kcp_core::auth::User;
use kcp_core::{ClusterName, RequestInfo, RequestedCluster};
use smallvec::SmallVec;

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

#[derive(Default)]
struct Record {
    entries: SmallVec<[(Cow<'static, str>, Value); 3]>,
    user: Option<User>,
    cluster: Option<RequestedCluster>,
    info: Option<Arc<RequestInfo>>,
}

/// Names are kept as they are, because copying them to a `String` would allocate.
pub(crate) enum Value {
    Text(Cow<'static, str>),
    Cluster(RequestedCluster),
}

impl AuditAnnotations {
    /// The authenticated caller. If it is being impersonated, it
    /// [names who really called](User::impersonator).
    pub fn user(&self) -> Option<User> {
        self.record().user.clone()
    }

    /// The verb and the object, unless the request's path has no meaning.
    pub fn request_info(&self) -> Option<RequestInfo> {
        self.record().info.as_deref().cloned()
    }

    /// The workspace that the client named, or the default.
    pub fn requested_cluster(&self) -> Option<RequestedCluster> {
        self.record().cluster.clone()
    }

    /// Adds an annotation. As in Kubernetes, a key keeps its first value.
    pub fn add(&self, key: impl Into<Cow<'static, str>>, value: impl Into<Cow<'static, str>>) {
        self.add_value(key.into(), Value::Text(value.into()));
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<String> {
        self.record()
            .entries
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, value)| value.as_str().to_owned())
    }

    /// All keys and values, in the order in which they were added.
    pub fn to_vec(&self) -> Vec<(String, String)> {
        self.record()
            .entries
            .iter()
            .map(|(key, value)| (key.to_string(), value.as_str().to_owned()))
            .collect()
    }

    #[inline]
    pub(crate) fn add_value(&self, key: Cow<'static, str>, value: Value) {
        let entries = &mut self.record().entries;
        if entries.iter().all(|(own, _)| *own != key) {
            entries.push((key, value));
        }
    }

    #[inline]
    pub(crate) fn set_request(
        &self,
        cluster: Option<&RequestedCluster>,
        info: Option<&Arc<RequestInfo>>,
    ) {
        let mut record = self.record();
        (record.cluster, record.info) = (cluster.cloned(), info.cloned());
    }

    #[inline]
    pub(crate) fn set_user(&self, user: &User) {
        self.record().user = Some(user.clone());
    }

    #[inline]
    pub(crate) fn allow(&self) {
        self.replace(DECISION, "allow".into());
    }

    #[cold]
    pub(crate) fn forbid(&self, reason: impl Into<Cow<'static, str>>) {
        self.replace(DECISION, "forbid".into());
        self.replace(REASON, reason.into().into());
    }

    #[inline]
    fn replace(&self, key: &'static str, value: Value) {
        let entries = &mut self.record().entries;
        match entries.iter_mut().find(|(own, _)| own == key) {
            Some((_, old)) => *old = value,
            None => entries.push((key.into(), value)),
        }
    }

    #[inline]
    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for AuditAnnotations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.to_vec()).finish()
    }
}

impl Value {
    fn as_str(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Cluster(cluster) => cluster.as_str(),
        }
    }
}

impl From<&'static str> for Value {
    fn from(text: &'static str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Cow<'static, str>> for Value {
    fn from(text: Cow<'static, str>) -> Self {
        Self::Text(text)
    }
}

impl From<&RequestedCluster> for Value {
    #[inline]
    fn from(cluster: &RequestedCluster) -> Self {
        Self::Cluster(cluster.clone())
    }
}

impl From<&ClusterName> for Value {
    fn from(cluster: &ClusterName) -> Self {
        Self::Cluster(RequestedCluster::Path(cluster.clone().into()))
    }
}
