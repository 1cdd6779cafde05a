use kcp_core::workspace::{MountObject, MountRef, Phase, Workspace};
use kcp_core::{Condition, ConditionStatus, WatchEvent};
use kcp_registry::{Catalog, Cluster};

use crate::{GLOBAL, at, catalog_of, cluster_ref, mounting, other, root};

fn prod() -> Cluster {
    Cluster::new("a", "prod")
        .with_endpoint("10.0.0.0/8", "10.0.0.1:6443")
        .with_endpoint("0.0.0.0/0", "prod.example")
        .with_ca_bundle("Y2Fj\nYQ==\n")
}

fn reporting(status: ConditionStatus) -> Cluster {
    let mut cluster = prod();
    cluster.status.report(Condition::new("OK", status).because("Probe", "timed out"), at(0));
    cluster
}

fn propagated(catalog: &Catalog, mut workspace: Workspace) -> Workspace {
    catalog.propagate_mount(&root(), &mut workspace, None, at(1));
    assert!(!catalog.propagate_mount(&root(), &mut workspace, None, at(2)), "it must settle");
    workspace
}

fn why_unavailable(workspace: &Workspace) -> &str {
    assert_eq!(workspace.status.phase, Some(Phase::Unavailable));
    assert_eq!(workspace.spec.ca_bundle, None);
    &Condition::find(&workspace.status.conditions, "WorkspaceMountReady").unwrap().message
}

#[test]
fn a_workspace_gets_its_url_and_ca_from_the_cluster_and_not_from_its_author() {
    let mut workspace = mounting(prod().mount_ref());
    workspace.spec.url = Some("https://elsewhere.example".into());
    let workspace = propagated(&catalog_of([prod()]), workspace);
    assert_eq!(workspace.spec.url.as_deref(), Some("https://prod.example"));
    assert_eq!(workspace.spec.ca_bundle.as_deref(), Some("Y2FjYQ=="));
    assert_eq!(workspace.status.phase, Some(Phase::Ready));
}

#[test]
fn the_proxys_address_picks_the_endpoint() {
    let target = |ip: &str| prod().with_ca_bundle("").mount_object(ip.parse().ok());
    assert_eq!(target("10.1.1.1"), MountObject::ready("https://10.0.0.1:6443"));
    assert_eq!(target("fd00::1"), MountObject::not_ready("it has no server endpoint for fd00::1"));
}

#[test]
fn a_workspace_is_unavailable_only_while_ok_is_false() {
    let down = catalog_of([reporting(ConditionStatus::False)]);
    let workspace = propagated(&down, mounting(prod().mount_ref()));
    assert!(why_unavailable(&workspace).ends_with(r#"its OK condition is False: "timed out""#));
    for cluster in [reporting(ConditionStatus::True), reporting(ConditionStatus::Unknown), prod()] {
        let again = propagated(&catalog_of([cluster]), workspace.clone());
        assert_eq!(again.status.phase, Some(Phase::Ready));
    }
}

#[test]
fn a_cluster_that_cannot_be_dialled_says_why() {
    for (cluster, why) in [
        (Cluster::new("a", "prod"), "it has no server endpoint"),
        (prod().with_endpoint("x", "y"), "serverEndpoints[2].clientCIDR"),
        (prod().with_ca_bundle("?"), "caBundle: must be base 64"),
    ] {
        let workspace = propagated(&catalog_of([cluster]), mounting(prod().mount_ref()));
        assert!(why_unavailable(&workspace).contains(why), "{workspace:?}");
    }
}

#[test]
fn a_cluster_of_another_logical_cluster_is_not_found() {
    let mut catalog = catalog_of([prod()]);
    let mut workspace = propagated(&catalog, mounting(prod().mount_ref()));
    catalog.apply(WatchEvent::Delete(root(), prod()));
    catalog.apply(WatchEvent::Apply(other(), prod()));
    workspace.metadata.set_cluster(&other());
    assert!(why_unavailable(&propagated(&catalog, workspace)).ends_with("was not found"));
}

#[test]
fn a_ref_is_exact_or_with_no_namespace_means_default_and_then_the_global_one() {
    let all = [("default", "both"), (GLOBAL, "both"), (GLOBAL, "shared"), ("a", "own")];
    let catalog = catalog_of(all.map(|(namespace, name)| Cluster::new(namespace, name)));
    let found = |namespace, name| {
        catalog.mounted(&root(), &cluster_ref(namespace, name)).map(Cluster::namespace)
    };
    assert_eq!((found(None, "both"), found(None, "shared")), (Some("default"), Some(GLOBAL)));
    assert_eq!((found(None, "own"), found(None, "a/own")), (None, None));
    assert_eq!((found(Some("a"), "own"), found(Some("a"), "shared")), (Some("a"), None));
}

#[test]
fn workspaces_that_mount_no_cluster_are_left_alone() {
    let namesake = MountRef::new("cluster.x-k8s.io/v1beta1", "Cluster", Some("a"), "prod");
    let catalog = catalog_of([prod()]);
    assert_eq!(catalog.mounted(&root(), &namesake), None);
    for workspace in [Workspace::new("plain"), mounting(namesake)] {
        assert_eq!(propagated(&catalog, workspace.clone()), workspace);
    }
}
