use kcp_core::ClusterName;
use kcp_core::resolve::{Lookup, PathIsName, Resolver, Route, WorkspaceEntry};
use serde_json::json;

use super::world::{UNKNOWN, World, needs};
use crate::common::get;

#[test]
fn a_path_and_its_clusters_name_lead_to_the_same_place() {
    for path in ["root:org:team", "corg:team", "cteam"] {
        assert_eq!(World::new().route(path, "/api"), "serve cteam");
        assert_eq!(World::new().needs(path), needs(&[], "cluster cteam"));
    }
    assert_eq!(World::new().route("*", "/api"), "wildcard");
    assert_eq!(World::new().needs("*"), needs(&[], "wildcard"));
}

#[test]
fn what_is_missing_or_unscheduled_is_unknown() {
    let world = World::new()
        .workspace(
            "root",
            "new",
            json!({"spec": {"cluster": "corg"}, "status": {"phase": "Scheduling"}}),
        )
        .workspace("root", "bare", json!({}))
        .workspace("root", "dangling", json!({"spec": {"cluster": "gone"}}))
        .child("gone", "orphan", "corphan");
    for path in [
        "nope",
        "org",
        "root:nope",
        "root:corg",
        "root:new",
        "root:new:team",
        "root:bare",
        "root:dangling:orphan",
    ] {
        assert_eq!(world.route(path, "/api"), UNKNOWN, "{path}");
        assert_eq!(world.needs(path), needs(&[], ""));
    }
}

#[test]
fn an_unavailable_workspace_closes_its_path_but_not_its_name() {
    let conditions = json!([{"type": "Other", "status": "False"}, {"type": "WorkspaceDisk", "status": "False", "reason": "Full", "message": "no space"}]);
    let world = World::new().workspace("root", "org", json!({"spec": {"cluster": "corg"}, "status": {"phase": "Unavailable", "conditions": conditions}}));
    for path in ["root:org", "root:org:team", "root:org:nope"] {
        assert_eq!(
            world.route(path, "/api"),
            "503 is unavailable: WorkspaceDisk is False: Full: no space"
        );
    }
    assert_eq!(world.needs("root:org"), needs(&["root:org"], "cluster corg"));
    assert_eq!(world.needs("root:org:team"), needs(&["root:org"], ""));
    assert_eq!(world.route("corg:team", "/api"), "serve cteam");
}

#[test]
fn nothing_is_unknown_until_the_lookup_is_synced() {
    let mut world = World::new();
    world.loading = true;
    for path in ["root", "root:nope"] {
        assert!(world.route(path, "/api").starts_with("503 cannot be looked up yet"));
    }
}

#[test]
fn a_user_prefix_stands_for_the_hashed_home() {
    let world = World::new().cluster("kvdk2spgmbix").child("kvdk2spgmbix", "app", "capp").child(
        "user",
        "kcp-admin",
        "cfake",
    );
    assert_eq!(world.route("user:kcp-admin", "/api"), "serve kvdk2spgmbix");
    assert_eq!(world.route("user:kcp-admin:app", "/api"), "serve capp");
    assert_eq!(world.route("user:other", "/api"), UNKNOWN);
}

#[test]
fn a_system_name_is_not_walked() {
    let world = World::new().cluster("system").child("system", "admin", "cfake");
    assert_eq!(world.route("system:admin", "/api"), UNKNOWN);
    assert_eq!(world.cluster("system:admin").route("system:admin", "/api"), "serve system:admin");
}

#[test]
fn a_shard_gets_the_clusters_name_and_needs_no_allow_list() {
    let world = World::new()
        .on_shard("cteam", "https://shard.internal/base/")
        .on_shard("corg", "http://shard.internal");
    assert_eq!(
        world.route("root:org:team", "/api?x=1"),
        "proxy https://shard.internal/base/clusters/cteam/api?x=1"
    );
    assert_eq!(world.needs("root:org:team"), needs(&[], "cluster cteam"));
    assert!(world.route("root:org", "/api").ends_with("is not https"));
    assert_eq!(world.needs("root:org"), needs(&[], "cluster corg"));
}

#[test]
fn the_path_is_the_name_only_for_a_resolver_that_says_so() {
    for path in ["root:org:team", "user:alice"] {
        let resolution = Resolver::path_is_name().resolve(&path.parse().unwrap(), &get("/api"));
        assert!(
            matches!(resolution.route(), Route::Serve(cluster) if cluster.name() == path),
            "{resolution:?}"
        );
    }
    let child = WorkspaceEntry::ready(ClusterName::path_is_name("root:org".parse().unwrap()));
    assert_eq!(PathIsName.workspace(&ClusterName::root(), "org"), Some(child));
}

#[test]
fn the_steps_say_how_a_decision_came_about() {
    let world = World::new().mount("link", "LogicalCluster", "/clusters/corg");
    let steps = world.resolver().explain(&"root:link:team".parse().unwrap(), &get("/api")).steps;
    let expected = [
        "workspace link in root links to corg",
        "workspace team in corg is cluster cteam",
        "cluster cteam is served here",
    ];
    assert_eq!(Vec::from_iter(steps.iter().map(ToString::to_string)), expected);
}

#[test]
fn a_cluster_is_entered_only_in_the_phases_that_kcp_allows() {
    let open = ["", "Initializing", "Ready", "Inactive", "Terminating", "Deleting"];
    for phase in open.into_iter().chain(["Scheduling", "Unavailable", "Future"]) {
        let world = World::new().described("corg", json!({"status": {"phase": phase}}));
        for path in ["root:org", "corg"] {
            let expected =
                if open.contains(&phase) { "serve corg" } else { "403 cannot be entered" };
            assert!(world.route(path, "/api").starts_with(expected), "{phase}");
            assert_eq!(world.needs(path), needs(&[], "cluster corg"));
        }
        assert_eq!(world.route("root:org:team", "/api"), "serve cteam");
    }
}

#[test]
fn an_inactive_cluster_serves_only_what_reactivates_it() {
    for key in ["core.kcp.io/inactive", "internal.kcp.io/inactive"] {
        let annotated = |value| {
            World::new().described("corg", json!({"metadata": {"annotations": {key: value}}}))
        };
        assert_eq!(annotated("false").route("corg", "/api"), "serve corg");
        for rest in ["/api", "/api/v1/pods", "/openapix", "/apis/other/v1/logicalclusters"] {
            assert_eq!(annotated("true").route("root:org", rest), "403 is marked inactive");
        }
        for rest in ["/openapi/v2", "/apis/core.kcp.io/v1alpha1/logicalclusters/cluster"] {
            assert_eq!(annotated("true").route("root:org", rest), "serve corg");
        }
    }
}

#[test]
fn roots_services_go_to_the_root_shard_as_they_are() {
    let world = World::new();
    let resolver = world.resolver().with_services("https://root.example".parse().unwrap());
    let target =
        |path: &str, rest: &str| match resolver.resolve(&path.parse().unwrap(), &get(rest)).route()
        {
            Route::Proxy(to) => to.uri(&rest.parse().unwrap()).ok(),
            _ => None,
        };
    let rest = "/services/apiexport/root/x/clusters/*/api?watch=1";
    assert_eq!(target("root", rest).unwrap().to_string(), format!("https://root.example{rest}"));
    assert_eq!([target("root:org", rest), target("root", "/api/v1/services/x")], [None, None]);
}
