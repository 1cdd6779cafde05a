//! Collections that share their structure with earlier versions of themselves. A write copies only
//! the way to what it changes, so each can be published as a snapshot.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use rpds::{HashTrieMapSync, RedBlackTreeMapSync};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::hash::{SecretHasher, secret_hasher};

pub(super) type Map<K, V> = HashTrieMapSync<K, V, SharedHasher>;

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
pub(super) struct Filed<V>(RedBlackTreeMapSync<SmolStr, Bag<V>>);

impl<V: Clone> Filed<V> {
    #[inline]
    pub(super) fn get(&self, key: &str) -> Option<&Bag<V>> {
        self.0.get(key)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `name` must not be under `key` yet.
    pub(super) fn insert(&mut self, key: &SmolStr, name: &SmolStr, value: V) {
        if !self.0.contains_key(key) {
            self.0.insert_mut(key.clone(), Bag { few: SmallVec::new(), rest: Default::default() });
        }
        match self.0.get_mut(key) {
            Some(bag) if bag.few.len() < FEW => bag.few.push((name.clone(), value)),
            Some(bag) => bag.rest.insert_mut(name.clone(), value),
            None => {}
        }
    }

    pub(super) fn remove(&mut self, key: &str, name: &str) {
        let Some(bag) = self.0.get_mut(key) else { return };
        bag.few.retain(|(own, _)| own != name);
        bag.rest.remove_mut(name);
        if bag.few.is_empty() && bag.rest.is_empty() {
            self.0.remove_mut(key);
        }
    }
}

impl<V> Default for Filed<V> {
    fn default() -> Self {
        Self(Default::default())
    }
}

const FEW: usize = 16;

/// The values under one key. The first few are kept apart, because walking a tree allocates.
#[derive(Clone)]
pub(super) struct Bag<V> {
    few: SmallVec<[(SmolStr, V); 1]>,
    rest: RedBlackTreeMapSync<SmolStr, V>,
}

impl<V> Bag<V> {
    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &V> {
        let rest = (!self.rest.is_empty()).then(|| self.rest.values());
        self.few.iter().map(|(_, value)| value).chain(rest.into_iter().flatten())
    }
}
