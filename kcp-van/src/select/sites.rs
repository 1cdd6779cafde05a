use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kcp_core::{ConditionStatus, Time};
use smol_str::SmolStr;

use crate::{Site, StatusType};

/// The Sites of one namespace, and which of them takes its endpoints.
#[derive(Clone, Debug, Default)]
pub(super) struct Sites {
    by_name: BTreeMap<SmolStr, Rank>,
    by_rank: BTreeSet<(Rank, SmolStr)>,
    /// It outlives the Site that it names, so that the order of events does not matter.
    pub active: Option<SmolStr>,
}

/// The least wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(Health, Created);

/// What a Site's status says. Skupper runs one Site, and marks the others as errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    /// It might be the one, so no other can be chosen.
    Unreadable,
    Runs,
    Unknown,
    Error,
}

impl Rank {
    pub(super) fn of(site: &Site, is_unreadable: bool) -> Self {
        let status = site.status().unwrap_or_default();
        let health = match (status.configured().map(|it| it.status), status.status) {
            _ if is_unreadable => Health::Unreadable,
            (Some(ConditionStatus::True), _) | (_, Some(StatusType::Ready)) => Health::Runs,
            (_, Some(StatusType::Error)) => Health::Error,
            _ => Health::Unknown,
        };
        Self(health, site.metadata().creation_timestamp.map_or(Created::NotYet, Created::At))
    }
}

/// Sorts the oldest first. A Site with no time is a manifest that has yet to be applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Created {
    At(Time),
    NotYet,
}

/// Why a Site won.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Why {
    Only,
    Active,
    Unreadable,
    Runs,
    Oldest,
    FirstByName,
}

impl Sites {
    /// Adds, changes or removes a Site.
    pub fn put(&mut self, name: &str, rank: Option<Rank>) {
        if let Some((name, old)) = self.by_name.remove_entry(name) {
            self.by_rank.remove(&(old, name));
        }
        if let Some(rank) = rank {
            self.by_name.insert(name.into(), rank);
            self.by_rank.insert((rank, name.into()));
        }
    }

    pub fn winner(&self) -> Option<(SmolStr, Why)> {
        if let Some(active) = self.active.as_ref().filter(|name| self.by_name.contains_key(*name)) {
            return Some((active.clone(), Why::Active));
        }
        let mut by_rank = self.by_rank.iter();
        let (rank, name) = by_rank.next()?;
        let why = match by_rank.next() {
            _ if rank.0 == Health::Unreadable => Why::Unreadable,
            None => Why::Only,
            Some((next, _)) if next == rank => Why::FirstByName,
            Some((next, _)) if next.0 == rank.0 => Why::Oldest,
            Some(_) => Why::Runs,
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
            Self::Unreadable => "unreadable",
            Self::Runs => "the one that runs, by the Sites' statuses",
            Self::Oldest => "the namespace's oldest Site",
            Self::FirstByName => "the first by name of the namespace's oldest Sites",
        })
    }
}
