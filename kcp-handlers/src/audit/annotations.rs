use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::Extensions;
use kcp_core::{ClusterName, RequestedCluster};
use smallvec::SmallVec;

use crate::RequestContext;

/// Notes on one request for the host's audit log. Clones share them.
///
/// Inner layers and handlers add to [`RequestContext::audit`]. An outer layer reads them from the
/// response's extensions, where [`AuditLayer`](crate::AuditLayer) puts them, refusals included.
///
/// | Key | Value | Added by |
/// |---|---|---|
/// | `tenancy.kcp.io/workspace` | the path that was asked for | [`ClusterAnnotationLayer`](crate::ClusterAnnotationLayer) |
/// | `kcp.io/cluster` | the cluster that it resolved to | [`ResolveLayer`](crate::ResolveLayer) |
/// | `authorization.k8s.io/decision` | `allow` or `forbid` | [`AuthorizationLayer`](crate::AuthorizationLayer), or `ResolveLayer` for an unknown workspace |
/// | `authorization.k8s.io/reason` | why it was forbidden, which the caller is never told | the same |
#[derive(Clone, Default)]
pub struct AuditAnnotations(Arc<Mutex<Entries>>);

type Entries = SmallVec<[(Cow<'static, str>, Value); 3]>;

/// Names are kept as they are, because copying them to a `String` would allocate.
pub(crate) enum Value {
    Text(Cow<'static, str>),
    Cluster(RequestedCluster),
}

impl AuditAnnotations {
    /// The annotations of a request, started if need be. An outer layer that must log even a failed
    /// or cancelled request calls this first, and keeps the result.
    #[inline]
    pub fn attach(request: &mut Extensions) -> Self {
        RequestContext::entry(request).audit.get_or_insert_default().clone()
    }

    /// Adds an annotation. As in Kubernetes, a key keeps its first value.
    pub fn add(&self, key: impl Into<Cow<'static, str>>, value: impl Into<Cow<'static, str>>) {
        self.add_value(key.into(), Value::Text(value.into()));
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<String> {
        self.entries()
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, value)| value.as_str().to_owned())
    }

    /// All keys and values, in the order in which they were added.
    pub fn to_vec(&self) -> Vec<(String, String)> {
        self.entries()
            .iter()
            .map(|(key, value)| (key.to_string(), value.as_str().to_owned()))
            .collect()
    }

    #[inline]
    pub(crate) fn add_value(&self, key: Cow<'static, str>, value: Value) {
        let mut entries = self.entries();
        if entries.iter().all(|(own, _)| *own != key) {
            entries.push((key, value));
        }
    }

    #[inline]
    fn entries(&self) -> MutexGuard<'_, Entries> {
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
