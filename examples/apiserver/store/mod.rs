//! One generic store for every kind. It is in memory and **not durable**: all is lost at exit.
//!
//! Objects are keyed by their resolved logical cluster, which is always an argument and never read
//! from an object. One lock guards everything, so a write and all that follows from it (the index, a
//! mount's status, a deleted subtree) are done before its client is answered.

mod exports;
mod homes;
mod mounts;
mod watch;
mod workspaces;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use bytes::Bytes;
use kcp_core::index::{Index, IndexWriter};
use kcp_core::resolve::TargetUrl;
use kcp_core::{ClusterName, FieldSelector, Identity, LabelSelector, ObjectKey, WorkspacePath};
use kcp_registry::GlobalNamespace;
use serde_json::Value;

pub use self::watch::Start;
pub use self::workspaces::Tenant;
pub use self::write::{Mode, Part};
use crate::draft::Draft;
use crate::errors::{self, Result};
use crate::kinds::{API_BINDING, Kind, NAMESPACE, WORKSPACE};

/// A handle to the one store.
#[derive(Clone)]
pub struct Store(Arc<RwLock<State>>);

impl Store {
    /// A store with only `root`, which has the registry's global namespace.
    ///
    /// `url` is the server's, and `history` is how many changes of each
    /// kind a watch can catch up on.
    pub fn new(url: TargetUrl, history: usize) -> Result<Self> {
        let mut state = State {
            url,
            history,
            revision: 0,
            collections: HashMap::new(),
            tenants: HashMap::new(),
            mounts: Default::default(),
            index: IndexWriter::new(),
        };
        let root = Tenant { path: WorkspacePath::root(), owner: None };
        state.add_cluster(&ClusterName::root(), root)?;
        let global = kcp_registry::manifests::namespace(&GlobalNamespace::default());
        state.create(&ClusterName::root(), Draft::new(&NAMESPACE, None, global)?, Mode::Trusted)?;
        state.index.mark_all_synced();
        Ok(Self(Arc::new(RwLock::new(state))))
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct State {
    url: TargetUrl,
    history: usize,
    /// Counts every change to every object. A `resourceVersion` is one of its values.
    revision: u64,
    collections: HashMap<&'static Kind, Collection>,
    tenants: HashMap<ClusterName, Tenant>,
    mounts: mounts::Mounts,
    index: IndexWriter,
}

/// The objects of one kind, of all tenants.
#[derive(Default)]
struct Collection {
    objects: BTreeMap<ObjectKey, Arc<Object>>,
    history: watch::History,
}

/// One version of a stored object.
pub struct Object {
    pub key: ObjectKey,
    pub value: Value,
    /// The same, written once for all who read it.
    pub json: Bytes,
    /// The export that its workspace has bound its resource to.
    identity: Option<Identity>,
}

/// Which objects a list or a watch is about.
pub struct Query {
    pub kind: &'static Kind,
    /// With none, those of every cluster.
    pub cluster: Option<ClusterName>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub identity: Option<Identity>,
    pub labels: LabelSelector,
    pub fields: FieldSelector,
}

impl Query {
    fn matches(&self, Object { key, value, identity, .. }: &Object) -> bool {
        let labels = &value["metadata"]["labels"];
        self.cluster.as_ref().is_none_or(|cluster| key.cluster() == cluster)
            && self.namespace.as_deref().is_none_or(|wanted| key.namespace() == Some(wanted))
            && self.name.as_deref().is_none_or(|name| key.name() == name)
            && (self.identity.is_none() || self.identity == *identity)
            && self.labels.matches_with(|label| labels[label].as_str())
            && self.fields.matches(value)
    }
}

impl State {
    /// The workspace tree, for resolution. It is read without this store's lock.
    pub fn index(&self) -> Index {
        self.index.reader()
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn find(&self, kind: &Kind, key: &ObjectKey) -> Option<&Arc<Object>> {
        self.collections.get(kind)?.objects.get(key)
    }

    pub fn get(&self, kind: &Kind, key: &ObjectKey) -> Result<Arc<Object>> {
        self.find(kind, key).cloned().ok_or_else(|| errors::not_found(kind, key.name()))
    }

    pub fn list(&self, query: &Query) -> Vec<Arc<Object>> {
        let matches = |object: &&Arc<Object>| query.matches(object);
        match (&query.cluster, self.collections.get(query.kind)) {
            (_, None) => Vec::new(),
            (None, Some(all)) => all.objects.values().filter(matches).cloned().collect(),
            (Some(cluster), _) => {
                let namespace = query.namespace.as_deref();
                self.within(query.kind, cluster, namespace).filter(matches).cloned().collect()
            }
        }
    }

    /// The objects of one cluster or namespace, at no cost for those of others.
    fn within<'a>(
        &'a self,
        kind: &Kind,
        cluster: &'a ClusterName,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        let first = ObjectKey::new(cluster.clone(), namespace, "");
        let from_first = self.collections.get(kind).map(|all| all.objects.range(first..));
        from_first.into_iter().flatten().map(|(_, object)| object).take_while(move |object| {
            object.key.cluster() == cluster
                && (namespace.is_none() || object.key.namespace() == namespace)
        })
    }

    fn object(&self, kind: &Kind, key: ObjectKey, value: Value) -> Arc<Object> {
        let (json, identity) = (value.to_string().into(), self.identity(kind, key.cluster()));
        Arc::new(Object { key, value, json, identity })
    }

    /// Stores a new version of an object. Every change comes through here or through `remove`.
    fn put(&mut self, kind: &'static Kind, key: ObjectKey, mut value: Value) -> Arc<Object> {
        self.revision += 1;
        value["metadata"]["resourceVersion"] = self.revision.to_string().into();
        let new = self.object(kind, key.clone(), value);
        let collection = self.collections.entry(kind).or_default();
        let old = collection.objects.insert(key.clone(), Arc::clone(&new));
        collection.history.record(self.revision, old.clone(), Some(Arc::clone(&new)), self.history);
        self.changed(kind, &key, old.as_deref(), Some(&new));
        new
    }

    /// Removes one object, and nothing that it holds.
    fn remove(&mut self, kind: &'static Kind, key: &ObjectKey) {
        let collection = self.collections.entry(kind).or_default();
        if let Some(old) = collection.objects.remove(key) {
            self.revision += 1;
            collection.history.record(self.revision, Some(Arc::clone(&old)), None, self.history);
            self.changed(kind, key, Some(&old), None);
        }
    }

    fn changed(
        &mut self,
        kind: &'static Kind,
        key: &ObjectKey,
        old: Option<&Object>,
        new: Option<&Object>,
    ) {
        if *kind == WORKSPACE {
            self.workspace_changed(key, old, new);
        } else {
            self.mount_object_changed(kind, key, new);
        }
        if *kind == API_BINDING {
            self.rebind(key.cluster());
        }
    }
}
