//! A concurrent map with one writer, which gives back the room of the deleted.

use std::hash::Hash;
use std::sync::Arc;

use arc_swap::ArcSwap;
use papaya::{Guard, HashMapRef, LocalGuard, ResizeMode};

use crate::hash::{SecretHasher, secret_hasher};

type Map<K, V> = papaya::HashMap<K, V, SecretHasher>;

/// The readers' side.
pub(super) struct Table<K, V>(ArcSwap<Map<K, V>>);

/// A live view of a table. What it lends is not freed until it is dropped.
pub(super) type Pinned<'a, K, V> = HashMapRef<'a, K, V, SecretHasher, LocalGuard<'a>>;

impl<K: Hash + Eq, V> Table<K, V> {
    #[inline]
    pub(super) fn read<R>(&self, read: impl FnOnce(&Pinned<'_, K, V>) -> R) -> R {
        read(&self.0.load().pin())
    }

    pub(super) fn len(&self) -> usize {
        self.0.load().len()
    }
}

/// The writer's side.
pub(super) struct TableWriter<K, V> {
    shared: Arc<Table<K, V>>,
    map: Arc<Map<K, V>>,
    /// Replaced maps that a reader was still in. Dropping them here spares that reader the work.
    replaced: Vec<Arc<Map<K, V>>>,
    writes: u8,
    /// The most entries that `map` has held.
    peak: usize,
}

impl<K: Hash + Eq + Clone, V: Clone> TableWriter<K, V> {
    pub(super) fn new() -> Self {
        let map = Arc::new(new_map(0));
        let shared = Arc::new(Table(ArcSwap::new(Arc::clone(&map))));
        Self { shared, map, replaced: Vec::new(), writes: 0, peak: 0 }
    }

    pub(super) fn reader(&self) -> Arc<Table<K, V>> {
        Arc::clone(&self.shared)
    }

    pub(super) fn get(&self, key: &K) -> Option<V> {
        self.map.pin().get(key).cloned()
    }

    pub(super) fn keys_where(&self, wanted: impl Fn(&V) -> bool) -> Vec<K> {
        self.map
            .pin()
            .iter()
            .filter(|(_, value)| wanted(value))
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// Inserts, replaces or removes an entry.
    pub(super) fn set(&mut self, key: &K, value: Option<V>) {
        let guard = self.map.guard();
        match value {
            Some(value) => self.map.insert(key.clone(), value, &guard),
            None => self.map.remove(key, &guard),
        };
        // An outgrown table would wait for a batch of other garbage, which pure growth never makes.
        // A flush is a barrier for every thread, so only one write in 256 has one.
        self.writes = self.writes.wrapping_add(1);
        if self.writes == 0 {
            guard.flush();
        }
        drop(guard);

        self.peak = self.peak.max(self.map.len());
        if self.map.len() < self.peak.div_ceil(4) {
            self.shrink();
        }
        self.replaced.retain(|map| Arc::strong_count(map) > 1);
    }

    /// papaya does not shrink on removal, so the map is replaced by a copy.
    fn shrink(&mut self) {
        self.peak = self.map.len();
        let smaller = Arc::new(new_map(self.peak));
        let copy = smaller.pin();
        for (key, value) in &self.map.pin() {
            copy.insert(key.clone(), value.clone());
        }
        drop(copy);
        self.shared.0.store(Arc::clone(&smaller));
        self.replaced.push(std::mem::replace(&mut self.map, smaller));
    }
}

fn new_map<K, V>(capacity: usize) -> Map<K, V> {
    // An incremental resize would stop half way when events do, and keep both tables. In this mode
    // only the writer waits.
    papaya::HashMap::builder()
        .hasher(secret_hasher())
        .capacity(capacity)
        .resize_mode(ResizeMode::Blocking)
        .build()
}
