use std::collections::BTreeMap;

use kcp_core::WatchEvent::{self, Apply, Delete, RelistApply, RelistDone, RelistStart};
use kcp_core::workspace::{Mount, MountKind, MountObject, MountRef, MountTracker, Workspace};
use kcp_core::{ClusterName, ObjectMeta, workspace::WorkspaceRef};

fn edge() -> MountKind {
    MountKind::new("example.com/v1", "Edge")
}

fn at(cluster: &str) -> ClusterName {
    cluster.parse().unwrap()
}

fn to(namespace: Option<&str>) -> MountRef {
    MountRef::new("example.com/v1", "Edge", namespace, "e")
}

fn mounting(name: &str, reference: MountRef) -> Workspace {
    let mut workspace = Workspace::new(name);
    workspace.spec.mount.insert(Mount::default()).reference = Some(reference);
    workspace
}

/// The Edge `e`, whose URL is its namespace. An empty one is none.
fn object(namespace: &str) -> (ObjectMeta, MountObject) {
    (ObjectMeta::namespaced(namespace, "e"), MountObject::ready(namespace))
}

fn changed(
    tracker: &mut MountTracker,
    event: WatchEvent<(ObjectMeta, MountObject)>,
) -> Vec<String> {
    tracker.apply_object(&edge(), event).iter().map(ToString::to_string).collect()
}

#[test]
fn a_ref_finds_one_object_and_only_in_its_own_cluster() {
    for (held, named, found) in [
        (&["default", "global", "other"][..], None, Some("default")),
        (&["global", "other"], None, Some("global")),
        (&["other"], None, None),
        (&["default", "global", "other"], Some("other"), Some("other")),
        (&["global"], Some("default"), None),
        (&[""], None, Some("")),
        (&[""], Some("other"), Some("")),
    ] {
        let mut tracker = MountTracker::new().with_fallback_namespace(edge(), "global");
        for namespace in held {
            changed(&mut tracker, Apply(at("mine"), object(namespace)));
        }
        let expected = found.map(MountObject::ready);
        assert_eq!(tracker.find(&at("mine"), &to(named)), expected.as_ref(), "{held:?} {named:?}");
        assert_eq!(tracker.find(&at("theirs"), &to(named)), None);
    }
}

#[test]
fn a_ref_to_a_workspace_finds_nothing() {
    let reference = MountRef::new("tenancy.kcp.io/v1alpha1", "Workspace", None, "e");
    let mut tracker = MountTracker::new();
    tracker.apply_object(&reference.mount_kind(), Apply(at("root"), object("")));
    assert_eq!(tracker.find(&at("root"), &reference), None);
}

#[test]
fn an_event_gives_exactly_the_workspaces_whose_object_changed() {
    let mut tracker = MountTracker::new().with_fallback_namespace(edge(), "global");
    let workspaces = BTreeMap::from([("bare", None), ("exact", Some("global"))]);
    for (name, namespace) in workspaces {
        tracker.apply_workspace(Apply(at("a"), &mounting(name, to(namespace))));
    }
    tracker.apply_workspace(Apply(at("b"), &mounting("far", to(None))));
    let none: [&str; 0] = [];

    assert_eq!(changed(&mut tracker, RelistStart), none);
    assert_eq!(changed(&mut tracker, RelistApply(at("a"), object("default"))), none);
    assert!(!tracker.is_listed(&edge()));
    assert_eq!(changed(&mut tracker, RelistDone), ["a:bare", "a:exact", "b:far"]);
    assert!(tracker.is_listed(&edge()));

    assert_eq!(changed(&mut tracker, Apply(at("a"), object("default"))), none);
    assert_eq!(changed(&mut tracker, Apply(at("a"), object("global"))), ["a:exact"]);
    assert_eq!(changed(&mut tracker, Delete(at("a"), object("default"))), ["a:bare"]);

    let exact = WorkspaceRef::new(at("a"), "exact");
    assert_eq!(tracker.workspace(&exact), Some(&mounting("exact", to(Some("global")))));
    tracker.apply_workspace(Apply(at("a"), &Workspace::new("exact")));
    assert_eq!(tracker.workspace(&exact), None);
    changed(&mut tracker, RelistStart);
    assert_eq!(changed(&mut tracker, RelistDone), ["a:bare"]);

    assert_eq!(Vec::from_iter(tracker.kinds()), [&edge()]);
    [RelistStart, RelistDone].into_iter().for_each(|event| tracker.apply_workspace(event));
    assert_eq!(tracker.kinds().count(), 0);
}
