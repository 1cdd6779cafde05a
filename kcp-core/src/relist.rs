use std::collections::HashMap;
use std::hash::Hash;

use crate::{ClusterName, WatchEvent};

/// Turns the events of one watch, relists included, into plain edits of a store that the caller keeps.
///
/// A list takes effect whole, at its end, unless this is [`eager`](Self::eager). An unfinished list
/// removes nothing, and an event that comes during a list is not undone by that list's end.
///
/// ```
/// use std::collections::HashMap;
/// use kcp_core::{ClusterName, Relist, WatchEvent};
///
/// let (mut store, mut relist) = (HashMap::from([("old", 1)]), Relist::new());
/// let listed = WatchEvent::RelistApply(ClusterName::root(), ("new", 2));
/// for event in [WatchEvent::RelistStart, listed, WatchEvent::RelistDone] {
///     for (key, value) in relist.apply(event, |_cluster, pair| pair, || store.keys().copied()) {
///         match value {
///             Some(value) => store.insert(key, value),
///             None => store.remove(key),
///         };
///     }
/// }
/// assert_eq!(store, HashMap::from([("new", 2)]));
/// assert!(relist.is_synced());
/// ```
#[derive(Clone, Debug)]
pub struct Relist<K, V> {
    /// The keys of the list under way, each with its value unless that has been handed out.
    listed: Option<HashMap<K, Option<V>>>,
    is_eager: bool,
    is_synced: bool,
}

impl<K, V> Relist<K, V> {
    /// A watch that has not been listed yet.
    pub fn new() -> Self {
        Self { listed: None, is_eager: false, is_synced: false }
    }

    /// Like [`new`](Self::new), but each listed object takes effect as it comes, and only the
    /// removals wait for the end.
    pub fn eager() -> Self {
        Self { is_eager: true, ..Self::new() }
    }

    /// Whether a list has ended, or [`mark_synced`](Self::mark_synced) was called. It then stays so.
    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    /// Says that no first list is to be waited for.
    pub fn mark_synced(&mut self) {
        self.is_synced = true;
    }

    /// Whether a list has begun and not ended. The store may be out of date meanwhile.
    pub fn is_relisting(&self) -> bool {
        self.listed.is_some()
    }
}

impl<K: Hash + Eq + Clone, V> Relist<K, V> {
    /// Takes one event, and gives the edits to make now: a key with its value, or with `None` to
    /// remove it. No key comes twice, and removals come last. An edit may change nothing.
    ///
    /// `read` gives an object's key and what the store keeps of it. `held` gives the keys that the
    /// store has from this watch, and is called only at the end of a list.
    #[must_use]
    pub fn apply<T, I: IntoIterator<Item = K>>(
        &mut self,
        event: WatchEvent<T>,
        read: impl FnOnce(ClusterName, T) -> (K, V),
        held: impl FnOnce() -> I,
    ) -> Vec<(K, Option<V>)> {
        match (event, &mut self.listed) {
            (WatchEvent::RelistStart, listed) => {
                *listed = Some(HashMap::new());
                Vec::new()
            }
            (WatchEvent::RelistApply(cluster, object), Some(listed)) if !self.is_eager => {
                let (key, value) = read(cluster, object);
                listed.insert(key, Some(value));
                Vec::new()
            }
            (
                WatchEvent::Apply(cluster, object) | WatchEvent::RelistApply(cluster, object),
                listed,
            ) => {
                let (key, value) = read(cluster, object);
                if let Some(listed) = listed {
                    listed.insert(key.clone(), None);
                }
                vec![(key, Some(value))]
            }
            (WatchEvent::Delete(cluster, object), listed) => {
                let (key, _) = read(cluster, object);
                if let Some(listed) = listed {
                    listed.remove(&key);
                }
                vec![(key, None)]
            }
            (WatchEvent::RelistDone, listed) => {
                let Some(listed) = listed.take() else { return Vec::new() };
                self.is_synced = true;
                let gone = held().into_iter().filter(|key| !listed.contains_key(key));
                let gone = Vec::from_iter(gone.map(|key| (key, None)));
                listed.into_iter().filter(|(_, value)| value.is_some()).chain(gone).collect()
            }
        }
    }
}

impl<K, V> Default for Relist<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use WatchEvent::{Apply, Delete, RelistApply, RelistDone, RelistStart};

    type Pair = (char, u8);

    /// The sorted edits of each event, for a store that holds `a` and `b` throughout.
    fn edits(mut relist: Relist<char, u8>, events: Vec<WatchEvent<Pair>>) -> Vec<String> {
        let each = events.into_iter().map(|event| {
            let mut edits = relist.apply(event, |_, pair| pair, || ['a', 'b']);
            edits.sort();
            let show = |(key, value): (char, Option<u8>)| match value {
                Some(value) => format!("{key}{value}"),
                None => format!("-{key}"),
            };
            edits.into_iter().map(show).collect()
        });
        each.collect()
    }

    const ROOT: ClusterName = ClusterName::root();

    #[test]
    fn a_list_takes_effect_at_its_end_unless_it_is_eager() {
        let events = vec![RelistStart, RelistApply(ROOT, ('a', 1)), RelistDone];
        assert_eq!(edits(Relist::new(), events.clone()), ["", "", "a1-b"]);
        assert_eq!(edits(Relist::eager(), events), ["", "a1", "-b"]);
    }

    #[test]
    fn the_end_of_a_list_does_not_undo_what_came_during_it() {
        let events = vec![
            RelistStart,
            RelistApply(ROOT, ('a', 1)),
            RelistApply(ROOT, ('c', 1)),
            Apply(ROOT, ('a', 2)),
            Apply(ROOT, ('b', 2)),
            Delete(ROOT, ('c', 0)),
            RelistDone,
        ];
        assert_eq!(edits(Relist::new(), events), ["", "", "", "a2", "b2", "-c", ""]);
    }

    #[test]
    fn an_abandoned_list_and_a_stray_end_do_nothing() {
        let events =
            vec![RelistDone, RelistStart, RelistApply(ROOT, ('a', 1)), RelistStart, RelistDone];
        assert_eq!(edits(Relist::new(), events), ["", "", "", "", "-a-b"]);
    }
}
