//! A caller's identity arrives exactly, or not at all.

use bytes::Bytes;
use http::{Response, request::Parts};
use kcp_core::auth::User;
use kcp_handlers::Authenticator;
use kcp_handlers::proxy::{Binding, FrontProxyAuthenticator};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tower::Layer;

use super::mock::{Mock, PODS, call_as, lines, stack, tree};
use crate::common::{Recorder, allow_all, always, context, request, send, status, token_is_name};

fn forward(user: &User, binding: Binding, mock: &Mock) -> Response<Bytes> {
    call_as(user, mock.bound(binding), PODS, &[])
}

#[derive(Clone)]
struct Verified;

/// Who a second server takes the sender of these headers for.
fn second_hop(headers: http::HeaderMap, is_verified: bool) -> Option<User> {
    let is_proxy = |request: &Parts| request.extensions.get::<Verified>().is_some();
    let authenticator = FrontProxyAuthenticator::new(is_proxy).or(token_is_name);
    let served = Recorder::default();
    let mut request = request("GET /clusters/root/api", &[]);
    *request.headers_mut() = headers;
    if is_verified {
        request.extensions_mut().insert(Verified);
    }
    send(&stack(tree(), authenticator, allow_all).layer(served.clone()), request);
    served.take().pop().map(|request| context(&request).user().unwrap().clone())
}

#[test]
fn every_part_of_a_user_is_sent_as_kubernetes_reads_it() {
    let mock = Mock::ok();
    let user = User::new("测试 用户")
        .with_uid("7")
        .with_groups(["cn=a,ou=b"])
        .with_extra("example.com/Scope%", "read")
        .with_extra("example.com/Scope%", "");
    forward(&user, Binding::remote_headers(), &mock);
    let expected = [
        "x-kcp-mount-hops: 1",
        "x-remote-extra-example.com%2f%53cope%25: read",
        "x-remote-extra-example.com%2f%53cope%25: ",
        "x-remote-group: cn=a,ou=b",
        "x-remote-group: system:authenticated",
        "x-remote-uid: 7",
        "x-remote-user: 测试 用户",
    ];
    let headers = mock.seen.only().headers;
    assert_eq!(lines(&headers), expected);
    assert!(!format!("{headers:?}").contains("read"), "an extra's value shows in {headers:?}");
}

#[test]
fn a_user_from_one_cluster_cannot_pass_for_a_namesake() {
    let mock = Mock::ok();
    let account =
        User::new("system:serviceaccount:default:default").with_groups(["system:masters"]);
    let account = account.with_origin("root".parse().unwrap());
    let stack = stack(tree(), always(account), allow_all).allow_foreign_users();
    send(&stack.proxy(mock.proxy()).layer(Recorder::default()), request(PODS, &[]));
    let headers = mock.seen.only().headers;
    assert_eq!(headers["x-remote-user"], "system:kcp:serviceaccount:root:default:default");
    assert_eq!(headers["x-remote-group"], "system:kcp:group:root/system:masters");
}

#[test]
fn a_value_that_a_header_would_change_is_refused() {
    let mock = Mock::ok();
    let alice = || User::new("alice");
    for (user, part) in [
        (User::new(" admin"), "user name"),
        (User::new("admin\u{a0}"), "user name"),
        (User::new("a\r\nX-Remote-Group: system:masters"), "user name"),
        (alice().with_groups(["system:masters\t"]), "group"),
        (alice().with_uid("7\0"), "UID"),
        (alice().with_extra("", "x"), "extra key"),
        (alice().with_extra("k".repeat(70_000), "x"), "extra key"),
        (alice().with_extra("scope", "s3cret\n"), "value of the extra"),
    ] {
        for binding in [Binding::remote_headers(), Binding::impersonate("host".parse().unwrap())] {
            let status = status(&forward(&user, binding, &mock));
            assert!(status.code == 403 && status.message.contains(part), "{status:?}");
            assert!(!status.message.contains("s3cret"));
        }
    }
    assert!(mock.seen.take().is_empty());
}

#[test]
fn an_identity_may_fill_the_headers_but_not_overflow_them() {
    let mock = Mock::ok();
    let with_extras =
        |count| (0..count).fold(User::new("a"), |user, n| user.with_extra(format!("k{n}"), "v"));
    // `system:authenticated` is one more.
    assert_eq!(forward(&with_extras(4095), Binding::remote_headers(), &mock).status(), 200);
    assert_eq!(forward(&with_extras(4096), Binding::remote_headers(), &mock).status(), 431);
    assert_eq!(forward(&with_extras(4096), Binding::no_identity(), &mock).status(), 200);
}

#[test]
fn only_a_verified_proxy_is_believed() {
    let name = |headers: &[(&str, &str)], is_verified| {
        let user = second_hop(request("GET /", headers).into_parts().0.headers, is_verified);
        user.map(|user| user.name().to_owned())
    };
    let (claim, token) = (("X-Remote-User", "admin"), ("authorization", "Bearer bob"));
    assert_eq!(name(&[claim, token], true).as_deref(), Some("admin"));
    assert_eq!(name(&[claim, token], false).as_deref(), Some("bob"));
    assert_eq!(name(&[token], true).as_deref(), Some("bob"));
    assert_eq!(name(&[("x-remote-user", ""), token], true).as_deref(), Some("bob"));
    assert_eq!(name(&[claim], false), None);
    assert_eq!(name(&[("x-remote-group", "system:masters")], true), None);
    assert_eq!(name(&[claim, ("x-remote-user", "alice"), token], true), None);
    assert_eq!(name(&[claim, ("x-remote-extra-%ff", "x")], true), None);
}

#[test]
fn a_verified_proxy_is_believed_with_or_without_waiting() {
    let authenticator = FrontProxyAuthenticator::new(|_: &Parts| true);
    let (parts, _) = request("GET /", &[("x-remote-user", "admin")]).into_parts();
    let waited = futures_executor::block_on(authenticator.authenticate(&parts));
    for answer in [waited, authenticator.authenticate_now(&parts).unwrap()] {
        assert_eq!(answer.unwrap(), Some(User::new("admin")));
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_second_hop_sees_the_same_user_or_none(
        [name, uid, group, key, value] in prop::array::uniform5("[aZ%:/,é😀]{1,3}[ \\t\\n\"]?[b%]{0,9}"),
    ) {
        let mock = Mock::ok();
        let user = User::new(name).with_uid(uid).with_groups([&group, User::AUTHENTICATED]);
        let user = user.with_extra(key, value);
        let code = forward(&user, Binding::remote_headers(), &mock).status();
        match mock.seen.take().pop() {
            Some(seen) => prop_assert_eq!(second_hop(seen.headers, true), Some(user)),
            None => prop_assert_eq!(code, 403),
        }
    }
}
