//! One table that several watches feed.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use smol_str::SmolStr;

use super::table::TableWriter;
use crate::{ClusterName, Relist, WatchEvent};

/// Who listed an object: a shard, or by default the host's own feed. It is one pointer wide.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Source(Option<Arc<SmolStr>>);

impl Source {
    pub(super) fn of_shard(name: &str) -> Self {
        Self(Some(Arc::new(name.into())))
    }

    pub(super) fn shard(&self) -> Option<&str> {
        self.0.as_deref().map(SmolStr::as_str)
    }
}

/// A row that knows its source.
pub(super) trait Listed: Clone + PartialEq {
    fn source(&self) -> &Source;
}

/// A key has a row from each source that lists it, and readers see one of them.
pub(super) struct Merged<K, V> {
    pub(super) table: TableWriter<K, V>,
    /// The rows that readers do not see. There are some only while a cluster moves.
    pub(super) spare: BTreeMap<K, Vec<V>>,
    relists: BTreeMap<Source, Relist<K, V>>,
}

impl<K: Hash + Ord + Clone, V: Listed> Merged<K, V> {
    pub(super) fn new() -> Self {
        Self { table: TableWriter::new(), spare: BTreeMap::new(), relists: BTreeMap::new() }
    }

    /// The edits of `source`'s rows that an event comes to.
    pub(super) fn edits<T>(
        &mut self,
        source: &Source,
        event: WatchEvent<T>,
        read: impl FnOnce(ClusterName, T) -> (K, V),
    ) -> Vec<(K, Option<V>)> {
        let Self { table, spare, relists } = self;
        let relist = relists.entry(source.clone()).or_insert_with(Relist::eager);
        relist.apply(event, read, || held(table, spare, source))
    }

    /// Forgets a source's list, and gives the keys of its rows, which are still to be removed.
    pub(super) fn forget(&mut self, source: &Source) -> Vec<K> {
        self.relists.remove(source);
        held(&self.table, &self.spare, source)
    }

    /// Lets `edit` change a key's rows, shows the one of the least `rank`, and says whether readers
    /// now see another.
    pub(super) fn update<R: Ord>(
        &mut self,
        key: &K,
        edit: impl FnOnce(&mut Vec<V>),
        rank: impl Fn(&V) -> R,
    ) -> bool {
        let before = self.table.get(key);
        let mut rows = self.spare.remove(key).unwrap_or_default();
        rows.extend(before.clone());
        edit(&mut rows);
        rows.sort_by_key(|row| std::cmp::Reverse(rank(row)));
        let after = rows.pop();
        if !rows.is_empty() {
            self.spare.insert(key.clone(), rows);
        }
        let changed = before != after;
        if changed {
            self.table.set(key, after);
        }
        changed
    }
}

/// The edit that puts `row` in the place of `source`'s.
pub(super) fn replace<V: Listed>(source: &Source, row: Option<V>) -> impl FnOnce(&mut Vec<V>) {
    move |rows| {
        rows.retain(|row| row.source() != source);
        rows.extend(row);
    }
}

fn held<K: Hash + Eq + Clone, V: Listed>(
    table: &TableWriter<K, V>,
    spare: &BTreeMap<K, Vec<V>>,
    source: &Source,
) -> Vec<K> {
    let mut keys = table.keys_where(|row| row.source() == source);
    let spare = spare.iter().filter(|(_, rows)| rows.iter().any(|row| row.source() == source));
    keys.extend(spare.map(|(key, _)| key.clone()));
    keys
}
