use http::{Method, StatusCode};
use kcp_core::resolve::{MAX_LINKS, Route};
use serde_json::json;

use super::world::{UNKNOWN, World, needs};

const LINK: &str = "LogicalCluster";

#[test]
fn a_proxy_appends_the_rest_and_the_query() {
    let world = World::new().mount("plain", "Proxy", "https://K8s.example:6443/").mount(
        "far",
        "",
        "https://kcp.example/clusters/far",
    );
    assert_eq!(
        world.route("root:plain", "/api/v1/pods?watch=1"),
        "proxy https://k8s.example:6443/api/v1/pods?watch=1"
    );
    assert_eq!(world.route("root:far", "/"), "proxy https://kcp.example/clusters/far/");
    assert_eq!(world.needs("root:plain"), needs(&["root:plain"], "mount root:plain"));
}

#[test]
fn a_rest_without_a_slash_cannot_extend_the_target() {
    for (type_, word) in [("Proxy", "proxy"), ("Redirect", "redirect")] {
        for target in ["https://kcp.example", "https://kcp.example/clusters/far"] {
            let world = World::new().mount("m", type_, target);
            assert_eq!(world.route("root:m", "*"), format!("{word} {target}/*"));
        }
    }
}

#[test]
fn segments_below_a_mount_are_appended_or_unknown() {
    for (type_, word) in [("Proxy", "proxy"), ("Redirect", "redirect")] {
        let world = World::new().mount("far", type_, "https://kcp.example/base/clusters/far");
        assert_eq!(
            world.route("root:far:a:b", "/api"),
            format!("{word} https://kcp.example/base/clusters/far:a:b/api")
        );
        for target in [
            "",
            "/k8s/far",
            "/myclusters/far",
            "/clusters/*",
            "/clusters/system",
            "/clusters/system:admin",
            "/clusters/user",
        ] {
            let world = World::new().mount("m", type_, &format!("https://kcp.example{target}"));
            assert_eq!(world.route("root:m:child", "/api"), UNKNOWN, "{target}");
        }
    }
}

#[test]
fn a_second_cluster_prefix_never_leaves_the_server() {
    let world = World::new()
        .mount("p", "Proxy", "https://a.example")
        .mount("r", "Redirect", "https://a.example")
        .on_shard("corg", "https://s.example");
    for path in ["root:p", "root:r", "root:org"] {
        for rest in [
            "/clusters/other/api",
            "/clusters",
            "/%63lusters/other",
            "//clusters/other",
            "/clusters%2Fother",
        ] {
            assert!(world.route(path, rest).starts_with("400 "), "{path} {rest}");
        }
        assert!(!world.route(path, "/clustersets").starts_with("400 "));
    }
    assert_eq!(world.route("root", "/clusters/other"), "serve root");
}

#[test]
fn a_link_goes_on_from_its_target_and_grants_nothing() {
    for target in
        ["/clusters/root:org", "/clusters/corg/", "https://anywhere.test/clusters/root%3Aorg"]
    {
        let world = World::new().mount("link", LINK, target);
        assert_eq!(world.route("root:link", "/api"), "serve corg");
        assert_eq!(world.needs("root:link:team"), needs(&[], "cluster cteam"));
        assert_eq!(world.route("root:link:nope", "/api"), UNKNOWN);
    }
}

#[test]
fn a_link_to_a_mount_is_gated_by_that_mount() {
    let world = World::new().mount("far", "Proxy", "https://kcp.example/clusters/far").mount(
        "link",
        LINK,
        "/clusters/root:far:a",
    );
    assert_eq!(
        world.route("root:link:b", "/api"),
        "proxy https://kcp.example/clusters/far:a:b/api"
    );
    assert_eq!(world.needs("root:link"), needs(&["root:far"], "mount root:far"));
}

