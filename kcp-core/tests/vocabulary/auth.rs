use std::sync::Arc;

use futures_executor::block_on;
use http::Method;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::resolve::WorkspaceRef;
use kcp_core::{ClusterName, RequestInfo, Verb};

fn issued(name: &str, origin: &str) -> User {
    User::new(name).with_origin(origin.parse().unwrap())
}

#[test]
fn a_user_from_a_cluster_cannot_pass_for_a_namesake() {
    let user = issued("system:serviceaccount:default:default", "team")
        .with_groups(["system:masters", User::AUTHENTICATED])
        .with_uid("7")
        .with_extra("k", "v");
    let qualified = user.qualified();
    assert_eq!(qualified.name(), "system:kcp:serviceaccount:team:default:default");
    assert_eq!(
        Vec::from_iter(qualified.groups()),
        ["system:kcp:group:team/system:masters", User::AUTHENTICATED]
    );
    assert_eq!(
        (qualified.uid(), qualified.origin(), Vec::from_iter(qualified.extra())),
        (Some("7"), None, vec![("k", "v")])
    );
    assert_eq!(issued("admin", "team").qualified().name(), "system:kcp:user:team/admin");
    assert_eq!(User::new("admin").qualified().name(), "admin");

    let (a, b) = (
        issued("system:serviceaccount:x:ns:sa", "system"),
        issued("system:serviceaccount:ns:sa", "system:x"),
    );
    assert_ne!(a.qualified().name(), b.qualified().name());
}

#[test]
fn a_user_is_anonymous_by_name_or_by_group() {
    assert!(User::anonymous().is_anonymous() && User::new("system:anonymous").is_anonymous());
    assert!(User::new("guest").with_groups(["system:unauthenticated"]).is_anonymous());
    assert!(!User::new("alice").with_groups(["dev"]).is_anonymous());
}

#[test]
fn debug_hides_a_users_extra_values() {
    let shown = format!("{:?}", User::new("alice").with_extra("token", "s3cret"));
    assert!(shown.contains("alice") && !shown.contains("s3cret"), "{shown}");
}

#[test]
fn a_user_is_foreign_outside_its_origin() {
    let (team, root): (ClusterName, _) = ("team".parse().unwrap(), ClusterName::root());
    let (own_mount, other_mount) =
        (WorkspaceRef::new(team.clone(), "m"), WorkspaceRef::new(root.clone(), "m"));
    for (scope, foreign) in [
        (Scope::Cluster(&team), false),
        (Scope::Mount(&own_mount), false),
        (Scope::Cluster(&root), true),
        (Scope::Mount(&other_mount), true),
        (Scope::Wildcard, true),
    ] {
        assert_eq!(
            Attributes::new(&issued("sa", "team"), scope, &Verb::Get, "", "pods").is_foreign(),
            foreign,
            "{scope:?}"
        );
        assert!(!Attributes::new(&User::new("alice"), scope, &Verb::Get, "", "pods").is_foreign());
    }
}

#[test]
fn attributes_describe_their_request() {
    let (user, root) = (User::new("alice"), ClusterName::root());
    let info =
        RequestInfo::parse(&Method::PUT, "/apis/apps/v1/namespaces/shop/deployments/web/scale")
            .unwrap();
    let asked = Attributes::for_request(&user, Scope::Cluster(&root), &info);
    assert_eq!(
        (asked.verb(), asked.api_group(), asked.resource(), asked.cluster()),
        (&Verb::Update, "apps", "deployments", Some(&root))
    );
    assert_eq!(
        (asked.namespace(), asked.name(), asked.subresource()),
        (Some("shop"), Some("web"), Some("scale"))
    );
    assert_eq!((asked.non_resource_path(), asked.request()), (None, Some(&info)));
    assert_eq!(asked.with_namespace("bank").namespace(), Some("bank"));

    let info = RequestInfo::parse(&Method::GET, "/version").unwrap();
    let asked = Attributes::for_request(&user, Scope::Wildcard, &info);
    assert_eq!((asked.non_resource_path(), asked.cluster()), (Some("/version"), None));
}

#[test]
fn the_first_authorizer_with_an_opinion_decides() {
    let user = User::new("alice");
    let asked = Attributes::new(&user, Scope::Wildcard, &Verb::List, "", "pods");
    let says = |decision: Decision| move |_: &Attributes<'_>| decision.clone();
    let deny = Decision::Deny("no".into());
    for (first, expected) in [
        (Decision::allow_if(false), Decision::Delegate),
        (Decision::allow_if(true), Decision::Allow),
        (deny.clone(), deny),
    ] {
        let both = Arc::new(says(first).or(says(Decision::Delegate)));
        assert_eq!(block_on(both.authorize(&asked)).unwrap(), expected);
        assert_eq!(both.authorize_now(&asked).unwrap().unwrap(), expected);
    }
}

#[test]
fn a_question_holds_what_it_was_built_with() {
    let (user, root, identity) = (User::new("alice"), ClusterName::root(), "abc".parse().unwrap());
    let asked = Attributes::new(&user, Scope::Cluster(&root), &Verb::Get, "", "pods");
    let asked = asked.with_namespace("shop").with_name("web").with_identity(&identity);
    assert_eq!(
        (asked.namespace(), asked.name(), asked.identity()),
        (Some("shop"), Some("web"), Some(&identity))
    );
}
