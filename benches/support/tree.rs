//! A large, regular workspace tree.

use kcp_core::index::IndexWriter;
use kcp_core::workspace::{LogicalCluster, Workspace};
use kcp_core::{ClusterName, WatchEvent};

/// Workspaces numbered from 1, breadth first under root, each with a logical cluster of its own.
#[derive(Clone, Copy, Debug)]
pub struct Tree {
    /// How many workspaces there are.
    pub size: u64,
    /// How many children each has, until they run out.
    pub fan_out: u64,
}

impl Tree {
    /// A synced index of the whole tree.
    pub fn index(self) -> IndexWriter {
        let mut writer = IndexWriter::new();
        writer.apply(WatchEvent::Apply(ClusterName::root(), LogicalCluster::local()));
        for number in 1..=self.size {
            let mut workspace = Workspace::new(self.name(number));
            workspace.spec.cluster = Some(cluster(number));
            let parent = cluster(self.parent(number));
            let owned = LogicalCluster::local().with_owner(&parent, &workspace);
            writer.apply(WatchEvent::Apply(cluster(number), owned));
            writer.apply(WatchEvent::Apply(parent, workspace));
        }
        writer.mark_all_synced();
        writer
    }

    /// Each workspace's logical cluster, from the first.
    pub fn clusters(self) -> impl Iterator<Item = ClusterName> {
        (1..=self.size).map(cluster)
    }

    /// The path of a workspace.
    pub fn path(self, number: u64) -> String {
        match number {
            0 => "root".to_owned(),
            _ => format!("{}:{}", self.path(self.parent(number)), self.name(number)),
        }
    }

    /// The paths of `segments` segments, root included, without end and in no order.
    pub fn random_paths(self, segments: usize) -> impl Iterator<Item = String> {
        (1..)
            .map(move |draw| self.path(1 + scramble(draw) % self.size))
            .filter(move |path| path.split(':').count() == segments)
    }

    fn parent(self, number: u64) -> u64 {
        (number - 1) / self.fan_out
    }

    fn name(self, number: u64) -> String {
        format!("team-{}", (number - 1) % self.fan_out)
    }
}

/// Sixteen characters, like the names that kcp generates.
fn cluster(number: u64) -> ClusterName {
    match number {
        0 => ClusterName::root(),
        _ => format!("{:016x}", scramble(number)).parse().expect("hex digits make a name"),
    }
}

/// A bijection, so that distinct numbers stay distinct.
fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32)
}
