//! What can look on while a path is resolved.

use std::fmt;

use crate::change::{Announcer, Subscription, Topic};

/// One step of a resolution, for people to read; see [`Resolver::explain`](super::Resolver::explain).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step(String);

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

pub(super) trait Trace {
    /// If not, the walk may take a shortcut.
    const SEES_EACH_STEP: bool = true;

    /// Takes a step. Unless it is kept, it is never formatted.
    #[inline]
    fn note(&mut self, _step: fmt::Arguments<'_>) {}

    /// Called before each read of the lookup, so that no change after that read is missed.
    #[inline]
    fn will_read(&mut self, _topic: impl FnOnce() -> Topic) {}
}

impl Trace for () {
    const SEES_EACH_STEP: bool = false;
}

impl Trace for Vec<Step> {
    fn note(&mut self, step: fmt::Arguments<'_>) {
        self.push(Step(step.to_string()));
    }
}

impl Trace for (&Announcer, &mut Subscription) {
    fn will_read(&mut self, topic: impl FnOnce() -> Topic) {
        self.1.follow(self.0, topic());
    }
}
