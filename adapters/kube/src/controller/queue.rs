use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{convert::Infallible, fmt, time::Duration};

use futures_util::stream::{FuturesUnordered, StreamExt};
use kcp_core::{ObjectKey, Quoted};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::schedule::Schedule;

/// What a reconciler wants after it has succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Action(Option<Duration>);

impl Action {
    /// Run again only when something changes.
    pub const fn await_change() -> Self {
        Self(None)
    }

    /// Run again after `delay`, or sooner if something changes.
    pub const fn requeue(delay: Duration) -> Self {
        Self(Some(delay))
    }
}

/// The work queue behind a [`Controller`](crate::Controller), for a controller that keeps a state
/// of its own. A clone is the same queue.
///
/// - A key waits once however often it is added, and never runs beside itself.
/// - Namespaces take turns. One has an eighth of the concurrency at most, and one cluster half.
/// - A key that fails is tried again after 250 ms, and then twice as long each time, up to a minute.
/// - A key runs ten times in a row at most, and then twice a second.
pub struct Queue<K>(Arc<Shared<K>>);

struct Shared<K> {
    schedule: Mutex<Schedule<K>>,
    changed: Notify,
    became_idle: Notify,
}

impl<K: AsRef<ObjectKey> + Clone + Ord + fmt::Display> Queue<K> {
    /// An empty queue.
    pub fn new() -> Self {
        let schedule = Mutex::new(Schedule::new());
        Self(Arc::new(Shared { schedule, changed: Notify::new(), became_idle: Notify::new() }))
    }

    /// Asks for a run of `key`.
    pub fn add(&self, key: K) {
        self.lock().add(key, Instant::now());
        self.0.changed.notify_one();
    }

    /// Starts no run while `is_paused`, as when what you know may be out of date.
    pub fn set_paused(&self, is_paused: bool) {
        self.lock().is_paused = is_paused;
        self.0.changed.notify_one();
    }

    /// Ends when nothing runs or is ready to. A key may still wait for its delay.
    pub async fn idle(&self) {
        while let became_idle = self.0.became_idle.notified()
            && !self.lock().is_idle()
        {
            became_idle.await;
        }
    }

    /// Runs `work` on each key, up to `concurrency` at once, for ever. A failure is logged.
    pub async fn run<F, E>(&self, concurrency: usize, work: impl Fn(K) -> F) -> Infallible
    where
        F: Future<Output = Result<Action, E>>,
        E: fmt::Display,
    {
        let mut running = FuturesUnordered::new();
        loop {
            let now = Instant::now();
            let next = self.lock().advance(now);
            while let Some(key) = { self.lock().take(concurrency.max(1), now) } {
                let outcome = work(key.clone());
                running.push(async { (outcome.await, key) });
            }
            if self.lock().is_idle() {
                self.0.became_idle.notify_waiters();
            }
            tokio::select! {
                Some((outcome, key)) = running.next() => {
                    let wanted = outcome.as_ref().map(|action| action.0).map_err(drop);
                    let delay = self.lock().finish(key.clone(), wanted, Instant::now());
                    if let (Err(error), Some(delay)) = (outcome, delay) {
                        let (key, error) = (key.to_string(), format!("{error:#}"));
                        tracing::warn!("{} failed: {}; trying again in {delay:?}", Quoted(&key), error.escape_debug());
                    }
                }
                () = self.0.changed.notified() => {}
                () = sleep_until(next.unwrap_or(now)), if next.is_some() => {}
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Schedule<K>> {
        self.0.schedule.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K: AsRef<ObjectKey> + Clone + Ord + fmt::Display> Default for Queue<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K> Clone for Queue<K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<K> fmt::Debug for Queue<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}
