//! Remembers answers briefly, in bounded memory.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

/// The hash of a question, so that no token is kept and every entry has one size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key([u8; 32]);

impl Key {
    pub fn of(question: &[u8]) -> Self {
        Self(Sha256::digest(question).into())
    }

    /// A number below `lanes` that equal keys share.
    pub fn lane(&self, lanes: usize) -> usize {
        usize::from(self.0[0]) % lanes
    }
}

/// Two generations: when the young one is full or old enough, the other is dropped whole. So no
/// call scans for what to evict, and a read changes nothing.
pub struct Cache<V> {
    capacity: usize,
    lifetime: Duration,
    generations: RwLock<Generations<V>>,
}

struct Generations<V> {
    young: HashMap<Key, (Instant, V)>,
    old: HashMap<Key, (Instant, V)>,
    since: Instant,
}

impl<V: Clone> Cache<V> {
    pub fn new(capacity: usize, lifetime: Duration) -> Self {
        let empty =
            Generations { young: HashMap::new(), old: HashMap::new(), since: Instant::now() };
        Self { capacity, lifetime, generations: RwLock::new(empty) }
    }

    pub fn get(&self, key: &Key, now: Instant) -> Option<V> {
        let generations = self.generations.read().unwrap_or_else(PoisonError::into_inner);
        let (asked, value) = generations.young.get(key).or_else(|| generations.old.get(key))?;
        (now.duration_since(*asked) < self.lifetime).then(|| value.clone())
    }

    /// Keeps an answer. Its age counts from when it was `asked`, since it may be that stale.
    pub fn insert(&self, key: Key, value: V, asked: Instant) {
        let mut generations = self.generations.write().unwrap_or_else(PoisonError::into_inner);
        if generations.young.len() >= self.capacity / 2
            || asked.duration_since(generations.since) >= self.lifetime
        {
            generations.old = std::mem::take(&mut generations.young);
            generations.since = asked;
        }
        generations.young.insert(key, (asked, value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: Duration = Duration::from_secs(10);

    #[test]
    fn an_answer_lasts_its_lifetime_and_no_longer() {
        let (cache, key, start) = (Cache::new(8, LIFETIME), Key::of(b"token"), Instant::now());
        cache.insert(key, "alice", start);
        assert_eq!(cache.get(&key, start + LIFETIME - Duration::from_millis(1)), Some("alice"));
        assert_eq!(cache.get(&key, start + LIFETIME), None);
        assert_eq!(cache.get(&Key::of(b"other"), start), None);
    }

    #[test]
    fn a_full_cache_forgets_its_oldest_answers() {
        let (cache, now) = (Cache::new(8, LIFETIME), Instant::now());
        for n in 0..100 {
            cache.insert(Key::of(&[n]), n, now);
        }
        let kept: Vec<u8> = (0..100).filter_map(|n| cache.get(&Key::of(&[n]), now)).collect();
        assert_eq!(kept, Vec::from_iter(92..100));
    }
}
