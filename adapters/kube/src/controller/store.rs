use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use kcp_core::{ClusterName, ObjectKey};

/// The objects of one kind as last seen, by cluster, namespace and name. A clone sees the same.
pub struct Store<K>(Arc<RwLock<BTreeMap<ObjectKey, Arc<K>>>>);

impl<K> Store<K> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// One object.
    pub fn get(&self, key: &ObjectKey) -> Option<Arc<K>> {
        self.read().get(key).cloned()
    }

    /// The objects of one cluster, in order.
    pub fn list(&self, cluster: &ClusterName) -> Vec<Arc<K>> {
        let all = self.read();
        let following = all.range(ObjectKey::new(cluster.clone(), None, "")..);
        following
            .take_while(|(key, _)| key.cluster() == cluster)
            .map(|(_, it)| Arc::clone(it))
            .collect()
    }

    /// Every key, in order.
    pub fn keys(&self) -> Vec<ObjectKey> {
        self.read().keys().cloned().collect()
    }

    pub(super) fn set(&self, key: ObjectKey, object: Option<K>) {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        match object {
            Some(object) => all.insert(key, Arc::new(object)),
            None => all.remove(&key),
        };
    }

    fn read(&self) -> RwLockReadGuard<'_, BTreeMap<ObjectKey, Arc<K>>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K> Clone for Store<K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<K> fmt::Debug for Store<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("objects", &self.read().len()).finish()
    }
}