#[test]
fn a_link_does_not_reveal_an_unavailable_target() {
    let world = World::new()
        .workspace(
            "corg",
            "team",
            json!({"spec": {"cluster": "cteam"}, "status": {"phase": "Unavailable"}}),
        )
        .mount("link", LINK, "/clusters/corg:team");
    assert_eq!(world.needs("root:link"), needs(&["corg:team"], "cluster cteam"));
    assert_eq!(world.needs("root:link:below"), needs(&["corg:team"], ""));
}

#[test]
fn segments_after_a_link_cannot_spell_a_system_or_home_name() {
    let world = World::new()
        .cluster("system")
        .cluster("system:admin")
        .cluster("user")
        .cluster("kvdk2spgmbix");
    let world = world.mount("s", LINK, "/clusters/system").mount("u", LINK, "/clusters/user");
    assert_eq!(world.route("root:s:admin", "/api"), UNKNOWN);
    assert_eq!(world.route("root:u:kcp-admin", "/api"), UNKNOWN);
}

#[test]
fn sixteen_links_are_followed_and_seventeen_are_not() {
    for (type_, end) in [(LINK, "serve root"), ("Redirect", "redirect /clusters/root:l15/api")] {
        let world = (1..=MAX_LINKS + 1)
            .fold(World::new().child("root", "l0", "root"), |world, n| {
                world.mount(&format!("l{n}"), type_, &format!("/clusters/root:l{}", n - 1))
            });
        assert_eq!(world.route("root:l16", "/api"), end);
        assert!(world.loop_ahead("root:l16").is_empty());
        match type_ {
            LINK => assert_eq!(
                world.route("root:l17", "/api"),
                "508 is behind a loop of mounts, or more than 16 of them"
            ),
            _ => assert_eq!(world.loop_ahead("root:l17").len(), 17),
        }
    }
    let world = World::new().mount("up", LINK, "/clusters/root");
    assert_eq!(world.route(&format!("root{}", ":up".repeat(16)), "/api"), "serve root");
    assert!(world.route(&format!("root{}", ":up".repeat(17)), "/api").starts_with("508"));
}

#[test]
fn links_and_redirects_share_one_limit() {
    let world =
        World::new().mount("up", LINK, "/clusters/root").mount("r", "Redirect", "/clusters/root");
    assert!(world.loop_ahead(&format!("root{}:r", ":up".repeat(15))).is_empty());
    assert_eq!(world.loop_ahead(&format!("root{}:r", ":up".repeat(16))), ["root:r"]);
}

#[test]
fn a_loop_is_gated_by_every_mount_in_it() {
    let world =
        |a, b| World::new().mount("a", a, "/clusters/root:b").mount("b", b, "/clusters/root:a");
    assert!(world(LINK, LINK).route("root:a", "/api").starts_with("508"));
    assert_eq!(world(LINK, LINK).needs("root:a"), needs(&["root:a", "root:b"], ""));
    assert_eq!(world("Redirect", "Redirect").loop_ahead("root:a"), ["root:a", "root:b"]);
    assert!(world("Redirect", LINK).loop_ahead("root:a").contains(&"root:a".to_owned()));
}

#[test]
fn what_lies_beyond_a_redirect_is_told_only_to_those_who_may_get_it() {
    let link = |to: &str| json!({"spec": {"URL": to, "mount": {"type": LINK}}});
    let world = World::new()
        .mount("up", LINK, "/clusters/root")
        .mount("r", "Redirect", "/clusters/corg")
        .workspace("corg", "link", link("/clusters/cteam"))
        .workspace("corg", "circle", link("/clusters/corg:circle"));
    for ups in [0, 14, 15, 16] {
        for name in ["link", "circle", "team", "nope"] {
            let path = format!("root{}:r:{name}", ":up".repeat(ups));
            assert_eq!(world.route(&path, "/api"), format!("redirect /clusters/corg:{name}/api"));
            assert_eq!(world.needs(&path), needs(&["root:r"], "mount root:r"));
        }
    }
    assert_eq!(
        world.loop_ahead(&format!("root{}:r:link", ":up".repeat(15))),
        ["corg:link", "root:r"]
    );
    assert_eq!(world.loop_ahead("root:r:circle"), ["corg:circle", "root:r"]);
}

