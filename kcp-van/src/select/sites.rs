use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kcp_core::Time;
use smol_str::SmolStr;

/// The Sites of one namespace, and which of them takes its endpoints.
#[derive(Clone, Debug, Default)]
pub(super) struct Sites {
    by_name: BTreeMap<SmolStr, Created>,
    by_age: BTreeSet<(Created, SmolStr)>,
    /// It outlives the Site that it names, so that the order of events does not matter.
    pub active: Option<SmolStr>,
}

/// Sorts the oldest first. A Site with no time is a manifest that has yet to be applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Created {
    At(Time),
    NotYet,
}

/// Why a Site won.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Why {
    Only,
    Active,
    Oldest,
    FirstByName,
}

impl Sites {
    /// Adds, changes or removes a Site.
    pub fn put(&mut self, name: &str, created: Option<Created>) {
        if let Some((name, old)) = self.by_name.remove_entry(name) {
            self.by_age.remove(&(old, name));
        }
        if let Some(created) = created {
            self.by_name.insert(name.into(), created);
            self.by_age.insert((created, name.into()));
        }
    }

    pub fn winner(&self) -> Option<(SmolStr, Why)> {
        if let Some(active) = self.active.as_ref().filter(|name| self.by_name.contains_key(*name)) {
            return Some((active.clone(), Why::Active));
        }
        let mut by_age = self.by_age.iter();
        let (created, name) = by_age.next()?;
        let why = match by_age.next() {
            None => Why::Only,
            Some((next, _)) if next == created => Why::FirstByName,
            Some(_) => Why::Oldest,
        };
        Some((name.clone(), why))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(SmolStr::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty() && self.active.is_none()
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Only => "the namespace's only Site",
            Self::Active => "the namespace's active Site",
            Self::Oldest => "the namespace's oldest Site",
            Self::FirstByName => "the first by name of the namespace's oldest Sites",
        })
    }
}
