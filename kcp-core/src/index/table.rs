//! A concurrent map that knows which entries a relist has seen, and gives back the room of the deleted.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use foldhash::{SharedSeed, quality::SeedableRandomState};
use papaya::{Equivalent, Guard, ResizeMode};

type Map<K, V> = papaya::HashMap<K, Slot<V>, SeedableRandomState>;

struct Slot<V> {
    value: V,
    /// The relist in or after which it was last written. Only the writer uses it.
    seen: AtomicU32,
}

/// The readers' side.
pub(super) struct Table<K, V>(RwLock<Arc<Map<K, V>>>);

impl<K: Hash + Eq, V> Table<K, V> {
    #[inline]
    pub(super) fn get<Q>(&self, key: &Q) -> Option<V>
    where
        Q: Equivalent<K> + Hash + ?Sized,
        V: Clone,
    {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .pin()
            .get(key)
            .map(|slot| slot.value.clone())
    }

    pub(super) fn len(&self) -> usize {
        self.0.read().unwrap_or_else(PoisonError::into_inner).len()
    }
}

/// The writer's side.
pub(super) struct TableWriter<K, V> {
    shared: Arc<Table<K, V>>,
    map: Arc<Map<K, V>>,
    /// Replaced maps that a reader was still in. Dropping them here spares that reader the work.
    replaced: Vec<Arc<Map<K, V>>>,
    relist: u32,
    /// The most entries that `map` has held.
    peak: usize,
}

impl<K: Hash + Eq + Clone, V: Clone + PartialEq> TableWriter<K, V> {
    pub(super) fn new() -> Self {
        let map = Arc::new(new_map(0));
        let shared = Arc::new(Table(RwLock::new(Arc::clone(&map))));
        Self { shared, map, replaced: Vec::new(), relist: 0, peak: 0 }
    }

    pub(super) fn reader(&self) -> Arc<Table<K, V>> {
        Arc::clone(&self.shared)
    }

    pub(super) fn insert(&mut self, key: K, value: V) {
        let guard = self.map.guard();
        match self.map.get(&key, &guard) {
            Some(slot) if slot.value == value => slot.seen.store(self.relist, Relaxed),
            _ => {
                self.map.insert(key, Slot { value, seen: self.relist.into() }, &guard);
                guard.flush();
            }
        }
        drop(guard);
        self.peak = self.peak.max(self.map.len());
        self.tidy();
    }

    pub(super) fn remove<Q: Equivalent<K> + Hash + ?Sized>(&mut self, key: &Q) {
        let guard = self.map.guard();
        self.map.remove(key, &guard);
        guard.flush();
        drop(guard);
        self.tidy();
    }

    pub(super) fn start_relist(&mut self) {
        self.relist = self.relist.wrapping_add(1);
    }

    /// Removes all that has not been written since the relist began.
    pub(super) fn finish_relist(&mut self) {
        let guard = self.map.guard();
        self.map.retain(|_, slot| slot.seen.load(Relaxed) == self.relist, &guard);
        guard.flush();
        drop(guard);
        self.tidy();
    }

    /// papaya never shrinks on removal, so a map that is down to a quarter is replaced by a copy.
    fn tidy(&mut self) {
        let len = self.map.len();
        if len < self.peak.div_ceil(4) {
            let smaller = Arc::new(new_map(len));
            let copy = smaller.pin();
            for (key, Slot { value, seen }) in &self.map.pin() {
                let seen = seen.load(Relaxed).into();
                copy.insert(key.clone(), Slot { value: value.clone(), seen });
            }
            drop(copy);
            *self.shared.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&smaller);
            self.replaced.push(std::mem::replace(&mut self.map, smaller));
            self.peak = len;
        }
        self.replaced.retain(|map| Arc::strong_count(map) > 1);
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

/// Tenants choose the keys, so the seeds must be secret. foldhash's own come from addresses and the
/// time; std's come from the operating system's generator.
fn secret_hasher() -> SeedableRandomState {
    fn random() -> u64 {
        RandomState::new().hash_one(0u8)
    }
    static SHARED: LazyLock<SharedSeed> = LazyLock::new(|| SharedSeed::from_u64(random()));
    SeedableRandomState::with_seed(random(), &SHARED)
}
