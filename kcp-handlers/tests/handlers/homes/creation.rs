//! A home is made by its owner's first request.

use futures_executor::block_on;
use futures_util::{FutureExt, future::join_all};
use kcp_core::auth::{Attributes, Decision};
use kcp_core::home::HomeFormat;
use serde_json::json;
use tower::ServiceExt;

use super::host::{FORMATS, Host, write_in};
use crate::common::{context, request_by, send, status};

/// All that the store holds, less the clusters' names.
fn contents(host: &Host) -> String {
    let state = host.store.state();
    let workspaces = state.workspaces.iter().map(|(path, at)| (path, &at.owner, at.ready));
    format!("{:?} {:?}", workspaces.collect::<Vec<_>>(), state.rbac)
}

fn after_one_request(format: HomeFormat) -> Host {
    let host = Host::new(format);
    assert_eq!(host.write("alice", host.home("alice")).status(), 200);
    host
}

#[test]
fn the_first_request_is_served_in_the_new_home() {
    for format in FORMATS {
        let host = after_one_request(format);
        let served = host.served.only();
        let own = host.store.state().workspaces[&host.home("alice")].cluster.clone();
        assert_eq!(context(&served).cluster().unwrap().name(), &own);
    }
}

#[test]
fn buckets_the_home_and_its_owners_rights_are_created() {
    let host = after_one_request(HomeFormat::Base32);
    let (state, home) = (host.store.state(), host.home("alice"));
    let made = state.workspaces.iter().skip(2).map(|(path, record)| {
        let object = json!(record.object);
        json!([path, object["spec"]["type"]["name"], object["metadata"]["annotations"]])
    });
    let owner = json!({"experimental.tenancy.kcp.io/owner": r#"{"username":"alice"}"#});
    assert_eq!(
        made.collect::<Vec<_>>(),
        [
            json!(["root:users:fp", "homebucket", null]),
            json!(["root:users:fp:ma", "homebucket", null]),
            json!([home, "home", owner]),
        ]
    );
    let rights = state.rbac.iter().map(|(at, object)| {
        json!([at, object["kind"], object["roleRef"]["name"], object["subjects"][0]["name"]])
    });
    let role = &state.rbac[0].1;
    assert_eq!(
        rights.collect::<Vec<_>>(),
        [
            json!(["root:users:fp:ma", "ClusterRole", null, null]),
            json!(["root:users:fp:ma", "ClusterRoleBinding", role["metadata"]["name"], "alice"]),
            json!([home, "ClusterRoleBinding", "cluster-admin", "alice"]),
        ]
    );
    let rule = json!({
        "verbs": ["get"],
        "apiGroups": ["tenancy.kcp.io"],
        "resources": ["workspaces"],
        "resourceNames": [home.base()],
    });
    assert_eq!(role["rules"], json!([rule, {"verbs": ["access"], "nonResourceURLs": ["/"]}]));
}

#[test]
fn a_request_below_the_home_creates_the_home_and_nothing_below_it() {
    for format in FORMATS {
        let host = Host::new(format);
        let below = host.home("alice").join("project").unwrap();
        assert_eq!(host.write("alice", &below).status(), 403);
        assert_eq!(contents(&host), contents(&after_one_request(format)));
        host.store.add(&below, None);
        assert_eq!(host.write("alice", &below).status(), 200);
    }
}

#[test]
fn user_and_a_name_creates_only_a_hashed_home() {
    let host = Host::new(HomeFormat::Hashed);
    assert_eq!(host.write("alice", "user:alice").status(), 200);
    assert_eq!(contents(&host), contents(&after_one_request(HomeFormat::Hashed)));

    let host = Host::new(HomeFormat::Base32);
    assert_eq!(host.write("alice", "user:alice").status(), 403);
    assert_eq!(host.store.state().steps, 0);
}

#[test]
fn until_the_home_is_ready_the_answer_is_429_with_the_configured_delay() {
    let host = Host::new(HomeFormat::Base32);
    host.store.state().slow = true;
    let stack = host.stack_with(host.layer().retry_after(7));
    let attempt = || send(&stack, request_by("alice", &write_in(host.home("alice"))));
    for _ in ["a bucket", "another", "the home"] {
        for response in [attempt(), attempt()] {
            assert_eq!(status(&response).reason, "TooManyRequests");
            assert_eq!(response.headers()["retry-after"], "7");
        }
        host.store.schedule();
    }
    assert!(host.served.take().is_empty());
    assert_eq!(attempt().status(), 200);
}

#[test]
fn an_unschedulable_home_or_bucket_says_so_and_asks_for_no_retry() {
    for at in ["root:users:fp", "root:users:fp:ma:alice-7j3dvetjoi6i3oh2"] {
        let host = Host::new(HomeFormat::Base32);
        host.store.state().unschedulable = Some(at.parse().unwrap());
        for _ in 0..2 {
            let response = host.write("alice", host.home("alice"));
            assert_eq!(response.status(), 503);
            assert!(status(&response).message.ends_with("cannot be scheduled: no shard has room"));
            assert!(!response.headers().contains_key("retry-after"));
        }
    }
}

#[test]
fn a_hundred_first_requests_at_once_make_one_home() {
    for format in FORMATS {
        let host = Host::new(format);
        let line = write_in(host.home("alice"));
        let all = || {
            let requests = (0..100).map(|_| host.stack().oneshot(request_by("alice", &line)));
            block_on(join_all(requests)).into_iter().map(|response| response.unwrap().status())
        };
        host.store.state().slow = true;
        assert!(all().all(|code| code == 429));
        host.store.state().slow = false;
        assert!(all().all(|code| code == 200));
        assert_eq!(contents(&host), contents(&after_one_request(format)));
    }
}

/// `interrupt` stops a first request at the given step of the store.
fn assert_repaired_after(interrupt: impl Fn(&Host, usize)) {
    for format in FORMATS {
        let whole = after_one_request(format);
        let steps = whole.store.state().steps;
        for step in 1..=steps {
            let host = Host::new(format);
            interrupt(&host, step);
            assert!(host.served.take().is_empty());
            assert_eq!(host.write("alice", host.home("alice")).status(), 200, "step {step}");
            assert_eq!(contents(&host), contents(&whole));
        }
    }
}

#[test]
fn the_next_request_repairs_a_failure_at_any_step() {
    assert_repaired_after(|host, step| {
        host.store.state().failing_step = Some(step);
        let failure = status(&host.write("alice", host.home("alice")));
        assert!(failure.code == 500 && !failure.message.contains("db.internal"), "step {step}");
    });
}

#[test]
fn the_next_request_repairs_one_that_was_dropped_at_any_step() {
    assert_repaired_after(|host, polls| {
        let request = request_by("alice", &write_in(host.home("alice")));
        let mut dropped = Box::pin(host.stack().oneshot(request));
        assert!((0..polls).all(|_| dropped.as_mut().now_or_never().is_none()));
    });
}

#[test]
fn a_ready_home_costs_one_read_no_write_and_no_question() {
    let host = after_one_request(HomeFormat::Base32);
    let never = |_: &Attributes<'_>| -> Decision { panic!("the authorizer was asked") };
    let stack = host.stack_with(host.layer_with(never));
    for (cached, waits) in [(false, 1), (true, 0)] {
        let mut state = host.store.state();
        (state.cached, state.steps, state.writes) = (cached, 0, 0);
        drop(state);
        assert_eq!(send(&stack, request_by("alice", &write_in(host.home("alice")))).status(), 200);
        let state = host.store.state();
        assert_eq!((state.steps, state.writes), (waits, 0));
    }
}

#[test]
fn a_home_made_for_a_user_who_may_not_create_one_is_left_to_the_authorizer() {
    let host = Host::new(HomeFormat::Hashed);
    host.store.add(&host.home("admin"), Some("admin"));
    host.store.add(&host.home("guest"), Some("guest"));
    let stack = host.stack_with(host.layer_with(|_: &Attributes<'_>| Decision::NoOpinion));
    let codes = ["admin", "guest"]
        .map(|user| send(&stack, request_by(user, &write_in(host.home(user)))).status());
    assert_eq!(codes, [200, 403]);
    assert_eq!(host.store.state().writes, 0);
}

#[test]
fn what_is_ready_is_not_created_again() {
    let host = Host::new(HomeFormat::Base32);
    let home = host.home("alice");
    host.scheme.buckets_above(&home).into_iter().for_each(|bucket| host.store.add(&bucket, None));
    host.store.add(&home, Some("alice"));
    assert_eq!(host.write("alice", &home).status(), 200);
    assert_eq!(host.store.state().writes, 1, "only the grant was missing");
}

#[test]
fn a_grant_that_the_store_does_not_show_yet_asks_for_a_retry() {
    let host = Host::new(HomeFormat::Base32);
    host.store.state().hides_grants = true;
    assert_eq!(host.write("alice", host.home("alice")).status(), 429);
    assert!(host.served.take().is_empty());
}
