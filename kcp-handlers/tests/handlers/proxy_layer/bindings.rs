//! Which backend is told what about the caller.

use http::{HeaderMap, request::Parts};
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::resolve::{Resolver, TargetPolicy};
use kcp_handlers::proxy::{Binding, FrontProxyAuthenticator, ProxyLayer};
use kcp_handlers::{AuditAnnotations, StackLayer};
use tower::Layer;

use super::mock::{Mock, PODS, call, call_as, delegate, lines, stack, tree};
use crate::common::{Recorder, Tree, allow_all, request, request_by, send, token_is_name};

const ON_SHARD: &str = "GET /clusters/root:far/api/v1/pods";

fn sent(user: &User, proxy: impl FnOnce(&Mock) -> ProxyLayer<Mock>, line: &str) -> HeaderMap {
    let mock = Mock::ok();
    call_as(user, proxy(&mock), line, &[]);
    mock.seen.only().headers
}

#[test]
fn a_restriction_covers_its_host_and_port_however_they_are_spelt() {
    for (bound, mounted, code) in [
        ("https://edge.test", "https://edge.test/api", 403),
        ("https://edge.test/admin", "https://edge.test", 403),
        ("https://edge.test/admin", "https://EDGE.test.:443/%61dmin", 403),
        ("https://192.0.2.1:8443", "http://192.0.2.1:08443", 403),
        ("https://192.0.2.1", "https://[::ffff:c000:201]", 403),
        ("https://192.0.2.1", "https://0xc0.0.513", 403),
        ("https://192.0.2.1", "https://3221225985", 403),
        ("https://[2001:db8::1]", "https://[2001:DB8:0::0001]", 403),
        ("https://edge.test", "https://edge.test:8443", 200),
        ("https://edge.test", "https://edge.test/open", 200),
        ("https://192.0.2.1", "https://192.0.2.2", 200),
    ] {
        let mock = Mock::ok();
        let proxy = (mock.proxy().bind(bound.parse().unwrap(), Binding::no_identity()))
            .bind("https://edge.test/open".parse().unwrap(), Binding::remote_headers());
        let host = mounted.parse::<kcp_core::resolve::TargetUrl>().unwrap().authority().to_string();
        let policy = TargetPolicy::new().allow_plain_http().allow_proxy_to(host.parse().unwrap());
        let tree = Tree::new().mount("root", "edge", "Proxy", mounted);
        let stack =
            StackLayer::new(token_is_name, Resolver::new(tree).with_policy(policy), delegate);
        let service = stack.proxy(proxy).layer(Recorder::default());
        assert_eq!(send(&service, request_by("alice", PODS)).status(), code, "{mounted}");
        assert_eq!(mock.seen.take().len(), usize::from(code == 200));
    }
}

#[test]
fn a_shard_gets_the_plain_identity_and_enforces_its_origin() {
    let robot = User::for_service_account("far".parse().unwrap(), "default", "robot");
    let headers = sent(&robot, Mock::proxy, ON_SHARD);
    assert_eq!(headers["x-remote-user"], "system:serviceaccount:default:robot");
    assert_eq!(headers["x-remote-extra-authentication.kcp.io%2fcluster-name"], "far");
    let scoped = sent(&User::new("bob").with_scope(&"far".parse().unwrap()), Mock::proxy, ON_SHARD);

    let tree = Tree::new().child("root", "far", "far").child("root", "other", "other");
    let behind = FrontProxyAuthenticator::new(|_: &Parts| true);
    let shard = stack(tree, behind, allow_all).layer(Recorder::default());
    for headers in [headers, scoped] {
        for (cluster, code) in [("far", 200), ("other", 403), ("*", 403)] {
            let mut request = request(&format!("GET /clusters/{cluster}/api/v1/pods"), &[]);
            *request.headers_mut() = headers.clone();
            assert_eq!(send(&shard, request).status(), code, "{cluster}");
        }
    }
}

