//! Wakes an open stream when the answer that it rests on runs out.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{sync::Arc, time::Duration};

use kcp_core::ClusterName;
use kcp_core::change::{Announcer, Subscription, Topic};
use tokio::time::{Instant, interval_at};

const SECOND: Duration = Duration::from_secs(1);

/// Each second since `start` is a topic, so one timer serves any number of streams.
pub(super) struct Alarms {
    announcer: Announcer,
    start: Instant,
    rung: AtomicU64,
}

impl Alarms {
    pub(super) fn start() -> Arc<Self> {
        let start = Instant::now();
        let alarms = Arc::new(Self { announcer: Announcer::new(), start, rung: 0.into() });
        let (weak, mut seconds) = (Arc::downgrade(&alarms), interval_at(start + SECOND, SECOND));
        tokio::spawn(async move {
            loop {
                seconds.tick().await;
                let Some(alarms) = weak.upgrade() else { return };
                alarms.announcer.announce(topic(alarms.rung.fetch_add(1, SeqCst) + 1));
            }
        });
        alarms
    }

    /// Wakes `subscription` in the second after `at`.
    pub(super) fn set(&self, at: Instant, subscription: &mut Subscription) {
        let mut second = at.duration_since(self.start).as_secs() + 1;
        loop {
            subscription.follow(&self.announcer, topic(second));
            // That second may have been announced just before it was followed.
            match self.rung.load(SeqCst) {
                rung if rung < second => return,
                rung => second = rung + 1,
            }
        }
    }
}

fn topic(second: u64) -> Topic {
    Topic::object(&ClusterName::root(), &second.to_string())
}
