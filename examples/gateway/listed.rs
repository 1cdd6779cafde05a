//! A map that follows a watch through its relists.

use std::collections::BTreeMap;

/// Each entry remembers the last list that it was seen in.
pub struct Listed<K, V> {
    entries: BTreeMap<K, (u64, V)>,
    list: u64,
}

impl<K, V> Default for Listed<K, V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), list: 0 }
    }
}

impl<K: Ord + Clone, V> Listed<K, V> {
    pub fn start_relist(&mut self) {
        self.list += 1;
    }

    /// The keys that have not been inserted since the relist started.
    pub fn unseen(&self) -> Vec<K> {
        let stale = self.entries.iter().filter(|(_, (list, _))| *list != self.list);
        stale.map(|(key, _)| key.clone()).collect()
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.entries.insert(key, (self.list, value));
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.entries.remove(key).map(|(_, value)| value)
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(_, value)| value)
    }

    /// A change in place does not count as being seen.
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key).map(|(_, value)| value)
    }

    /// The entries from `first` on, in order.
    pub fn starting_at(&self, first: K) -> impl Iterator<Item = (&K, &V)> {
        self.entries.range(first..).map(|(key, (_, value))| (key, value))
    }
}
