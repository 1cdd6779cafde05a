//! Every object at one moment. A clone shares all of it, so a reader keeps one as long as it likes.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use kcp_core::api::{Result, StoredObject};
use kcp_core::json::JsonBuf;
use kcp_core::{
    ClusterName, Identity, ObjectKey, Status, discovery::ApiResource, lifecycle::Objects,
};
use rpds::{HashTrieMapSync, RedBlackTreeMapSync};

use super::accounts::Account;
use crate::draft::parse;
use crate::kinds::{KINDS, Kind};

#[derive(Clone)]
pub struct State {
    /// The version of the latest change.
    pub revision: u64,
    /// By [`Kind::index`].
    objects: Vec<RedBlackTreeMapSync<ObjectKey, Arc<StoredObject>>>,
    /// For each cluster and kind, the identity that each APIBinding gives it.
    pub(super) bound: RedBlackTreeMapSync<(ClusterName, usize, String), Identity>,
    /// Whom each cluster's objects count against, if not the cluster itself.
    pub(super) accounts: HashTrieMapSync<ClusterName, Account>,
    pub(super) usage: HashTrieMapSync<Account, u64>,
}

impl State {
    pub(super) fn new(revision: u64) -> Self {
        let objects = KINDS.iter().map(|_| RedBlackTreeMapSync::default()).collect();
        let (bound, accounts, usage) = Default::default();
        Self { revision, objects, bound, accounts, usage }
    }

    pub fn find(&self, kind: &Kind, key: &ObjectKey) -> Option<&Arc<StoredObject>> {
        self.objects[kind.index].get(key)
    }

    pub fn require(&self, kind: &Kind, key: &ObjectKey) -> Result<&Arc<StoredObject>> {
        self.find(kind, key).ok_or_else(|| Status::not_found(kind, key.name()).into())
    }

    /// A kind's objects in order: all, or those of one cluster, or of one of its namespaces.
    pub fn within<'a>(
        &'a self,
        kind: &Kind,
        (cluster, namespace): (Option<&'a ClusterName>, Option<&'a str>),
        after: Option<ObjectKey>,
    ) -> impl Iterator<Item = &'a Arc<StoredObject>> + use<'a> {
        let first = cluster.map(|cluster| ObjectKey::new(cluster.clone(), namespace, ""));
        let start = match (after, first) {
            (Some(after), first) if first.as_ref().is_none_or(|first| *first <= after) => {
                Excluded(after)
            }
            (_, first) => first.map_or(Unbounded, Included),
        };
        let is_within = move |key: &ObjectKey| {
            cluster.is_none_or(|it| {
                key.cluster() == it && namespace.is_none_or(|it| key.namespace() == Some(it))
            })
        };
        let objects = self.objects[kind.index].range((start, Unbounded));
        objects.take_while(move |(key, _)| is_within(key)).map(|(_, object)| object)
    }

    /// Stores or removes an object, and nothing that follows from it.
    pub(super) fn set(&mut self, kind: &Kind, key: &ObjectKey, object: Option<Arc<StoredObject>>) {
        match object {
            Some(object) => self.objects[kind.index].insert_mut(key.clone(), object),
            None => _ = self.objects[kind.index].remove_mut(key),
        }
    }

    /// The same, with what the state derives from it. Gives what was there.
    pub(super) fn replace(
        &mut self,
        kind: &Kind,
        key: &ObjectKey,
        new: Option<Arc<StoredObject>>,
    ) -> Option<Arc<StoredObject>> {
        let old = self.find(kind, key).cloned();
        self.charge(kind, key.cluster(), old.as_deref(), new.as_deref());
        if kind.kind() == "APIBinding" {
            self.note_binding(key, new.as_deref());
        }
        self.set(kind, key, new);
        old
    }
}

impl Objects for State {
    fn get(&self, resource: &ApiResource, key: &ObjectKey) -> Result<Option<JsonBuf>> {
        self.find(Kind::named(resource.kind())?, key).map(|object| parse(object)).transpose()
    }

    fn list(&self, resource: &ApiResource, cluster: &ClusterName) -> Result<Vec<JsonBuf>> {
        self.within(Kind::named(resource.kind())?, (Some(cluster), None), None)
            .map(|it| parse(it))
            .collect()
    }
}
