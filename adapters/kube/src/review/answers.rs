//! What is remembered of one sort of review.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use kcp_core::auth::TryAgain;
use moka::policy::EvictionPolicy;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

const CAPACITY: u64 = 32_768;
/// A no or a failure is soon forgotten, so that a new user or role works almost at once.
const BRIEFLY: Duration = Duration::from_secs(1);

/// The digest of a question, so that no token is kept and every entry has one size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key([u8; 32]);

impl Key {
    /// The standard library's `Hash` is prefix-free, so values that differ feed different bytes.
    pub(super) fn of(question: impl Hash) -> Self {
        struct Digester(Sha256);
        impl Hasher for Digester {
            fn write(&mut self, bytes: &[u8]) {
                self.0.update(bytes);
            }

            fn finish(&self) -> u64 {
                self.0.clone().finalize().iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
            }
        }
        let mut digester = Digester(Sha256::new());
        question.hash(&mut digester);
        Self(digester.0.finalize().into())
    }
}

/// How many reviews have ended in each way. An answer that was remembered is not counted again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The server said yes.
    pub allowed: u64,
    /// The server said no.
    pub refused: u64,
    /// There was no answer.
    pub failed: u64,
}

/// A yes, a no, or no answer.
pub(super) type Outcome<Y, N> = Result<Result<Y, N>, TryAgain>;

pub(super) struct Answers<Y, N> {
    lifetime: Duration,
    /// Each yes, and when it was asked for. Kept apart, so that a flood of refusals evicts none.
    granted: moka::sync::Cache<Key, (Instant, Y)>,
    /// Joins equal questions.
    latest: moka::future::Cache<Key, (Instant, Outcome<Y, N>)>,
    counts: [AtomicU64; 3],
}

impl<Y: Clone + Send + Sync + 'static, N: Clone + Send + Sync + 'static> Answers<Y, N> {
    pub(super) fn new(lifetime: Duration, kept_for: Duration) -> Self {
        let granted = moka::sync::Cache::builder().max_capacity(CAPACITY).time_to_live(kept_for);
        let latest = moka::future::Cache::builder().max_capacity(CAPACITY).time_to_live(BRIEFLY);
        Self {
            lifetime,
            granted: granted.eviction_policy(EvictionPolicy::lru()).build(),
            latest: latest.eviction_policy(EvictionPolicy::lru()).build(),
            counts: Default::default(),
        }
    }

    /// A yes that still holds, and until when.
    pub(super) fn fresh(&self, key: &Key) -> Option<(Y, Instant)> {
        let (asked, yes) = self.granted.get(key)?;
        (asked.elapsed() < self.lifetime).then(|| (yes, asked + self.lifetime))
    }

    /// The last answer, if it was a yes, however old.
    pub(super) fn last(&self, key: &Key) -> Option<Y> {
        self.granted.get(key).map(|(_, yes)| yes)
    }

    /// When a yes that is asked for now runs out.
    pub(super) fn next_expiry(&self) -> Instant {
        Instant::now() + self.lifetime
    }

    pub(super) async fn get(
        &self,
        key: Key,
        review: impl Future<Output = Outcome<Y, N>>,
    ) -> Outcome<Y, N> {
        if let Some((yes, _)) = self.fresh(&key) {
            return Ok(Ok(yes));
        }
        let ask = Box::pin(async {
            // An answer may be as old as its question.
            let asked = Instant::now();
            let outcome = review.await;
            let [allowed, refused, failed] = &self.counts;
            let (count, since) = match &outcome {
                Ok(Ok(yes)) => {
                    self.granted.insert(key, (asked, yes.clone()));
                    (allowed, asked)
                }
                Ok(Err(_)) => {
                    self.granted.invalidate(&key);
                    (refused, asked)
                }
                Err(_) => (failed, Instant::now()),
            };
            count.fetch_add(1, Relaxed);
            (since, outcome)
        });
        let is_old = |(since, _): &(Instant, _)| since.elapsed() >= self.lifetime.min(BRIEFLY);
        self.latest.entry(key).or_insert_with_if(ask, is_old).await.into_value().1
    }

    pub(super) fn counts(&self) -> Counts {
        let [allowed, refused, failed] = self.counts.each_ref().map(|count| count.load(Relaxed));
        Counts { allowed, refused, failed }
    }
}
