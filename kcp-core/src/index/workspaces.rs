//! The table of Workspaces, kept in step with its [`Branches`].

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::branches::Branches;
use super::key::{ChildKey, ChildRef};
use super::placement::{Memo, Placements};
use super::table::{Table, TableWriter};
use crate::ClusterName;
use crate::resolve::{Placement, WorkspaceEntry};

/// What is kept of a Workspace.
#[derive(Clone)]
pub(super) struct Child {
    pub(super) entry: WorkspaceEntry,
    memo: Memo,
}

impl Child {
    pub(super) fn new(entry: WorkspaceEntry) -> Self {
        Self { entry, memo: Memo::default() }
    }

    /// Its cluster and where that is served, if it is plain. This also renews the memo.
    #[inline(always)]
    pub(super) fn enter(&self, placements: &Placements) -> Option<(&ClusterName, Placement)> {
        let cluster = self.entry.as_plain()?;
        Some((cluster, placements.recall(cluster, &self.memo)?))
    }
}

impl PartialEq for Child {
    fn eq(&self, other: &Self) -> bool {
        self.entry == other.entry
    }
}

/// The readers' side.
pub(super) struct Workspaces {
    pub(super) all: Arc<Table<ChildKey, Child>>,
    pub(super) branches: ArcSwap<Branches>,
}

/// The writer's side. It voids a copy *before* it changes the original, so no reader finds a stale one.
pub(super) struct WorkspaceWriter {
    shared: Arc<Workspaces>,
    all: TableWriter<ChildKey, Child>,
    /// How many Workspaces there were when the branches were last copied, and the events since.
    copied: Option<usize>,
    events: usize,
}

impl WorkspaceWriter {
    pub(super) fn new() -> Self {
        let (all, branches) = (TableWriter::new(), ArcSwap::from_pointee(Branches::none()));
        let shared = Arc::new(Workspaces { all: all.reader(), branches });
        Self { shared, all, copied: None, events: 0 }
    }

    pub(super) fn reader(&self) -> Arc<Workspaces> {
        Arc::clone(&self.shared)
    }

    pub(super) fn insert(&mut self, parent: ClusterName, name: &str, child: Child) {
        self.shared.branches.load().void(&ChildRef(&parent, name), Some(&child));
        self.all.insert(ChildKey(parent, name.into()), child);
        self.count_event();
    }

    pub(super) fn remove(&mut self, parent: &ClusterName, name: &str) {
        self.shared.branches.load().void(&ChildRef(parent, name), None);
        self.all.remove(&ChildRef(parent, name));
        self.count_event();
    }

    pub(super) fn start_relist(&mut self) {
        self.all.start_relist();
    }

    pub(super) fn finish_relist(&mut self) {
        self.shared.branches.load().void_all();
        self.all.finish_relist();
        if self.copied.is_some() {
            self.copy_branches();
        }
    }

    /// The first call is the index's, when it is synced. Nothing resolves before that.
    pub(super) fn copy_branches(&mut self) {
        let branches = self.shared.all.read(Branches::of);
        // A reader may still be in the old copy, which no later event would reach.
        self.shared.branches.swap(Arc::new(branches)).void_all();
        (self.copied, self.events) = (Some(self.shared.all.len()), 0);
    }

    /// A copy takes time in proportion to the table, so it waits for as many events.
    fn count_event(&mut self) {
        self.events = self.events.saturating_add(1);
        if self.copied.is_some_and(|then| self.events >= then.min(self.shared.all.len())) {
            self.copy_branches();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leading_to(cluster: &str) -> Child {
        Child::new(WorkspaceEntry::ready(cluster.parse().unwrap()))
    }

    /// `root:w0` to `root:w99`, of which each has as many children as its number.
    fn tree() -> WorkspaceWriter {
        let mut writer = WorkspaceWriter::new();
        writer.copy_branches();
        for number in 0..100 {
            let name = format!("w{number}");
            writer.insert(ClusterName::root(), &name, leading_to(&name));
            for leaf in 0..number {
                writer.insert(name.parse().unwrap(), &format!("w{leaf}"), leading_to("leaf"));
            }
        }
        writer
    }

    fn copied(branches: &Branches) -> Vec<usize> {
        let has = |number: &_| {
            branches.get(&ChildRef(&ClusterName::root(), &format!("w{number}"))).is_some()
        };
        (0..100).filter(has).collect()
    }

    #[test]
    fn the_copy_follows_growth_and_holds_the_busiest_that_fit() {
        let mut writer = tree();
        assert!(copied(&writer.shared.branches.load()).len() > 50);
        writer.copy_branches();
        // 5,050 Workspaces give room for 94, and root takes a place though nothing leads to it.
        assert_eq!(copied(&writer.shared.branches.load()), Vec::from_iter(7..100));
    }

    #[test]
    fn a_reader_that_holds_a_copy_finds_nothing_in_it_that_has_changed() {
        let (mut writer, root) = (tree(), ClusterName::root());
        writer.copy_branches();
        let held = writer.shared.branches.load_full();
        writer.insert(root.clone(), "w99", leading_to("elsewhere"));
        writer.remove(&root, "w98");
        writer.insert(root.clone(), "w97", leading_to("w97"));
        assert_eq!(copied(&held), Vec::from_iter(7..98));

        writer.copy_branches();
        assert!(copied(&held).is_empty());

        writer.start_relist();
        writer.finish_relist();
        assert!(copied(&writer.shared.branches.load()).is_empty());
    }
}
