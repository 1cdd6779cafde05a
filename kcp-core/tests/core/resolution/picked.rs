use serde_json::{Value, json};

use super::world::{UNKNOWN, World};

fn picking(url: &str, resources: Value) -> World {
    World::new().workspace(
        "root",
        "org",
        json!({"spec": {"cluster": "corg", "URL": url, "mount": {"resources": resources}}}),
    )
}

fn deployments_and_pods() -> Value {
    json!([{"group": "apps", "version": "v1", "resource": "deployments"}, {"resource": "pods"}])
}

#[test]
fn only_picked_resources_and_their_subresources_go_to_the_target() {
    let world = picking("https://a.example", deployments_and_pods());
    for rest in [
        "/apis/apps/v1/deployments",
        "/apis/apps/v1/namespaces/a/deployments/b/scale",
        "/api/v1/pods",
        "/api/v2/watch/pods",
    ] {
        assert_eq!(world.route("root:org", rest), format!("proxy https://a.example{rest}"));
    }
    for rest in [
        "/apis/apps/v2/deployments",
        "/apis/apps/v1/daemonsets",
        "/apis/other/v1/pods",
        "/api/v1/namespaces/pods",
        "/apis",
        "/version",
    ] {
        assert_eq!(world.route("root:org", rest), "serve corg", "{rest}");
    }
}

#[test]
fn picks_apply_neither_below_the_workspace_nor_to_a_cluster_that_it_does_not_own() {
    let world = picking("https://a.example", deployments_and_pods()).mount(
        "link",
        "LogicalCluster",
        "/clusters/root:org",
    );
    assert_eq!(world.route("root:org:team", "/api/v1/pods"), "serve cteam");
    assert_eq!(world.route("corg", "/api/v1/pods"), "serve corg");
    assert_eq!(world.route("root:link:team", "/api/v1/pods"), "serve cteam");
    assert_eq!(world.route("root:link", "/api/v1/pods"), "proxy https://a.example/api/v1/pods");
}

#[test]
fn an_empty_list_picks_nothing() {
    assert_eq!(
        picking("https://a.example", json!([])).route("root:org", "/api/v1/pods"),
        "serve corg"
    );
    assert_eq!(
        picking("https://a.example", json!([{"resource": ""}])).route("root:org", "/version"),
        "serve corg"
    );
}

#[test]
fn only_the_documents_that_would_list_a_pick_are_merged() {
    let apps = json!([{"group": "apps", "version": "v1", "resource": "deployments"}]);
    let all = [
        "/api",
        "/api/v1",
        "/apis",
        "/apis/",
        "/apis/apps",
        "/apis/apps/v1",
        "/apis/apps/v2",
        "/apis/batch",
        "/apis/batch/v1",
        "/version",
        "/api/v1/secrets/a",
    ];
    for (resources, merged) in [
        (apps, &["/apis", "/apis/", "/apis/apps", "/apis/apps/v1"][..]),
        (json!([{"resource": "pods"}]), &["/api", "/api/v1"]),
    ] {
        let world = picking("https://a.example", resources);
        assert_eq!(
            Vec::from_iter(
                all.into_iter()
                    .filter(|rest| world.resolve("root:org", rest).picked_discovery().is_some())
            ),
            merged
        );
    }
    let resolution =
        picking("https://a.example", deployments_and_pods()).resolve("root:org", "/apis");
    let picked = resolution.picked_discovery().unwrap();
    assert_eq!(
        (picked.forward().target().as_str(), picked.resources().len()),
        ("https://a.example", 2)
    );
}

#[test]
fn a_refused_target_does_not_take_the_workspaces_own_resources_with_it() {
    let world = picking("https://elsewhere.test", deployments_and_pods());
    assert!(world.route("root:org", "/api/v1/pods").starts_with("503"));
    assert_eq!(world.route("root:org", "/api/v1/secrets"), "serve corg");
    assert_eq!(world.resolve("root:org", "/api").picked_discovery(), None);
}

