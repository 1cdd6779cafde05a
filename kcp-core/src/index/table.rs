//! A concurrent map that knows which entries a relist has seen, and gives back the room of the deleted.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arc_swap::ArcSwap;
use papaya::{Equivalent, Guard, HashMapRef, LocalGuard, ResizeMode};

use super::key::{SecretHasher, secret_hasher};

type Map<K, V> = papaya::HashMap<K, Slot<V>, SecretHasher>;

struct Slot<V> {
    value: V,
    /// The relist in or after which it was last written. Only the writer uses it.
    seen: AtomicU32,
}

/// The readers' side.
pub(super) struct Table<K, V>(ArcSwap<Map<K, V>>);

/// A live view of a table. What it lends is not freed until it is dropped.
pub(super) struct Pinned<'a, K, V>(HashMapRef<'a, K, Slot<V>, SecretHasher, LocalGuard<'a>>);

impl<K: Hash + Eq, V> Table<K, V> {
    #[inline]
    pub(super) fn read<R>(&self, read: impl FnOnce(&Pinned<'_, K, V>) -> R) -> R {
        read(&Pinned(self.0.load().pin()))
    }

    pub(super) fn len(&self) -> usize {
        self.0.load().len()
    }
}

impl<K: Hash + Eq, V> Pinned<'_, K, V> {
    #[inline]
    pub(super) fn get<Q: Equivalent<K> + Hash + ?Sized>(&self, key: &Q) -> Option<&V> {
        self.0.get(key).map(|slot| &slot.value)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, slot)| (key, &slot.value))
    }
}

/// The writer's side.
pub(super) struct TableWriter<K, V> {
    shared: Arc<Table<K, V>>,
    map: Arc<Map<K, V>>,
    /// Replaced maps that a reader was still in. Dropping them here spares that reader the work.
    replaced: Vec<Arc<Map<K, V>>>,
    relist: u32,
    writes: u8,
    /// The most entries that `map` has held.
    peak: usize,
}

impl<K: Hash + Eq + Clone, V: Clone + PartialEq> TableWriter<K, V> {
    pub(super) fn new() -> Self {
        let map = Arc::new(new_map(0));
        let shared = Arc::new(Table(ArcSwap::new(Arc::clone(&map))));
        Self { shared, map, replaced: Vec::new(), relist: 0, writes: 0, peak: 0 }
    }

    pub(super) fn reader(&self) -> Arc<Table<K, V>> {
        Arc::clone(&self.shared)
    }

    pub(super) fn get<Q: Equivalent<K> + Hash + ?Sized>(&self, key: &Q) -> Option<V> {
        Pinned(self.map.pin()).get(key).cloned()
    }

    /// Returns whether another value was there.
    pub(super) fn insert(&mut self, key: K, value: V) -> bool {
        let seen = self.relist;
        self.write(|map, guard| match map.get(&key, guard) {
            Some(slot) if slot.value == value => {
                slot.seen.store(seen, Relaxed);
                false
            }
            _ => map.insert(key, Slot { value, seen: seen.into() }, guard).is_some(),
        })
    }

    pub(super) fn remove<Q: Equivalent<K> + Hash + ?Sized>(&mut self, key: &Q) -> Option<V> {
        self.write(|map, guard| map.remove(key, guard).map(|slot| slot.value.clone()))
    }

    pub(super) fn start_relist(&mut self) {
        self.relist = self.relist.wrapping_add(1);
    }

    /// Removes all that has not been written since the relist began, and returns whether there was any.
    pub(super) fn finish_relist(&mut self) -> bool {
        let (relist, before) = (self.relist, self.map.len());
        self.write(|map, guard| map.retain(|_, slot| slot.seen.load(Relaxed) == relist, guard));
        self.map.len() < before
    }

    fn write<R>(&mut self, write: impl FnOnce(&Map<K, V>, &LocalGuard<'_>) -> R) -> R {
        let guard = self.map.guard();
        let result = write(&self.map, &guard);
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
        result
    }

    /// papaya does not shrink on removal, so the map is replaced by a copy.
    fn shrink(&mut self) {
        self.peak = self.map.len();
        let smaller = Arc::new(new_map(self.peak));
        let copy = smaller.pin();
        for (key, Slot { value, seen }) in &self.map.pin() {
            let seen = seen.load(Relaxed).into();
            copy.insert(key.clone(), Slot { value: value.clone(), seen });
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
