//! What is done to a store.

use std::fmt;

use proptest::prelude::*;
use proptest::sample::select;

/// Each has a home of its own in every format. The last needs escaping wherever it is stored.
pub(super) const USERS: &[&str] = &["alice", "bob", "oidc:Zo\u{eb} \"o'k\"/a@example.com"];

/// Stands for a second user whose name gives the same path.
pub(super) const RIVAL: &str = "rival";

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) user: &'static str,
    pub(super) action: Action,
}

/// A number is how often a call is polled before it is dropped.
#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Create,
    CreateForRival,
    Grant,
    Race,
    DropCreate(usize),
    DropGrant(usize),
}

pub(super) fn strategy() -> impl Strategy<Value = Vec<Step>> {
    let action = prop_oneof![
        Just(Action::Create),
        Just(Action::CreateForRival),
        Just(Action::Grant),
        Just(Action::Race),
        (1..5usize).prop_map(Action::DropCreate),
        (1..5usize).prop_map(Action::DropGrant),
    ];
    let step = (select(USERS), action).prop_map(|(user, action)| Step { user, action });
    prop::collection::vec(step, 1..10)
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the home of {:?}: ", self.user)?;
        match self.action {
            Action::Create => write!(f, "create"),
            Action::CreateForRival => write!(f, "create for {RIVAL:?}"),
            Action::Grant => write!(f, "create, then grant"),
            Action::Race => write!(f, "create for that user and for {RIVAL:?} at once"),
            Action::DropCreate(polls) => {
                write!(f, "create, dropped after poll {polls}; create again")
            }
            Action::DropGrant(polls) => {
                write!(f, "create, then grant, dropped after poll {polls}; grant again")
            }
        }
    }
}
