//! What a backend may say back.

use std::io;

use super::mock::{Mock, PODS, lines};
use crate::common::status;

const WEBSOCKET: [(&str, &str); 2] =
    [("connection", "keep-alive, Upgrade"), ("upgrade", "WebSocket")];

#[test]
fn a_backend_cannot_speak_for_the_whole_origin() {
    let dropped = [
        "set-cookie",
        "set-cookie2",
        "set_cookie",
        "nel",
        "report-to",
        "service-worker-allowed",
        "www-authenticate",
        "alt-svc",
        "clear-site-data",
        "strict-transport-security",
        "access-control-allow-origin",
        "refresh",
        "keep-alive",
        "proxy-authenticate",
        "upgrade",
        "transfer-encoding",
        "content-length",
        "x-named",
    ];
    let others = [("connection", "x-named"), ("etag", "e"), ("retry-after", "1"), ("warning", "w")];
    let mock = Mock::answering(429, &[&dropped.map(|name| (name, "7"))[..], &others].concat());
    let response = mock.call(PODS, &[]);
    assert_eq!(response.status(), 429);
    assert_eq!(lines(response.headers()), ["etag: e", "retry-after: 1", "warning: w"]);
}

#[test]
fn a_redirect_under_the_target_leads_through_the_mount() {
    for (mount, location, seen) in [
        ("edge", "/api/?x=1", "/clusters/root:edge/api/?x=1"),
        ("edge", "https://EDGE.test:443/apis", "/clusters/root:edge/apis"),
        ("edge", "https://edge.test/apis", "/clusters/root:edge/apis"),
        ("edge", "//edge.test/apis#top", "/clusters/root:edge/apis#top"),
        ("edge", "./home", "/clusters/root:edge/home"),
        ("edge", "home?x=1#/y", "/clusters/root:edge/home?x=1#/y"),
        ("edge", "/app/#/home", "/clusters/root:edge/app/#/home"),
        ("edge", "a/../b/.", "/clusters/root:edge/b/"),
        ("edge", "#top", "/clusters/root:edge/api#top"),
        ("path", "home", "/clusters/root:path/home"),
        ("path", "/other/api", "/clusters/root:path/api"),
        ("kcp:b", "/clusters/root:a:b/api", "/clusters/root:kcp:b/api"),
    ] {
        let mock =
            Mock::answering(301, &[("location", location), ("location", "https://evil.test")]);
        let response = mock.call(&format!("GET /clusters/root:{mount}/api"), &[]);
        assert_eq!(response.status(), 301);
        assert_eq!(lines(response.headers()), [format!("location: {seen}")]);
    }
}

#[test]
fn any_other_redirect_from_a_mount_is_a_502() {
    for (mount, location) in [
        ("edge", "https://evil.test/api"),
        ("edge", "http://edge.test/api"),
        ("edge", "https://edge.test:8443/api"),
        ("edge", "https://edge.test@evil.test/api"),
        ("edge", "//evil.test/api"),
        ("edge", "/\\evil.test/api"),
        ("edge", "/../root:other/api"),
        ("edge", "/%2e%2E/root:other/api"),
        ("edge", "../root:other/api"),
        ("edge", ""),
        ("edge", "javascript:alert(1)"),
        ("edge", ".\t./root:other/api"),
        ("path", "../api"),
        ("path", "/api"),
        ("path", "/otherwise/api"),
        ("kcp", "/clusters/root:a:b/api"),
    ] {
        let mock = Mock::answering(302, &[("location", location)]);
        let response = mock.call(&format!("GET /clusters/root:{mount}/api"), &[]);
        assert_eq!(status(&response).code, 502, "{location}");
        assert!(!response.headers().contains_key("location"));
    }
    for code in [301, 307] {
        let mock = Mock::answering(code, &[("location", "/api/v1/secrets")]);
        assert_eq!(mock.call("DELETE /clusters/root:edge/api/v1/pods", &[]).status(), 502);
    }
}

#[test]
fn a_web_app_may_answer_a_post_with_a_redirect() {
    const APP: &str = "/clusters/root:edge/api/v1/namespaces/n/services/app/proxy";
    for code in [302, 303] {
        let mock = Mock::answering(code, &[("location", "../home")]);
        let response = mock.call(&format!("POST {APP}/login/form"), &[]);
        assert_eq!(response.status(), code);
        assert_eq!(response.headers()["location"], format!("{APP}/home"));
    }
    let done = Mock::answering(303, &[("location", "/api")]);
    assert_eq!(done.call("POST /clusters/root:edge/api/v1/pods", &[]).status(), 303);
}

#[test]
fn answers_that_send_nobody_astray_pass() {
    let outside = [("location", "https://elsewhere.test/api")];
    let created = Mock::answering(201, &outside).call("POST /clusters/root:edge/api/v1/pods", &[]);
    assert_eq!((created.status().as_u16(), created.headers().len()), (201, 0));
    assert_eq!(Mock::answering(304, &[]).call(PODS, &[]).status(), 304);
    let from_shard =
        Mock::answering(308, &outside).call("POST /clusters/root:far/api/v1/pods", &[]);
    assert_eq!(from_shard.headers()["location"], outside[0].1);
}

#[test]
fn an_upgrade_passes_both_ways() {
    for protocol in ["websocket", "SPDY/3.1"] {
        let headers = [("connection", "Upgrade"), ("upgrade", protocol)];
        let mock = Mock::answering(101, &headers);
        let response = mock.call(PODS, &headers);
        let expected = ["connection: Upgrade".to_owned(), format!("upgrade: {protocol}")];
        assert_eq!(
            (response.status().as_u16(), lines(response.headers())),
            (101, expected.to_vec())
        );
        assert_eq!(lines(&mock.seen.only().headers)[..2], expected);
    }
}

#[test]
fn no_upgrade_can_carry_http_past_the_proxy() {
    let h2c = [("connection", "Upgrade, HTTP2-Settings"), ("upgrade", "h2c")];
    let mock = Mock::answering(101, &h2c);
    assert_eq!(mock.call(PODS, &h2c).status(), 502);
    assert!(!mock.seen.only().headers.contains_key("upgrade"));

    assert_eq!(
        mock.call(PODS, &[("connection", "upgrade"), ("upgrade", "h2c, websocket")]).status(),
        502
    );
    assert_eq!(mock.seen.only().headers["upgrade"], "websocket");

    assert_eq!(Mock::answering(101, &WEBSOCKET).call(PODS, &[]).status(), 502);
    assert_eq!(Mock::answering(101, &[]).call(PODS, &WEBSOCKET).status(), 502);
    assert_eq!(Mock::answering(403, &WEBSOCKET).call(PODS, &WEBSOCKET).headers().len(), 0);
}

#[test]
fn a_dead_backend_gives_a_502_status_and_is_asked_once() {
    let mock = Mock::new(|_| Err(io::Error::other("10.0.0.7 refused").into()));
    for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
        let response = mock.call(&format!("{method} /clusters/root:edge/api/v1/pods"), &[]);
        let expected = r#"the target of workspace "root:edge" did not answer: "10.0.0.7 refused""#;
        assert_eq!((status(&response).code, &*status(&response).message), (502, expected));
        assert!(!response.headers().contains_key("retry-after"));
        mock.seen.only();
    }
    let response = mock.call("GET /clusters/root:far/api", &[]);
    assert_eq!(status(&response).message, r#"the shard of workspace "root:far" did not answer"#);
}
