use std::collections::BTreeMap;

use kcp_core::{ClusterName, ObjectKey, Relist, WatchEvent};

use crate::view::{Names, Shelf, View};
use crate::{Cluster, GlobalNamespace};

/// The registered Clusters of all tenants, by logical cluster, namespace and name.
///
/// Feed it a watch, and ask it for a tenant's [`view`](Self::view). It checks nobody's rights, and
/// keeps invalid Clusters too. To share it between threads, put it behind a lock.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub(crate) global: GlobalNamespace,
    clusters: Shelves,
    len: usize,
    relist: Relist<ObjectKey, Cluster>,
}

/// Nested, so that a view finds its two namespaces without meeting any other. No map is left empty.
type Shelves = BTreeMap<ClusterName, BTreeMap<String, Names>>;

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
        let read = |cluster, object: Cluster| (key_of(&cluster, &object), object);
        let held = || all(&self.clusters).map(|(cluster, object)| key_of(cluster, object));
        let mut edits = self.relist.apply(event, read, held);
        edits.sort_by(|(a, _), (b, _)| a.cmp(b));
        let changed = edits.into_iter().filter_map(|(key, object)| {
            let is_change = match object {
                Some(object) => self.insert(key.cluster(), object),
                None => self.remove(&key).is_some(),
            };
            is_change.then_some(key)
        });
        changed.collect()
    }

    /// Whether a list has ended. Until then a Cluster that is missing may only not have arrived.
    pub fn is_synced(&self) -> bool {
        self.relist.is_synced()
    }

    /// What the tenant of `namespace` sees: that namespace and the global one, both of `cluster`.
    pub fn view<'a>(&'a self, cluster: &ClusterName, namespace: &str) -> View<'a> {
        View::new(self.names(cluster, namespace), self.names(cluster, self.global.as_str()))
    }

    /// One Cluster of any tenant.
    pub fn get(&self, cluster: &ClusterName, namespace: &str, name: &str) -> Option<&Cluster> {
        self.names(cluster, namespace)?.1.get(name).map(Box::as_ref)
    }

    /// The Clusters of all tenants, by logical cluster, then namespace, then name.
    pub fn iter(&self) -> impl Iterator<Item = (&ClusterName, &Cluster)> {
        all(&self.clusters)
    }

    /// How many Clusters there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.clusters.is_empty()
    }

    fn names(&self, cluster: &ClusterName, namespace: &str) -> Shelf<'_> {
        let (namespace, names) = self.clusters.get(cluster)?.get_key_value(namespace)?;
        Some((namespace, names))
    }

    /// Says whether that changed anything.
    fn insert(&mut self, cluster: &ClusterName, object: Cluster) -> bool {
        let namespaces = self.clusters.entry(cluster.clone()).or_default();
        let names = namespaces.entry(object.namespace().to_owned()).or_default();
        let is_change = names.get(object.name()).map(Box::as_ref) != Some(&object);
        self.len += usize::from(names.insert(object.name().to_owned(), object.into()).is_none());
        is_change
    }

    fn remove(&mut self, key: &ObjectKey) -> Option<Box<Cluster>> {
        let (namespaces, namespace) = (self.clusters.get_mut(key.cluster())?, key.namespace()?);
        let names = namespaces.get_mut(namespace)?;
        let old = names.remove(key.name())?;
        if names.is_empty() {
            namespaces.remove(namespace);
        }
        if namespaces.is_empty() {
            self.clusters.remove(key.cluster());
        }
        self.len -= 1;
        Some(old)
    }
}

fn all(shelves: &Shelves) -> impl Iterator<Item = (&ClusterName, &Cluster)> {
    shelves.iter().flat_map(|(cluster, namespaces)| {
        namespaces.values().flat_map(Names::values).map(move |object| (cluster, &**object))
    })
}

fn key_of(cluster: &ClusterName, object: &Cluster) -> ObjectKey {
    ObjectKey::new(cluster.clone(), Some(object.namespace()), object.name())
}
