//! Nobody creates, enters or learns of a home that is not theirs.

use bytes::Bytes;
use futures_executor::block_on;
use futures_util::future::join_all;
use http::Response;
use kcp_core::BoxError;
use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::home::HomeFormat;
use kcp_core::resolve::Resolver;
use kcp_handlers::StackLayer;
use serde_json::Value;
use tower::{Layer, ServiceExt};

use super::host::{FORMATS, Host, TILDE, write_in};
use crate::common::{Recorder, allow_all, always, request, request_by, send, token_is_name};

/// Byte for byte what the authorization layer says when it denies this request.
#[track_caller]
fn assert_plain_403(response: Response<Bytes>, user: &str, line: &str) {
    let deny = |_: &Attributes<'_>| Decision::NoOpinion;
    let caller = always(User::new(user));
    let stack = StackLayer::new(caller, Resolver::path_is_name(), deny).layer(Recorder::default());
    let denied = send(&stack, request(line, &[]));
    assert_eq!(denied.status(), 403);
    let seen = |it: &Response<Bytes>| (it.status(), it.headers().clone(), it.body().clone());
    assert_eq!(seen(&response), seen(&denied));
}

#[test]
fn anothers_home_is_the_same_403_however_far_it_has_come_and_however_it_is_named() {
    for format in FORMATS {
        let host = Host::new(format);
        let home = host.home("alice");
        let probe = || {
            let own = host.store.state().workspaces.get(&home).map(|at| at.cluster.to_string());
            let steps = host.store.state().steps;
            let names = [home.to_string(), format!("{home}:below"), "user:alice".into()];
            for line in names.into_iter().chain(own).map(write_in) {
                assert_plain_403(host.send("bob", &line), "bob", &line);
            }
            assert_eq!(host.store.state().steps, steps, "the store was reached");
        };
        host.store.state().slow = true;
        probe();
        while host.write("alice", &home).status() == 429 {
            probe();
            host.store.schedule();
            probe();
        }
        host.served.only();
        probe();
    }
}

#[test]
fn the_owner_reaches_a_home_by_its_clusters_name_and_an_admin_by_any() {
    for format in FORMATS {
        let host = Host::new(format);
        let home = host.home("alice");
        host.write("alice", &home);
        let cluster = host.store.state().workspaces[&home].cluster.clone();
        assert_eq!(host.write("alice", &cluster).status(), 200);
        assert_eq!(host.write("admin", &cluster).status(), 200);
        assert_eq!(host.write("admin", &home).status(), 200);
    }
}

#[test]
fn not_even_an_admin_causes_anothers_home_or_any_bucket() {
    let host = Host::new(HomeFormat::Base32);
    let own_bucket = host.home("admin").parent().unwrap();
    let beside_own = own_bucket.join("other").unwrap();
    for path in [host.home("alice"), own_bucket, beside_own, "root:users:zz".parse().unwrap()] {
        assert_eq!(host.write("admin", path).status(), 403);
    }
    assert_eq!(host.store.state().steps, 0);
}

#[test]
fn anonymous_callers_and_users_with_an_origin_have_no_home() {
    for format in FORMATS {
        let host = Host::new(format);
        let stack = host.stack_with(host.layer_with(allow_all));
        for line in [TILDE, &write_in(host.home("system:anonymous"))] {
            assert_plain_403(send(&stack, request(line, &[])), "system:anonymous", line);
        }
        for line in [TILDE, &write_in(host.home("alice"))] {
            assert_plain_403(send(&stack, request_by("root/alice", line)), "alice", line);
        }
        assert_eq!(host.store.state().steps, 0);
    }
}

struct Answers(Option<Decision>);

impl Authorizer for Answers {
    async fn authorize(&self, _: &Attributes<'_>) -> Result<Decision, BoxError> {
        self.0.clone().ok_or("the policy server is down".into())
    }
}

#[test]
fn only_an_allow_creates_a_home_or_shows_it() {
    let deny = Decision::Deny("a secret rule".into());
    for answer in [Some(Decision::NoOpinion), Some(Decision::Delegate), Some(deny), None] {
        let host = Host::new(HomeFormat::Base32);
        let stack = host.stack_with(host.layer_with(Answers(answer)));
        for line in [TILDE, &write_in(host.home("alice"))] {
            assert_plain_403(send(&stack, request_by("alice", line)), "alice", line);
        }
        assert_eq!(host.store.state().writes, 0);
    }
}

#[test]
fn a_home_that_may_not_be_created_is_not_served_even_where_every_path_resolves() {
    let host = Host::new(HomeFormat::Base32);
    let stack = StackLayer::new(token_is_name, Resolver::path_is_name(), allow_all)
        .homes(host.layer())
        .layer(host.served.clone());
    let line = write_in(host.home("guest"));
    assert_plain_403(send(&stack, request_by("guest", &line)), "guest", &line);
}

#[test]
fn of_two_users_who_share_a_path_the_second_gets_403() {
    let collisions =
        include_str!("../../../../kcp-core/tests/vectors/homes_buckets_collisions.jsonl");
    let mut checked = 0;
    for line in collisions.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let [first, second] = [0, 1].map(|i| case["users"][i].as_str().unwrap().to_owned());
        let (host, line) =
            (Host::new(HomeFormat::Buckets), write_in(case["home"].as_str().unwrap()));
        // Even with an authorizer that would let both in, and a cache that shows a ready home.
        host.store.state().cached = true;
        let call = |user: &String, line: &str| {
            let stack =
                StackLayer::new(always(User::new(user)), Resolver::path_is_name(), allow_all);
            send(&stack.homes(host.layer()).layer(host.served.clone()), request(line, &[]))
        };
        assert_eq!(call(&first, &line).status(), 200);
        for line in [TILDE, &line] {
            assert_plain_403(call(&second, line), &second, line);
        }
        host.served.only();
        checked += 1;
    }
    assert!(checked > 10);
}

#[test]
fn of_two_users_who_race_for_one_path_only_one_gets_rights_there() {
    let host = Host::new(HomeFormat::Buckets);
    // With one short bucket, two names with one leaf soon share it too.
    let scheme = host.scheme.clone().with_bucket_levels(1).unwrap().with_bucket_size(1).unwrap();
    let names = (0..).map(|number| format!("{number}@example.com"));
    let home = scheme.home_of("0@example.com").unwrap();
    let users: Vec<_> =
        names.filter(|name| scheme.home_of(name).unwrap() == home).take(2).collect();
    let (stack, line) = (host.stack_with(host.layer().scheme(scheme)), write_in(&home));

    let requests = users.iter().map(|user| stack.clone().oneshot(request_by(user, &line)));
    let responses = block_on(join_all(requests)).into_iter();
    assert_eq!(
        responses.map(|response| response.unwrap().status()).collect::<Vec<_>>(),
        [200, 403]
    );
    assert!(!format!("{:?}", host.store.state().rbac).contains(&users[1]));
    assert_plain_403(send(&stack, request_by(&users[1], &line)), &users[1], &line);
}

#[test]
fn a_workspace_with_no_owner_is_not_taken_over_as_a_home() {
    let host = Host::new(HomeFormat::Hashed);
    host.store.add(&host.home("alice"), None);
    for line in [TILDE, &write_in(host.home("alice")), &write_in("user:alice")] {
        assert_plain_403(host.send("alice", line), "alice", line);
    }
    assert_eq!(host.store.state().writes, 0);
}
