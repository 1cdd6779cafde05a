use std::collections::BTreeMap;
use std::sync::Arc;

use kcp_core::{ClusterName, ObjectKey, WatchEvent};

use crate::{Cluster, GlobalNamespace, View};

/// The Clusters of one namespace, by name.
pub(crate) type Names = BTreeMap<String, Arc<Cluster>>;

/// The registered Clusters of all tenants, by logical cluster, namespace and name.
///
/// Feed it a watch, and ask it for a tenant's [`view`](Self::view). It checks nobody's rights, and
/// keeps invalid Clusters too. To share it between threads, put it behind a lock.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub(crate) global: GlobalNamespace,
    live: Shelves,
    /// The list under way, which replaces `live` when it is done.
    relist: Option<Shelves>,
    is_synced: bool,
}

impl Catalog {
    /// An empty catalog.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the namespace that is part of every view.
    #[must_use]
    pub fn with_global_namespace(self, global: GlobalNamespace) -> Self {
        Self { global, ..self }
    }

    /// Takes one step of a watch, and returns the keys of the Clusters that it added, changed or
    /// removed, in order. A relist shows only when it is done, and then all at once.
    pub fn apply(&mut self, event: WatchEvent<Cluster>) -> Vec<ObjectKey> {
        match (event, &mut self.relist) {
            (WatchEvent::RelistApply(cluster, object), Some(relist)) => {
                relist.insert(&cluster, Arc::new(object));
            }
            (WatchEvent::Apply(cluster, object) | WatchEvent::RelistApply(cluster, object), _) => {
                let object = Arc::new(object);
                if let Some(relist) = &mut self.relist {
                    relist.insert(&cluster, Arc::clone(&object));
                }
                if self.live.insert(&cluster, Arc::clone(&object)).as_ref() != Some(&object) {
                    return vec![key_of(&cluster, &object)];
                }
            }
            (WatchEvent::Delete(cluster, object), relist) => {
                if let Some(relist) = relist {
                    relist.remove(&cluster, &object);
                }
                if self.live.remove(&cluster, &object).is_some() {
                    return vec![key_of(&cluster, &object)];
                }
            }
            (WatchEvent::RelistStart, relist) => *relist = Some(Shelves::default()),
            (WatchEvent::RelistDone, relist) => {
                if let Some(new) = relist.take() {
                    self.is_synced = true;
                    return std::mem::replace(&mut self.live, new).differences(&self.live);
                }
            }
            _ => {}
        }
        Vec::new()
    }

    /// Whether a list has ended. Until then a Cluster that is missing may only not have arrived.
    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    /// What the tenant of `namespace` sees: that namespace and the global one, both of `cluster`.
    pub fn view<'a>(&'a self, cluster: &ClusterName, namespace: &str) -> View<'a> {
        View::new(
            self.live.names(cluster, namespace),
            self.live.names(cluster, self.global.as_str()),
        )
    }

    /// One Cluster of any tenant.
    pub fn get(&self, cluster: &ClusterName, namespace: &str, name: &str) -> Option<&Cluster> {
        self.live.get(cluster, namespace, name)
    }

    /// The Clusters of all tenants, by logical cluster, then namespace, then name.
    pub fn iter(&self) -> impl Iterator<Item = (&ClusterName, &Cluster)> {
        self.live.iter()
    }

    /// How many Clusters there are.
    pub fn len(&self) -> usize {
        self.live.len
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.live.clusters.is_empty()
    }
}

fn key_of(cluster: &ClusterName, object: &Cluster) -> ObjectKey {
    ObjectKey::new(cluster.clone(), Some(object.namespace()), object.name())
}

/// Nested, so that a view finds its two namespaces without meeting any other. No map is left empty.
#[derive(Clone, Debug, Default)]
struct Shelves {
    clusters: BTreeMap<ClusterName, BTreeMap<String, Names>>,
    len: usize,
}

impl Shelves {
    fn names(&self, cluster: &ClusterName, namespace: &str) -> Option<(&str, &Names)> {
        let (namespace, names) = self.clusters.get(cluster)?.get_key_value(namespace)?;
        Some((namespace, names))
    }

    fn get(&self, cluster: &ClusterName, namespace: &str, name: &str) -> Option<&Cluster> {
        self.names(cluster, namespace)?.1.get(name).map(Arc::as_ref)
    }

    fn iter(&self) -> impl Iterator<Item = (&ClusterName, &Cluster)> {
        self.clusters.iter().flat_map(|(cluster, namespaces)| {
            namespaces.values().flat_map(Names::values).map(move |object| (cluster, &**object))
        })
    }

    fn insert(&mut self, cluster: &ClusterName, object: Arc<Cluster>) -> Option<Arc<Cluster>> {
        let namespaces = self.clusters.entry(cluster.clone()).or_default();
        let names = namespaces.entry(object.namespace().to_owned()).or_default();
        let old = names.insert(object.name().to_owned(), object);
        self.len += usize::from(old.is_none());
        old
    }

    fn remove(&mut self, cluster: &ClusterName, object: &Cluster) -> Option<Arc<Cluster>> {
        let namespaces = self.clusters.get_mut(cluster)?;
        let names = namespaces.get_mut(object.namespace())?;
        let old = names.remove(object.name())?;
        if names.is_empty() {
            namespaces.remove(object.namespace());
        }
        if namespaces.is_empty() {
            self.clusters.remove(cluster);
        }
        self.len -= 1;
        Some(old)
    }

    fn differences(&self, new: &Self) -> Vec<ObjectKey> {
        let changed = new.iter().filter(|&(cluster, object)| {
            self.get(cluster, object.namespace(), object.name()) != Some(object)
        });
        let gone = self.iter().filter(|&(cluster, object)| {
            new.get(cluster, object.namespace(), object.name()).is_none()
        });
        let mut keys: Vec<_> = changed.chain(gone).map(|(at, object)| key_of(at, object)).collect();
        keys.sort();
        keys
    }
}
