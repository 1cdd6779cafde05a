//! The strategies, and the conformance check for lookups.
#![cfg(feature = "proptest")]

use kcp_core::home::HomeScheme;
use kcp_core::resolve::{Lookup, Placement, Shortcut, WorkspaceEntry};
use kcp_core::testing::*;
use kcp_core::{ClusterName, Identity, RequestInfo, WatchEvent, WorkspacePath};
use proptest::strategy::Strategy;

fn holds<S: Strategy>(strategy: S, property: impl Fn(&S::Value) -> bool) -> Result<(), Failure> {
    Runner::new().cases(300).run(strategy, |value| {
        if property(value) { Ok(()) } else { Err(Violation::new("property", "false")) }
    })
}

#[test]
fn generated_values_are_valid() {
    holds(workspace_path(), |path| path.as_str().parse().as_ref() == Ok(path)).unwrap();
    holds(cluster_name(), |name| {
        WorkspacePath::from(name.clone()).to_name().as_ref() == Some(name)
    })
    .unwrap();
    holds(identity(), |identity| {
        Identity::split(&format!("pods:{identity}")) == Ok(("pods", Some(identity.clone())))
    })
    .unwrap();
    holds(user_name(), |user| HomeScheme::default().home_of(user).is_ok()).unwrap();
    holds(api_request(), |api| {
        RequestInfo::parse(&api.method, &format!("{}{}", api.path, api.query)).is_ok()
    })
    .unwrap();
    holds(tree(), |tree| Tree::from_events(&tree.events()) == *tree).unwrap();
}

#[test]
fn generated_values_shrink_to_the_plainest() {
    assert_eq!(holds(api_request(), |_| false).unwrap_err().case(), "GET /api/v1/pods");
    assert_eq!(holds(tree_path(), |_| false).unwrap_err().case(), r#""root""#);
    let plainest = [
        holds(workspace_path(), |_| false),
        holds(cluster_name(), |_| false),
        holds(user_name(), |_| false),
        holds(identity(), |_| false),
    ];
    assert_eq!(
        plainest.map(|failed| failed.unwrap_err().case().replace('"', "")),
        ["a", "0", "a", "a"]
    );
    let failure = holds(tree(), |tree| !format!("{tree:?}").contains("root: Proxy")).unwrap_err();
    assert_eq!(
        failure.case(),
        "cluster root\nworkspace a in root: Proxy mount to https://mount.example"
    );
}

#[cfg(feature = "index")]
#[test]
fn the_index_conforms() {
    let check = LookupCheck::new().check(|events| {
        let mut writer = kcp_core::index::IndexWriter::new();
        events.iter().for_each(|event| event.apply_to(&mut writer));
        writer.mark_all_synced();
        writer.reader()
    });
    check.unwrap();
}

#[test]
fn a_lookup_that_misses_events_does_not_conform() {
    let missed: [fn(&Event) -> bool; 4] = [
        |event| matches!(event, Event::Workspace(WatchEvent::Delete(..))),
        |event| matches!(event, Event::LogicalCluster(WatchEvent::RelistDone)),
        |event| matches!(event, Event::Workspace(WatchEvent::RelistStart)),
        |event| matches!(event, Event::Shard(WatchEvent::Apply(_, shard)) if shard.spec.base_url.contains("moved")),
    ];
    for is_missed in missed {
        let check = LookupCheck::new().check(|events| {
            Tree::from_events(&Vec::from_iter(
                events.iter().filter(|event| !is_missed(event)).cloned(),
            ))
        });
        assert_eq!(check.unwrap_err().law(), "same-answers");
    }
}

/// Its shortcut reads only the first segment.
struct Hasty {
    tree: Tree,
    synced: bool,
}

impl Lookup for Hasty {
    fn cluster(&self, name: &ClusterName) -> Option<Placement> {
        self.tree.cluster(name)
    }

    fn workspace(&self, parent: &ClusterName, name: &str) -> Option<WorkspaceEntry> {
        self.tree.workspace(parent, name)
    }

    fn shortcut<'s>(&self, start: &ClusterName, segments: &'s str) -> Option<Shortcut<'s>> {
        let cluster = self.workspace(start, segments.split(':').next()?)?.as_plain()?.clone();
        self.cluster(&cluster).map(|placement| Shortcut::new(cluster, placement, ""))
    }

    fn is_synced(&self) -> bool {
        self.synced
    }
}

#[test]
fn a_wrong_shortcut_and_a_lookup_that_never_syncs_do_not_conform() {
    for (synced, law) in [(true, "true-shortcut"), (false, "synced")] {
        assert_eq!(
            LookupCheck::new()
                .check(|events| Hasty { tree: Tree::from_events(events), synced })
                .unwrap_err()
                .law(),
            law
        );
    }
}
