//! The gateway's state, and the unit tests of its parts: cargo runs none inside an example.

#![cfg(test)]
#![allow(dead_code, reason = "only the program uses all of these")]

#[path = "../gateway/cache.rs"]
mod cache;
#[path = "../gateway/listed.rs"]
mod listed;
#[path = "../gateway/objects.rs"]
mod objects;
#[path = "../gateway/reviews.rs"]
mod reviews;
#[path = "../gateway/tree.rs"]
mod tree;

use kcp_core::ClusterName;
use kcp_core::WatchEvent::{Apply, Delete, RelistApply, RelistDone, RelistStart};
use kcp_core::resolve::{Lookup, WorkspaceEntry, WorkspaceRef};
use kcp_core::workspace::{MountObject, MountRef, Workspace};
use kcp_registry::{Catalog, Cluster};
use objects::{Named, RefKind};
use serde_json::json;
use tree::{Origin, Tree};

fn cluster(name: &str) -> ClusterName {
    name.parse().unwrap()
}

fn reference(namespace: Option<&str>) -> MountRef {
    MountRef::new(Cluster::API_VERSION, Cluster::KIND, namespace, "prod")
}

fn kind() -> RefKind {
    (&reference(None)).into()
}

fn mount(namespace: Option<&str>) -> Workspace {
    let spec = json!({"URL": "https://as-written", "mount": {"ref": reference(namespace)}});
    serde_json::from_value(json!({"metadata": {"name": "m"}, "spec": spec})).unwrap()
}

fn prod(namespace: &str) -> Named {
    let object = MountObject::ready(format!("https://{namespace}"));
    Named { namespace: Some(namespace.into()), name: "prod".into(), object }
}

/// The target of `a:m`, which the index must agree on.
fn target(tree: &Tree) -> Option<String> {
    let workspace = tree.get(&WorkspaceRef::new(cluster("a"), "m"));
    assert_eq!(tree.workspace(&cluster("a"), "m"), workspace.as_deref().map(WorkspaceEntry::from));
    workspace?.spec.url.clone()
}

fn shard() -> Origin {
    Origin::Shard("https://shard".parse().unwrap())
}

#[test]
fn on_a_plain_cluster_a_ref_never_leaves_its_namespace() {
    let tree = Tree::new(Origin::Plain);
    let others = ["b", "default", "root", "kube-multicluster-public"];
    for namespace in others {
        tree.apply_object(&kind(), Apply(cluster(namespace), prod(namespace)));
    }
    tree.apply_object(&kind(), RelistDone);
    tree.apply_workspace(Apply(cluster("a"), mount(None)));
    assert_eq!(target(&tree), None);

    tree.apply_object(&kind(), Apply(cluster("a"), prod("a")));
    assert_eq!(target(&tree).as_deref(), Some("https://a"));
    for namespace in others {
        tree.apply_workspace(Apply(cluster("a"), mount(Some(namespace))));
        assert_eq!(target(&tree), None, "{namespace}");
    }
    tree.apply_workspace(Apply(cluster("a"), mount(Some("a"))));
    assert_eq!(target(&tree).as_deref(), Some("https://a"));
}

#[test]
fn on_a_shard_a_ref_finds_the_cluster_that_the_registry_finds() {
    let namespaces = ["default", "kube-multicluster-public", "other"];
    for present in 0..8 {
        let (tree, mut catalog) = (Tree::new(shard()), Catalog::new());
        tree.apply_object(&kind(), Apply(cluster("b"), prod("default")));
        for (_, namespace) in
            namespaces.iter().enumerate().filter(|(bit, _)| present >> bit & 1 == 1)
        {
            tree.apply_object(&kind(), Apply(cluster("a"), prod(namespace)));
            let object = json!({"metadata": {"name": "prod", "namespace": namespace}});
            catalog.apply(Apply(cluster("a"), serde_json::from_value(object).unwrap()));
        }
        tree.apply_object(&kind(), RelistDone);
        for namespace in namespaces.map(Some).into_iter().chain([None]) {
            tree.apply_workspace(Apply(cluster("a"), mount(namespace)));
            let found = catalog.mounted(&cluster("a"), &reference(namespace));
            assert_eq!(target(&tree), found.map(|found| format!("https://{}", found.namespace())));
        }
    }
}

#[test]
fn a_ref_of_an_unreadable_kind_keeps_its_written_target_only_on_a_shard() {
    for (origin, expected) in [(shard(), Some("https://as-written")), (Origin::Plain, None)] {
        let tree = Tree::new(origin);
        tree.apply_workspace(Apply(cluster("a"), mount(None)));
        assert_eq!(target(&tree).as_deref(), expected);
        tree.set_unreadable(&kind(), "no such kind");
        assert_eq!(target(&tree).as_deref(), expected);
    }
}

#[test]
fn a_relist_drops_what_it_did_not_list_even_if_its_status_changed_meanwhile() {
    let tree = Tree::new(Origin::Plain);
    tree.apply_workspace(Apply(cluster("a"), mount(None)));
    tree.apply_workspace(RelistStart);
    tree.apply_object(&kind(), Apply(cluster("a"), prod("a")));
    tree.apply_workspace(RelistDone);
    assert_eq!(tree.workspace(&cluster("a"), "m"), None);

    tree.apply_workspace(Apply(cluster("a"), mount(None)));
    tree.apply_object(&kind(), RelistStart);
    assert_eq!(target(&tree).as_deref(), Some("https://a"));
    tree.apply_object(&kind(), RelistDone);
    assert_eq!(target(&tree), None);
}

#[test]
fn the_tree_is_synced_only_once_every_named_kind_has_been_tried() {
    let tree = Tree::new(Origin::Plain);
    tree.apply_shard(RelistDone);
    tree.apply_cluster(RelistDone);
    tree.apply_workspace(RelistApply(cluster("a"), mount(None)));
    tree.apply_workspace(RelistDone);
    assert!(!tree.is_synced());
    tree.set_unreadable(&kind(), "no such kind");
    assert!(tree.is_synced());
}

#[test]
fn a_kind_is_forgotten_with_the_last_workspace_that_names_it() {
    let tree = Tree::new(Origin::Plain);
    tree.apply_workspace(Apply(cluster("a"), mount(None)));
    tree.apply_workspace(Apply(cluster("b"), mount(None)));
    tree.apply_workspace(Delete(cluster("a"), Workspace::new("m")));
    assert_eq!(tree.retain_named_kinds(), [kind()].into());
    tree.apply_workspace(Apply(cluster("b"), Workspace::new("m")));
    assert_eq!(tree.retain_named_kinds(), [].into());
}
