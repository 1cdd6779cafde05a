//! Collections that share their structure with earlier versions of themselves. A write copies only
//! the way to what it changes, so each can be published as a snapshot.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::ops::ControlFlow::{self, Continue};
use std::sync::{Arc, LazyLock};

use rpds::{HashTrieMapSync, RedBlackTreeMapSync};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::hash::{SecretHasher, secret_hasher};

pub(super) type Trie<K, V> = HashTrieMapSync<K, V, SharedHasher>;

/// Most workspaces have a handful of roles and subjects. One list of them is read with one cache
/// miss, where a trie takes four.
#[derive(Clone)]
pub(super) enum Map<K, V> {
    Few(Arc<[(K, V)]>),
    Many(Arc<Trie<K, V>>),
}

impl<K: Hash + Eq + Clone, V: Clone> Map<K, V> {
    #[inline]
    pub(super) fn get_key_value<Q>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        match self {
            Self::Few(few) => few.iter().find(|it| it.0.borrow() == key).map(|(k, v)| (k, v)),
            Self::Many(many) => many.get_key_value(key),
        }
    }

    #[inline]
    pub(super) fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value(key).map(|(_, value)| value)
    }

    pub(super) fn keys(&self) -> Box<dyn Iterator<Item = &K> + '_> {
        match self {
            Self::Few(few) => Box::new(few.iter().map(|(key, _)| key)),
            Self::Many(many) => Box::new(many.keys()),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Few(few) if few.is_empty())
    }

    /// Inserts, replaces or removes an entry.
    pub(super) fn set(&mut self, key: &K, value: Option<V>) {
        match (&mut *self, value) {
            (Self::Few(few), value) => {
                let others = few.iter().filter(|(own, _)| own != key).cloned();
                let all = others.chain(value.map(|value| (key.clone(), value)));
                *self = match few.len() < FEW {
                    true => Self::Few(all.collect()),
                    false => Self::Many(Arc::new(all.collect())),
                };
            }
            (Self::Many(many), Some(value)) => Arc::make_mut(many).insert_mut(key.clone(), value),
            (Self::Many(many), None) => {
                if Arc::make_mut(many).remove_mut(key) && many.is_empty() {
                    *self = Self::default();
                }
            }
        }
    }
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self::Few(Arc::default())
    }
}

/// One secret for all maps, which then need not carry it.
#[derive(Clone, Copy, Default)]
pub(super) struct SharedHasher;

impl BuildHasher for SharedHasher {
    type Hasher = <SecretHasher as BuildHasher>::Hasher;

    #[inline]
    fn build_hasher(&self) -> Self::Hasher {
        static HASHER: LazyLock<SecretHasher> = LazyLock::new(secret_hasher);
        HASHER.build_hasher()
    }
}

/// Named values, filed under keys.
#[derive(Clone)]
pub(super) struct Filed<V> {
    /// Under the empty key, which every question reads.
    unkeyed: Bag<V>,
    keyed: Map<SmolStr, Bag<V>>,
}

impl<V: Clone> Filed<V> {
    #[inline]
    pub(super) fn get(&self, key: &str) -> Option<&Bag<V>> {
        match key.is_empty() {
            true => Some(&self.unkeyed).filter(|bag| !bag.is_empty()),
            false => self.keyed.get(key),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unkeyed.is_empty() && self.keyed.is_empty()
    }

    /// `name` must not be under `key` yet.
    pub(super) fn insert(&mut self, key: &SmolStr, name: &SmolStr, value: V) {
        self.change(key, |bag| match bag.few.len() < FEW {
            true => bag.few.push((name.clone(), value)),
            false => bag.rest.insert_mut(name.clone(), value),
        });
    }

    pub(super) fn remove(&mut self, key: &SmolStr, name: &str) {
        self.change(key, |bag| {
            bag.few.retain(|(own, _)| own != name);
            bag.rest.remove_mut(name);
        });
    }

    fn change(&mut self, key: &SmolStr, change: impl FnOnce(&mut Bag<V>)) {
        if key.is_empty() {
            return change(&mut self.unkeyed);
        }
        let mut bag = self.keyed.get(key).cloned().unwrap_or_default();
        change(&mut bag);
        self.keyed.set(key, Some(bag).filter(|bag| !bag.is_empty()));
    }
}

impl<V> Default for Filed<V> {
    fn default() -> Self {
        Self { unkeyed: Bag::default(), keyed: Map::default() }
    }
}

const FEW: usize = 16;

/// The values under one key. The first few are kept apart, because walking a tree allocates.
#[derive(Clone)]
pub(super) struct Bag<V> {
    few: SmallVec<[(SmolStr, V); 1]>,
    rest: RedBlackTreeMapSync<SmolStr, V>,
}

impl<V> Default for Bag<V> {
    fn default() -> Self {
        Self { few: SmallVec::new(), rest: Default::default() }
    }
}

impl<V> Bag<V> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.few.is_empty() && self.rest.is_empty()
    }

    #[inline]
    pub(super) fn try_for_each<'a>(
        &'a self,
        mut visit: impl FnMut(&'a V) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.few.iter().try_for_each(|(_, value)| visit(value))?;
        if self.rest.is_empty() { Continue(()) } else { self.rest.values().try_for_each(visit) }
    }
}
