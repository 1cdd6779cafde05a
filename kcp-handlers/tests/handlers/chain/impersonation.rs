//! A request to act as another user is honoured whole, or refused.

use bytes::Bytes;
use http::{Response, request::Parts};
use kcp_core::auth::{Attributes, Decision, Scope, User};
use kcp_core::resolve::Resolver;
use kcp_handlers::{AuditAnnotations, Permit, StackLayer};
use tower::Layer;

use crate::common::{Recorder, Tree, allow_all, request, send, status, token_is_name};

fn tree() -> Resolver<Tree> {
    let tree = Tree::new().child("root", "a", "a").child("root", "b", "b");
    Resolver::new(tree.mount("a", "moved", "Redirect", "/clusters/root:b"))
}

#[test]
fn any_impersonation_header_is_refused_with_its_cause() {
    let served = Recorder::default();
    let service = StackLayer::new(token_is_name, tree(), allow_all).layer(served.clone());
    for (name, value, cause) in [
        ("impersonate-user", "alice", "does not honour"),
        ("impersonate-user", "", "impersonate-user is missing"),
        ("impersonate-group", "viewers", "impersonate-user is missing"),
        ("impersonate-uid", "7", "impersonate-user is missing"),
        ("impersonate-extra-scopes", "view", "impersonate-user is missing"),
        ("impersonate_user", "alice", "impersonate_user\" is unknown"),
    ] {
        let headers = [("authorization", "Bearer admin"), (name, value)];
        let response = send(&service, request("DELETE /clusters/root/api/v1/nodes/n", &headers));
        let status = status(&response);
        assert!(status.code == 403 && status.message.contains(cause), "{name}: {status:?}");
        let audit = response.extensions().get::<AuditAnnotations>().unwrap();
        assert_eq!(audit.user().unwrap().name(), "admin");
        assert_eq!(audit.get("authorization.k8s.io/decision").unwrap(), "forbid");
    }
    assert_eq!(served.take().len(), 0);
}

#[test]
fn an_authenticator_that_honours_the_headers_must_return_the_very_user() {
    let asked = [
        ("impersonate-user", "alice"),
        ("impersonate-uid", "7"),
        ("impersonate-group", "dev"),
        ("impersonate-extra-scopes", "view"),
    ];
    let bare = || User::new("alice").with_uid("7").with_groups(["dev"]);
    let alice = || bare().with_extra("scopes", "view");
    for (returned, code) in [
        (alice(), 200),
        (alice().with_groups(["system:authenticated"]), 200),
        (alice().with_scope(&"root".parse().unwrap()), 200),
        (alice().with_groups(["system:masters"]), 403),
        (alice().retain_groups(|_| false), 403),
        (alice().with_uid("8"), 403),
        (alice().with_extra("scopes", "edit"), 403),
        (bare(), 403),
    ] {
        let shown = format!("{returned:?}");
        let stack = StackLayer::new(move |_: &Parts| Some(returned.clone()), tree(), allow_all);
        let response =
            send(&stack.layer(Recorder::default()), request("GET /clusters/root/api", &asked));
        assert_eq!(response.status(), code, "{shown}");
    }
}

/// admin may impersonate everywhere, and alice in `a`. Anyone may do all else.
fn rights(asked: &Attributes<'_>) -> Decision {
    Decision::allow_if(match (asked.verb().as_str(), asked.user().name(), asked.scope()) {
        ("impersonate", "admin", _) => true,
        ("impersonate", "alice", Scope::Cluster(cluster)) => cluster == "a",
        ("impersonate", "helpdesk", _) => asked.resource() == "users",
        (verb, ..) => verb != "impersonate",
    })
}

fn act(caller: &str, workspace: &str, asked: &[(&str, &str)]) -> (Response<Bytes>, Option<User>) {
    let served = Recorder::default();
    let stack = StackLayer::new(token_is_name, tree(), rights).allow_impersonation();
    let token = format!("Bearer {caller}");
    let headers = [asked, &[("authorization", &token)]].concat();
    let line = format!("GET /clusters/{workspace}/api/v1/pods");
    let response = send(&stack.layer(served.clone()), request(&line, &headers));
    (response, served.take().pop().map(|it| Permit::of(&it.extensions).unwrap().user().clone()))
}

const BOB: (&str, &str) = ("impersonate-user", "bob");
const MASTERS: (&str, &str) = ("impersonate-group", "system:masters");

#[test]
fn a_server_wide_right_gives_the_whole_user() {
    let (response, user) = act("admin", "*", &[BOB, MASTERS]);
    let user = user.unwrap();
    assert_eq!(Vec::from_iter(user.groups()), ["system:masters", "system:authenticated"]);
    assert!(user.name() == "bob" && !user.is_confined());
    let audit = response.extensions().get::<AuditAnnotations>().unwrap();
    let named = ["impersonator", "impersonated-user"]
        .map(|key| audit.get(&format!("authentication.kcp.io/{key}")).unwrap());
    assert_eq!(named, ["admin", "bob"]);
    assert_eq!(act("admin", "root:a:moved", &[BOB]).0.status(), 301);
}

#[test]
fn a_workspaces_right_confines_the_user_to_that_workspace() {
    let user = act("alice", "root:a", &[BOB]).1.unwrap();
    assert_eq!(Vec::from_iter(user.extra()), [("authentication.kcp.io/scopes", "cluster:a")]);
    for workspace in ["root", "root:b", "*", "root:a:moved"] {
        assert_eq!(act("alice", workspace, &[BOB]).0.status(), 403, "{workspace}");
    }
    let refused = status(&act("alice", "root:a", &[BOB, MASTERS]).0).message;
    assert!(refused.starts_with(r#"groups "system:masters" is forbidden"#), "{refused}");
}

#[test]
fn each_part_of_the_user_needs_its_own_right() {
    assert_eq!(act("helpdesk", "root:a", &[BOB]).0.status(), 200);
    for (part, resource) in [
        (("impersonate-group", "dev"), "groups"),
        (("impersonate-uid", "7"), "uids"),
        (("impersonate-extra-scopes", "all"), "userextras/scopes"),
    ] {
        let message = status(&act("helpdesk", "root:a", &[BOB, part]).0).message;
        assert!(
            message.contains(&format!("cannot impersonate resource \"{resource}\"")),
            "{message}"
        );
    }
}

#[test]
fn an_impersonated_service_account_is_the_requested_workspaces_own() {
    let robot = [("impersonate-user", "system:serviceaccount:shop:robot")];
    let user = act("admin", "root:b", &robot).1.unwrap();
    assert!(user.origin().unwrap() == "b" && user.is_in("system:serviceaccounts:shop"));
    assert_eq!(act("helpdesk", "root:b", &robot).0.status(), 403);
}

#[test]
fn impersonation_does_not_show_whether_a_workspace_exists() {
    let told = |workspace: &str| {
        status(&act("alice", workspace, &[BOB]).0).message.replace(workspace, "WORKSPACE")
    };
    assert_eq!(told("root:b"), told("root:nothing"));
    assert_eq!(told("root:b"), told("root:a:moved"));
}
