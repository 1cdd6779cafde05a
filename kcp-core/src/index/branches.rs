//! A dense copy of the Workspaces that the most paths pass through.
//!
//! In a large index those few lie scattered among the many leaves, and each costs a walk several cache
//! misses. The copy only saves time: whatever it lacks is read from the table.

use std::cmp::Reverse;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

// std's map cannot be searched with a borrowed pair.
use hashbrown::{HashMap, HashSet};

use super::key::{ChildKey, ChildRef, SecretHasher, secret_hasher};
use super::table::Pinned;
use super::workspaces::Child;

/// The copy has room for this many, and for one more in each [`SHARE`] Workspaces.
const LEAST: usize = 16;
const SHARE: usize = 64;

/// It is built whole, and after that its entries can only be voided.
pub(super) struct Branches(HashMap<ChildKey, Branch, SecretHasher>);

struct Branch {
    child: Child,
    is_void: AtomicBool,
}

impl Branches {
    pub(super) fn none() -> Self {
        Self(HashMap::with_hasher(secret_hasher()))
    }

    /// The plain Workspaces whose clusters have the most children.
    pub(super) fn of(all: &Pinned<'_, ChildKey, Child>) -> Self {
        let room = LEAST + all.len() / SHARE;
        let mut counts = HashMap::with_hasher(secret_hasher());
        for (ChildKey(parent, _), _) in all.iter() {
            *counts.entry(parent).or_insert(0_usize) += 1;
        }
        let mut parents = Vec::from_iter(counts);
        parents.sort_unstable_by_key(|&(_, children)| Reverse(children));
        let mut busiest = HashSet::with_hasher(secret_hasher());
        busiest.extend(parents.into_iter().take(room).map(|(parent, _)| parent.clone()));

        let is_branch =
            |child: &Child| child.entry.as_plain().is_some_and(|own| busiest.contains(own));
        let mut branches = Self::none();
        for (key, child) in all.iter().filter(|(_, child)| is_branch(child)).take(room) {
            branches.0.insert(key.clone(), Branch { child: child.clone(), is_void: false.into() });
        }
        branches
    }

    #[inline]
    pub(super) fn get(&self, key: &ChildRef<'_>) -> Option<&Child> {
        self.0.get(key).filter(|branch| !branch.is_void.load(Acquire)).map(|branch| &branch.child)
    }

    /// Voids the copy under `key`, unless it equals `next`.
    pub(super) fn void(&self, key: &ChildRef<'_>, next: Option<&Child>) {
        if let Some(branch) = self.0.get(key).filter(|branch| Some(&branch.child) != next) {
            branch.is_void.store(true, Release);
        }
    }

    pub(super) fn void_all(&self) {
        self.0.values().for_each(|branch| branch.is_void.store(true, Release));
    }
}