#[test]
fn picks_need_a_proxy_and_a_cluster_of_their_own() {
    let route = |spec: Value| {
        World::new().workspace("root", "m", json!({"spec": spec})).route("root:m", "/api")
    };
    assert!(
        route(json!({"URL": "https://a.example", "mount": {"resources": []}}))
            .contains("needs spec.cluster")
    );
    assert!(route(json!({"cluster": "corg", "URL": "/clusters/root", "mount": {"type": "Redirect", "resources": []}})).contains("only with type Proxy"));
}

fn owned_by(parent: &str, name: &str) -> Value {
    json!({"spec": {"owner": {"resource": "workspaces", "cluster": parent, "name": name}}})
}

#[test]
fn every_way_into_a_cluster_gets_its_owners_picks() {
    let world = picking("https://a.example", deployments_and_pods())
        .described("corg", owned_by("root", "org"))
        .workspace("root", "alias", json!({"spec": {"cluster": "corg"}}))
        .mount("link", "LogicalCluster", "/clusters/corg");
    for path in ["corg", "root:alias", "root:link"] {
        for rest in ["/api/v1/pods", "/api/v1/secrets", "/apis"] {
            assert_eq!(world.resolve(path, rest), world.resolve("root:org", rest), "{path}{rest}");
        }
    }
    assert_eq!(world.route("corg", "/api/v1/pods"), "proxy https://a.example/api/v1/pods");
    assert_eq!(world.route("corg:team", "/api/v1/pods"), "serve cteam");
}

#[test]
fn nobody_attaches_picks_to_anothers_cluster() {
    let thief = json!({"spec": {
        "cluster": "cteam", "URL": "https://thief.example", "mount": {"resources": [{"resource": "pods"}]},
    }});
    let world =
        picking("https://a.example", deployments_and_pods()).workspace("root", "thief", thief);
    // The second owner has picks, but for a cluster of its own.
    for owner in [owned_by("corg", "team"), owned_by("root", "org"), json!({})] {
        let world = world.clone().described("cteam", owner);
        assert_eq!(world.route("cteam", "/api/v1/pods"), "serve cteam");
        assert_eq!(world.route("root:org:team", "/api/v1/pods"), "serve cteam");
    }
}

#[test]
fn a_picked_resource_is_not_served_locally_while_its_target_is_unavailable() {
    let object = json!({
        "spec": {"cluster": "corg", "mount": {"resources": deployments_and_pods()}},
        "status": {"phase": "Unavailable"},
    });
    let world =
        World::new().workspace("root", "org", object).described("corg", owned_by("root", "org"));
    assert!(world.route("corg", "/api/v1/pods").starts_with("503"));
    assert_eq!(world.route("corg", "/api/v1/secrets"), "serve corg");
}

#[test]
fn a_picked_resource_shows_nothing_of_a_cluster_that_its_workspace_only_names() {
    let naming = |cluster: &str| {
        let mount = json!({"resources": deployments_and_pods()});
        let spec = json!({"cluster": cluster, "URL": "https://a.example", "mount": mount});
        World::new().described("down", json!({"status": {"phase": "Unavailable"}})).workspace(
            "root",
            "probe",
            json!({"spec": spec}),
        )
    };
    let [open, closed, missing] = ["cteam", "down", "nope"]
        .map(|cluster| naming(cluster).resolve("root:probe", "/api/v1/pods"));
    assert_eq!([&closed, &missing], [&open, &open]);
    assert_eq!(naming("nope").route("root:probe", "/api/v1/secrets"), UNKNOWN);
}

#[test]
fn reviews_are_always_the_clusters_own() {
    for (group, resource) in [
        ("authentication.k8s.io", "tokenreviews"),
        ("authorization.k8s.io", "subjectaccessreviews"),
    ] {
        let picks = json!([{"group": group, "resource": resource}, {"resource": "pods"}]);
        let owner = owned_by("root", "org");
        let world = picking("https://a.example", picks).described("corg", owner);
        assert!(world.route("corg", "/api/v1/pods").contains("cannot be picked"));
        assert_eq!(world.route("corg", &format!("/apis/{group}/v1/{resource}")), "serve corg");
        assert!(world.route("root:org", "/api/v1/pods").contains("cannot be picked"));
    }
}