#[test]
fn a_shard_hears_of_privileged_groups_only_if_the_host_says_so() {
    let groups = ["system:masters", "system:kcp:initializer:x", "staff", ""];
    let admin = User::new("admin").with_groups(groups);
    let told = |headers: HeaderMap| -> Vec<_> {
        let groups = headers.get_all("x-remote-group").iter();
        groups.map(|group| group.to_str().unwrap().to_owned()).collect()
    };
    assert_eq!(told(sent(&admin, Mock::proxy, ON_SHARD)), ["staff", "system:authenticated"]);
    let trusting = |mock: &Mock| {
        mock.proxy().bind_shards(|_| Binding::remote_headers().allow_privileged_groups())
    };
    assert_eq!(told(sent(&admin, trusting, ON_SHARD))[..3], groups[..3]);
    assert_eq!(told(sent(&admin, Mock::proxy, PODS)).len(), 4, "the empty group is left out");
}

#[test]
fn a_mount_never_gets_the_binding_of_the_shards() {
    let mock = Mock::ok();
    let proxy = mock.proxy().bind_shards(|_| Binding::impersonate("secret".parse().unwrap()));
    let tree = tree().mount("root", "sly", "Proxy", "https://shard.test");
    let service = stack(tree, token_is_name, allow_all).proxy(proxy).layer(Recorder::default());
    for (workspace, has_secret) in [("far", true), ("sly", false)] {
        send(&service, request_by("alice", &format!("GET /clusters/root:{workspace}/api")));
        assert_eq!(mock.seen.only().headers.contains_key("authorization"), has_secret);
    }
}

#[test]
fn a_shard_is_told_who_really_calls_and_where_it_may_act_as_another() {
    let seen = |is_server_wide: bool, group| {
        let mock = Mock::ok();
        let proxy = mock.proxy().bind_shards(|_| Binding::remote_headers());
        let rights =
            move |it: &Attributes<'_>| Decision::allow_if(is_server_wide || it.cluster().is_some());
        let stack = stack(tree(), token_is_name, rights).allow_impersonation();
        let headers = [
            ("authorization", "Bearer alice"),
            ("impersonate-user", "bob"),
            ("impersonate-group", group),
        ];
        send(&stack.proxy(proxy).layer(Recorder::default()), request(ON_SHARD, &headers));
        lines(&mock.seen.only().headers).join("\n")
    };
    let (anywhere, only_there) = (seen(true, "system:masters"), seen(false, "staff"));
    for told in [&anywhere, &only_there] {
        assert!(
            told.contains("x-remote-user: alice") && told.contains("impersonate-user: bob"),
            "{told}"
        );
    }
    assert!(!anywhere.contains("masters") && !anywhere.contains("scopes"), "{anywhere}");
    assert!(
        only_there.contains("x-remote-extra-authentication.kcp.io%2fscopes: cluster:"),
        "{only_there}"
    );
}

#[test]
fn a_passed_token_keeps_the_user_that_it_was_let_to_act_as() {
    let mock = Mock::ok();
    let stack = stack(tree(), token_is_name, allow_all).allow_impersonation();
    let service = stack.proxy(mock.bound(Binding::pass_token())).layer(Recorder::default());
    send(
        &service,
        request(PODS, &[("authorization", "Bearer admin"), ("impersonate-user", "bob")]),
    );
    let expected = ["authorization: Bearer admin", "impersonate-user: bob", "x-kcp-mount-hops: 1"];
    assert_eq!(lines(&mock.seen.only().headers), expected);
}

#[test]
fn the_audited_decision_is_the_final_one() {
    let decision = |proxy, authorizer: fn(&Attributes<'_>) -> Decision| {
        let response = call(proxy, authorizer, PODS, &[]);
        let audit = response.extensions().get::<AuditAnnotations>().unwrap();
        audit.get("authorization.k8s.io/decision").unwrap()
    };
    assert_eq!(decision(Mock::ok().proxy(), delegate), "allow");
    assert_eq!(decision(Mock::ok().bound(Binding::no_identity()), delegate), "forbid");
    assert_eq!(decision(Mock::answering(403, &[]).proxy(), delegate), "forbid");
    assert_eq!(decision(Mock::answering(403, &[]).proxy(), allow_all), "allow");
}