#[test]
fn a_redirect_keeps_the_rest_and_keeps_a_write_a_write() {
    let world = World::new().mount("old", "Redirect", "/clusters/root:org").mount(
        "lost",
        "Redirect",
        "/clusters/nope",
    );
    assert_eq!(
        world.route("root:old:team", "/api/v1/pods?limit=1"),
        "redirect /clusters/root:org:team/api/v1/pods?limit=1"
    );
    assert_eq!(world.route("root:lost", "/"), "redirect /clusters/nope/");
    assert_eq!(world.needs("root:old"), needs(&["root:old"], "mount root:old"));
    let resolution = world.resolve("root:old", "/api");
    let Route::Redirect(redirect) = resolution.route() else { panic!("{resolution:?}") };
    for method in [Method::GET, Method::HEAD] {
        assert_eq!(redirect.status_code(&method), StatusCode::MOVED_PERMANENTLY);
    }
    for method in [Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS] {
        assert_eq!(redirect.status_code(&method), StatusCode::PERMANENT_REDIRECT);
    }
}

#[test]
fn a_bad_mount_is_unavailable_with_its_reason() {
    for (type_, url, reason) in [
        ("Proxy", "", "no target in spec.URL"),
        ("Proxy", "/clusters/root", "does not start with https://"),
        ("Proxy", "http://a.example", "is not https"),
        ("Proxy", "https://elsewhere.test", "list of hosts to proxy to"),
        ("Redirect", "https://elsewhere.test", "list of hosts to redirect to"),
        ("Redirect", "//elsewhere.test/clusters/root", "is not /clusters/<path>"),
        ("Redirect", "root:org", "/clusters/<path>"),
        (LINK, "root:org", "/clusters/<path>"),
        (LINK, "/clusters/*", "is not /clusters/<path>"),
        (LINK, "/clusters/root/api", "is not /clusters/<path>"),
        (LINK, "https://a.example", "is not /clusters/<path>"),
        ("proxy", "https://a.example", r#"spec.mount.type is "proxy", not Proxy"#),
    ] {
        let world = World::new().mount("m", type_, url);
        let route = world.route("root:m", "/api");
        assert!(route.starts_with("503 is unavailable: ") && route.contains(reason), "{route}");
        assert_eq!(world.needs("root:m"), needs(&["root:m"], ""));
    }
}

#[test]
fn rights_in_a_mounts_own_cluster_do_not_reveal_why_it_is_unavailable() {
    let mount =
        json!({"spec": {"cluster": "corg", "mount": {}}, "status": {"phase": "Unavailable"}});
    assert_eq!(World::new().workspace("root", "m", mount).needs("root:m"), needs(&["root:m"], ""));
}

#[test]
fn a_mount_carries_its_ca() {
    let with = |ca: &str| {
        World::new().workspace(
            "root",
            "m",
            json!({"spec": {"URL": "https://a.example", "caBundle": ca, "mount": {}}}),
        )
    };
    let resolution = with("UEVN\nUEVN\n").resolve("root:m", "/api");
    assert!(
        matches!(resolution.route(), Route::Proxy(forward) if forward.ca_bundle().unwrap() == "PEMPEM")
    );
    assert!(with("-----BEGIN").route("root:m", "/api").ends_with("spec.caBundle is not base 64"));
}

#[test]
fn a_reason_does_not_grow_with_the_object() {
    let failed = json!({"type": "WorkspaceX", "status": "False", "message": "é".repeat(100_000)});
    let object = json!({"status": {"phase": "Unavailable", "conditions": [failed]}});
    let refusal = World::new().workspace("root", "m", object).route("root:m", "/api");
    assert!(
        refusal.starts_with("503 is unavailable: WorkspaceX is False: é") && refusal.len() < 1100
    );
}
