//! The objects to look at: each once, never while it is being written, and later after a failure.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::time::Duration;

use kcp_van::ResourceKey;
use tokio::time::Instant;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Queue {
    order: VecDeque<ResourceKey>,
    /// Those in `order`, and those that go there once they are no longer taken.
    wanted: HashSet<ResourceKey>,
    taken: HashSet<ResourceKey>,
    /// When each failed object is due, and after how long a delay.
    failures: HashMap<ResourceKey, (Instant, Duration)>,
    retries: BTreeSet<(Instant, ResourceKey)>,
}

impl Queue {
    pub fn add(&mut self, key: ResourceKey) {
        if self.wanted.insert(key.clone()) && !self.taken.contains(&key) {
            self.order.push_back(key);
        }
    }

    /// The caller then calls [`done`](Self::done) or [`failed`](Self::failed).
    pub fn take(&mut self) -> Option<ResourceKey> {
        let key = self.order.pop_front()?;
        self.wanted.remove(&key);
        self.taken.insert(key.clone());
        Some(key)
    }

    /// Gives the delay that preceded this attempt, if the last one failed.
    pub fn done(&mut self, key: ResourceKey) -> Option<Duration> {
        self.taken.remove(&key);
        if self.wanted.contains(&key) {
            self.order.push_back(key.clone());
        }
        let (due, delay) = self.failures.remove(&key)?;
        self.retries.remove(&(due, key));
        Some(delay)
    }

    /// Gives the delay until the next attempt.
    pub fn failed(&mut self, key: ResourceKey, now: Instant) -> Duration {
        let delay = self.done(key.clone()).map_or(FIRST_DELAY, |last| LONGEST_DELAY.min(last * 2));
        self.failures.insert(key.clone(), (now + delay, delay));
        self.retries.insert((now + delay, key));
        delay
    }

    /// Waits until a failed object is due, and adds it. It is safe to cancel.
    pub async fn retry(&mut self) {
        match self.retries.first() {
            Some((due, _)) => tokio::time::sleep_until(*due).await,
            None => std::future::pending().await,
        }
        if let Some((_, key)) = self.retries.pop_first() {
            self.add(key);
        }
    }
}
