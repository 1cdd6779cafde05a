use crate::ClusterName;

/// One step of a watch on objects of one kind. It mirrors kube-rs's `watcher::Event`.
///
/// The logical cluster is given beside the object. Take it from
/// [`ObjectMeta::cluster`](crate::ObjectMeta::cluster) only when the object came from a kcp-style
/// server, which overwrites that annotation; anywhere else a tenant could have written it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WatchEvent<T> {
    /// The object was added or changed.
    Apply(ClusterName, T),
    /// The object was deleted. Only its namespace and name are read.
    Delete(ClusterName, T),
    /// A full list of this kind begins, across all clusters. An unfinished one is abandoned.
    RelistStart,
    /// The object is in that list.
    RelistApply(ClusterName, T),
    /// The list is complete: every object of this kind that was not in it is gone.
    RelistDone,
}

impl<T> WatchEvent<T> {
    /// The object and its cluster, if the event has one.
    pub fn object(&self) -> Option<(&ClusterName, &T)> {
        match self {
            Self::Apply(cluster, object)
            | Self::Delete(cluster, object)
            | Self::RelistApply(cluster, object) => Some((cluster, object)),
            Self::RelistStart | Self::RelistDone => None,
        }
    }

    /// The same event, with its object borrowed.
    pub fn as_ref(&self) -> WatchEvent<&T> {
        match self {
            Self::Apply(cluster, object) => WatchEvent::Apply(cluster.clone(), object),
            Self::Delete(cluster, object) => WatchEvent::Delete(cluster.clone(), object),
            Self::RelistStart => WatchEvent::RelistStart,
            Self::RelistApply(cluster, object) => WatchEvent::RelistApply(cluster.clone(), object),
            Self::RelistDone => WatchEvent::RelistDone,
        }
    }

    /// Converts the object, if the event has one.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> WatchEvent<U> {
        match self {
            Self::Apply(cluster, object) => WatchEvent::Apply(cluster, convert(object)),
            Self::Delete(cluster, object) => WatchEvent::Delete(cluster, convert(object)),
            Self::RelistStart => WatchEvent::RelistStart,
            Self::RelistApply(cluster, object) => WatchEvent::RelistApply(cluster, convert(object)),
            Self::RelistDone => WatchEvent::RelistDone,
        }
    }
}
