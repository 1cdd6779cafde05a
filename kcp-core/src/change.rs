//! Tells those who depend on some state that it has changed.
//!
//! An open watch was authorized once, and must end when that no longer holds. It
//! [follows](Subscription::follow) all that its route and its rights were read from, and whoever
//! changes one of those [announces](Announcer::announce) it. No other stream wakes.
//!
//! ```
//! use kcp_core::ClusterName;
//! use kcp_core::change::{Announcer, Subscription, Topic};
//!
//! let (announcer, root) = (Announcer::new(), ClusterName::root());
//! let mut subscription = Subscription::new();
//! subscription.follow(&announcer, Topic::object(&root, "team"));
//!
//! announcer.announce(Topic::object(&root, "other"));
//! assert!(!subscription.has_changed());
//! announcer.announce(Topic::object(&root, "team"));
//! assert!(subscription.has_changed());
//! ```

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use smol_str::SmolStr;

use crate::ClusterName;

/// What a change is about. Each [`Announcer`] says which topics it uses; none implies another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic {
    cluster: ClusterName,
    name: Option<SmolStr>,
}

impl Topic {
    /// A logical cluster as a whole.
    pub fn cluster(cluster: &ClusterName) -> Self {
        Self { cluster: cluster.clone(), name: None }
    }

    /// What is called `name` in `cluster`.
    pub fn object(cluster: &ClusterName, name: &str) -> Self {
        Self { cluster: cluster.clone(), name: Some(name.into()) }
    }
}

/// The writer's end. Clones share their followers.
#[derive(Clone, Default)]
pub struct Announcer(Arc<Mutex<HashMap<Topic, Followers>>>);

/// By the signal's address, so that one of many can leave at once.
type Followers = HashMap<usize, Arc<Signal>>;

impl Announcer {
    /// An announcer that nobody follows yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Wakes those who follow `topic`. Call it once readers can see the change.
    pub fn announce(&self, topic: Topic) {
        let followers = lock(&self.0).remove(&topic);
        followers.into_iter().flat_map(Followers::into_values).for_each(|signal| signal.raise());
    }

    /// Wakes those who follow anything.
    pub fn announce_all(&self) {
        let topics = std::mem::take(&mut *lock(&self.0));
        topics.into_values().flat_map(Followers::into_values).for_each(|signal| signal.raise());
    }
}

impl fmt::Debug for Announcer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Announcer").field("followed_topics", &lock(&self.0).len()).finish()
    }
}

/// The reader's end. It tells of one change: after that, make a new one and read again.
///
/// Follow a topic before you read what it stands for, or a change in between is missed.
#[derive(Debug, Default)]
pub struct Subscription {
    signal: Arc<Signal>,
    followed: Vec<(Announcer, Topic)>,
}

impl Subscription {
    /// A subscription that follows nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a topic.
    pub fn follow(&mut self, announcer: &Announcer, topic: Topic) {
        let signal = Arc::clone(&self.signal);
        let known = lock(&announcer.0).entry(topic.clone()).or_default().insert(self.id(), signal);
        if known.is_none() {
            self.followed.push((announcer.clone(), topic));
        }
    }

    /// Whether any of its topics has been announced.
    pub fn has_changed(&self) -> bool {
        matches!(*lock(&self.signal.0), State::Raised)
    }

    /// Ready once any of its topics has been announced.
    pub fn poll_changed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match &mut *lock(&self.signal.0) {
            State::Raised => return Poll::Ready(()),
            State::Awaited(waker) => waker.clone_from(cx.waker()),
            idle @ State::Idle => *idle = State::Awaited(cx.waker().clone()),
        }
        Poll::Pending
    }

    fn id(&self) -> usize {
        Arc::as_ptr(&self.signal).addr()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        for (announcer, topic) in &self.followed {
            let mut topics = lock(&announcer.0);
            if let Some(followers) = topics.get_mut(topic) {
                followers.remove(&self.id());
                if followers.is_empty() {
                    topics.remove(topic);
                }
            }
        }
    }
}

#[derive(Debug, Default)]
struct Signal(Mutex<State>);

#[derive(Debug, Default)]
enum State {
    #[default]
    Idle,
    Awaited(Waker),
    Raised,
}

impl Signal {
    fn raise(&self) {
        let before = std::mem::replace(&mut *lock(&self.0), State::Raised);
        if let State::Awaited(waker) = before {
            waker.wake();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_subscription_leaves_nothing_behind() {
        let (announcer, topic) = (Announcer::new(), Topic::cluster(&ClusterName::root()));
        let [mut first, mut second] = [Subscription::new(), Subscription::new()];
        first.follow(&announcer, topic.clone());
        first.follow(&announcer, topic.clone());
        second.follow(&announcer, topic.clone());
        drop(first);
        assert_eq!(lock(&announcer.0)[&topic].len(), 1);
        drop(second);
        assert!(lock(&announcer.0).is_empty());
    }
}
