//! Which key runs next. There is no I/O here.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use kcp_core::{ClusterName, ObjectKey};
use tokio::time::Instant;

/// One key may run this often in a row, and then once in each interval. So two controllers that
/// undo each other's writes do so slowly.
const BURST: u32 = 10;
const INTERVAL: Duration = Duration::from_millis(500);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// Keeps a requeue from overflowing the clock.
const LONGEST_DELAY: Duration = Duration::from_secs(365 * 24 * 60 * 60);

type Namespace = (ClusterName, Option<String>);

pub(super) struct Schedule<K> {
    entries: BTreeMap<K, Entry>,
    timers: BTreeSet<(Instant, K)>,
    ready: BTreeMap<Namespace, VecDeque<K>>,
    /// The namespace that was served last.
    cursor: Option<Namespace>,
    by_namespace: HashMap<Namespace, usize>,
    by_cluster: HashMap<ClusterName, usize>,
    pub(super) running: usize,
    pub(super) is_paused: bool,
}

struct Entry {
    stage: Stage,
    failures: u32,
    /// When all of its burst is back.
    rested: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// It is kept until then, only for its rate.
    Resting(Instant),
    Due(Instant),
    Ready,
    Running {
        again: bool,
    },
}

impl<K: AsRef<ObjectKey> + Clone + Ord> Schedule<K> {
    pub(super) fn new() -> Self {
        let (entries, timers, ready, by_namespace, by_cluster) = Default::default();
        Self {
            entries,
            timers,
            ready,
            cursor: None,
            by_namespace,
            by_cluster,
            running: 0,
            is_paused: false,
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running == 0 && self.ready.is_empty()
    }

    pub(super) fn add(&mut self, key: K, now: Instant) {
        self.add_at(key, now, now);
    }

    fn add_at(&mut self, key: K, wanted: Instant, now: Instant) {
        let new = Entry { stage: Stage::Resting(now), failures: 0, rested: now };
        let entry = self.entries.entry(key.clone()).or_insert(new);
        let due =
            entry.rested.checked_sub(INTERVAL * (BURST - 1)).map_or(wanted, |it| it.max(wanted));
        match entry.stage {
            Stage::Running { .. } => return entry.stage = Stage::Running { again: true },
            Stage::Ready => return,
            Stage::Due(at) if at <= due => return,
            Stage::Due(at) | Stage::Resting(at) => self.timers.remove(&(at, key.clone())),
        };
        if due <= now {
            entry.stage = Stage::Ready;
            self.ready.entry(namespace(&key)).or_default().push_back(key);
        } else {
            entry.stage = Stage::Due(due);
            self.timers.insert((due, key));
        }
    }

    /// Moves on the keys whose time has come, and says when the next one's does.
    pub(super) fn advance(&mut self, now: Instant) -> Option<Instant> {
        while self.timers.first()?.0 <= now {
            let (_, key) = self.timers.pop_first()?;
            match self.entries.get_mut(&key) {
                Some(Entry { stage: stage @ Stage::Due(_), .. }) => {
                    *stage = Stage::Ready;
                    self.ready.entry(namespace(&key)).or_default().push_back(key);
                }
                _ => drop(self.entries.remove(&key)),
            }
        }
        self.timers.first().map(|(at, _)| *at)
    }

    /// Namespaces take turns. One has an eighth of `concurrency` at most, and one cluster half, so
    /// that a tenant whose work hangs leaves room for the others.
    pub(super) fn take(&mut self, concurrency: usize, now: Instant) -> Option<K> {
        if self.is_paused || self.running >= concurrency {
            return None;
        }
        let is_below = |count: Option<&usize>, limit| count.is_none_or(|&count| count < limit);
        let has_room = |it: &&Namespace| {
            is_below(self.by_namespace.get(*it), concurrency.div_ceil(8))
                && is_below(self.by_cluster.get(&it.0), concurrency.div_ceil(2))
        };
        let after = self.ready.range((self.cursor.as_ref().map_or(Unbounded, Excluded), Unbounded));
        let next = after.chain(&self.ready).map(|(it, _)| it).find(has_room)?.clone();
        let keys = self.ready.get_mut(&next)?;
        let key = keys.pop_front()?;
        if keys.is_empty() {
            self.ready.remove(&next);
        }
        *self.by_cluster.entry(next.0.clone()).or_default() += 1;
        *self.by_namespace.entry(next.clone()).or_default() += 1;
        (self.cursor, self.running) = (Some(next), self.running + 1);
        let entry = self.entries.get_mut(&key)?;
        (entry.stage, entry.rested) =
            (Stage::Running { again: false }, entry.rested.max(now) + INTERVAL);
        Some(key)
    }

    /// Ends a run that asked to be repeated after a while, or failed. Gives the delay until the next.
    pub(super) fn finish(
        &mut self,
        key: K,
        outcome: Result<Option<Duration>, ()>,
        now: Instant,
    ) -> Option<Duration> {
        let within = namespace(&key);
        release(&mut self.by_cluster, within.0.clone());
        release(&mut self.by_namespace, within);
        self.running -= 1;
        let entry = self.entries.get_mut(&key)?;
        let retry = FIRST_RETRY.saturating_mul(1 << entry.failures.min(16)).min(LONGEST_RETRY);
        entry.failures = if outcome.is_ok() { 0 } else { entry.failures.saturating_add(1) };
        let delay = match entry.stage {
            Stage::Running { again: true } => Some(Duration::ZERO),
            _ => outcome.unwrap_or(Some(retry)),
        };
        entry.stage = Stage::Resting(entry.rested);
        self.timers.insert((entry.rested, key.clone()));
        delay.inspect(|&delay| self.add_at(key, now + delay.min(LONGEST_DELAY), now))
    }
}

fn namespace(key: &impl AsRef<ObjectKey>) -> Namespace {
    (key.as_ref().cluster().clone(), key.as_ref().namespace().map(Into::into))
}

fn release<T: std::hash::Hash + Eq>(counts: &mut HashMap<T, usize>, key: T) {
    if let Some(count) = counts.remove(&key).filter(|&count| count > 1) {
        counts.insert(key, count - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> ObjectKey {
        let [cluster, namespace, name] = Vec::from_iter(text.split('/')).try_into().unwrap();
        ObjectKey::new(cluster.parse().unwrap(), Some(namespace), name)
    }

    #[test]
    fn work_that_hangs_leaves_room_for_other_namespaces_and_clusters() {
        let (mut schedule, now) = (Schedule::new(), Instant::now());
        let mut started = |keys: Vec<String>| {
            keys.iter().for_each(|text| schedule.add(key(text), now));
            std::iter::from_fn(|| schedule.take(16, now)).count()
        };
        assert_eq!(started((0..100).map(|n| format!("a/stuck/{n}")).collect()), 2);
        assert_eq!(started(vec!["a/other/x".into()]), 1);
        assert_eq!(started((0..100).map(|n| format!("a/n{n}/x")).collect()), 5);
        assert_eq!(started(vec!["b/stuck/x".into()]), 1);
    }

    #[test]
    fn a_key_that_always_changes_runs_at_a_bounded_rate_and_is_then_forgotten() {
        let (mut schedule, start, mut runs) = (Schedule::new(), Instant::now(), 0);
        for now in (0..5000).map(|ms| start + Duration::from_millis(ms)) {
            schedule.add(key("a/n/x"), now);
            schedule.advance(now);
            if let Some(taken) = schedule.take(16, now) {
                schedule.add(key("a/n/x"), now);
                assert_eq!(schedule.take(16, now), None, "it never runs beside itself");
                schedule.finish(taken, Ok(None), now);
                runs += 1;
            }
        }
        assert_eq!(runs, 19);
        let later = start + Duration::from_secs(60);
        schedule.advance(later);
        let last = schedule.take(16, later).unwrap();
        schedule.finish(last, Ok(None), later);
        assert!(schedule.advance(later + INTERVAL).is_none() && schedule.entries.is_empty());
    }

    #[test]
    fn failures_back_off_until_a_success() {
        let (mut schedule, mut now) = (Schedule::new(), Instant::now());
        schedule.add(key("a/n/x"), now);
        let delays =
            [Err(()), Err(()), Err(()), Ok(Some(Duration::from_secs(9))), Err(())].map(|outcome| {
                let taken = schedule.take(1, now).unwrap();
                let delay = schedule.finish(taken, outcome, now).unwrap();
                assert_eq!(schedule.advance(now), Some(now + delay));
                now += delay;
                schedule.advance(now);
                delay.as_millis()
            });
        assert_eq!(delays, [250, 500, 1000, 9000, 250]);
    }
}
