use kcp_core::ObjectKey;
use kcp_core::WatchEvent::{Apply, Delete, RelistApply, RelistDone, RelistStart};
use kcp_registry::{Catalog, Cluster, GlobalNamespace};

use crate::{GLOBAL, catalog_of, other, root};

fn names<'a>(clusters: impl IntoIterator<Item = &'a Cluster>) -> Vec<String> {
    clusters
        .into_iter()
        .map(|cluster| format!("{}/{}", cluster.namespace(), cluster.name()))
        .collect()
}

fn keys(keys: Vec<ObjectKey>) -> Vec<String> {
    keys.iter().map(ToString::to_string).collect()
}

fn three_tenants() -> Catalog {
    let all = [("a", "prod"), ("b", "prod"), ("z", "dev"), (GLOBAL, "prod"), (GLOBAL, "shared")];
    catalog_of(all.map(|(namespace, name)| Cluster::new(namespace, name).with_label("env", name)))
}

#[test]
fn a_view_is_the_namespace_and_the_global_one_in_order() {
    let catalog = three_tenants();
    let (prod, shared) = (&*format!("{GLOBAL}/prod"), &*format!("{GLOBAL}/shared"));
    for (namespace, expected) in [
        ("a", vec!["a/prod", prod, shared]),
        ("z", vec![prod, shared, "z/dev"]),
        ("empty", vec![prod, shared]),
        ("", vec![prod, shared]),
        (GLOBAL, vec![prod, shared]),
    ] {
        let view = catalog.view(&root(), namespace);
        assert_eq!(names(view.iter()), expected);
        assert_eq!((view.len(), view.is_empty()), (expected.len(), false));
    }
    assert!(catalog.view(&other(), "a").is_empty());
}

#[test]
fn a_bare_name_means_ones_own_namespace_then_the_global_one() {
    let catalog = three_tenants();
    let found = |tenant, name| catalog.view(&root(), tenant).get(name).map(Cluster::namespace);
    assert_eq!(found("a", "prod"), Some("a"));
    assert_eq!(found("b", "prod"), Some("b"));
    assert_eq!(found("z", "prod"), Some(GLOBAL));
    assert_eq!(found("a", "dev"), None);
}

#[test]
fn a_qualified_name_is_exact_and_stays_in_the_view() {
    let catalog = three_tenants();
    let found = |name| catalog.view(&root(), "a").get(name).map(Cluster::namespace);
    assert_eq!(found("a/prod"), Some("a"));
    assert_eq!(found("kube-multicluster-public/prod"), Some(GLOBAL));
    for name in ["a/shared", "b/prod", "/prod", "a/", "a/a/prod", ""] {
        assert_eq!(found(name), None, "{name}");
    }
}

#[test]
fn label_selectors_narrow_a_view() {
    let catalog = three_tenants();
    let select = |text: &str| names(catalog.view(&root(), "z").select(&text.parse().unwrap()));
    assert_eq!(select("env=prod"), [format!("{GLOBAL}/prod")]);
    assert_eq!(select("env notin (prod, shared)"), ["z/dev"]);
    assert!(select("!env").is_empty());
}

#[test]
fn the_global_namespace_can_be_another() {
    let catalog = three_tenants().with_global_namespace("z".parse().unwrap());
    assert_eq!(names(catalog.view(&root(), "a").iter()), ["a/prod", "z/dev"]);
    assert!("".parse::<GlobalNamespace>().is_err());
}

#[test]
fn an_annotation_does_not_move_a_cluster_to_another_tenant() {
    let mut planted = Cluster::new("a", "prod").with_label("planted", "yes");
    planted.metadata.set_cluster(&root());
    let mut catalog = three_tenants();
    assert_eq!(keys(catalog.apply(Apply(other(), planted.clone()))), ["other|a/prod"]);
    assert_ne!(catalog.get(&root(), "a", "prod"), Some(&planted));
    assert_eq!(keys(catalog.apply(Delete(other(), planted))), ["other|a/prod"]);
    assert!(catalog.get(&root(), "a", "prod").is_some());
}

#[test]
fn a_cluster_with_no_namespace_is_in_default() {
    let mut catalog = catalog_of([Cluster::new("", "x")]);
    assert_eq!(names(catalog.view(&root(), "default").iter()), ["default/x"]);
    catalog.apply(Delete(root(), Cluster::new("default", "x")));
    assert!(catalog.is_empty());
}

#[test]
fn a_relist_shows_whole_and_reports_only_what_differs() {
    let cluster = |name| Cluster::new("a", name);
    let mut catalog = catalog_of(["changed", "gone", "same"].map(cluster));
    let listed = [cluster("same"), cluster("new"), cluster("changed").with_label("v", "2")];
    assert!(catalog.apply(RelistStart).is_empty());
    assert!(listed.into_iter().all(|listed| catalog.apply(RelistApply(root(), listed)).is_empty()));
    assert_eq!(names(catalog.view(&root(), "a").iter()), ["a/changed", "a/gone", "a/same"]);
    assert_eq!(keys(catalog.apply(RelistDone)), ["root|a/changed", "root|a/gone", "root|a/new"]);
    assert_eq!(names(catalog.view(&root(), "a").iter()), ["a/changed", "a/new", "a/same"]);
}

#[test]
fn reading_a_view_allocates_nothing() {
    let (catalog, root, selector) = (three_tenants(), root(), "env=prod".parse().unwrap());
    // A selector arranges itself when it is first used.
    catalog.view(&root, "a").select(&selector).count();
    let allocations = allocation_counter::measure(|| {
        let view = catalog.view(&root, "a");
        assert_eq!((view.select(&selector).count(), view.get("shared").is_some()), (2, true));
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn deleting_every_cluster_frees_what_they_took() {
    let mut catalog = Catalog::new();
    let all = || {
        (0..1000)
            .map(|n| (format!("c{}", n % 100).parse().unwrap(), Cluster::new(format!("n{n}"), "x")))
    };
    let allocations = allocation_counter::measure(|| {
        all().for_each(|(at, cluster)| drop(catalog.apply(Apply(at, cluster))));
        assert_eq!(catalog.len(), 1000);
        all().for_each(|(at, cluster)| drop(catalog.apply(Delete(at, cluster))));
    });
    assert!(catalog.is_empty());
    // An emptied B-tree keeps its root node.
    assert!(allocations.count_current <= 1, "{allocations:?}");
}

#[test]
fn a_catalog_is_synced_once_a_list_has_ended() {
    let mut catalog = Catalog::new();
    let events = [RelistDone, RelistStart, RelistDone, RelistStart];
    let synced = events.map(|event| {
        catalog.apply(event);
        catalog.is_synced()
    });
    assert_eq!(synced, [false, false, true, true]);
}
