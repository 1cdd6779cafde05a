use std::sync::Arc;

use futures_executor::block_on;
use http::Method;
use kcp_core::auth::{
    Attributes, Authorizer, BoxAuthorizer, Decision, Denied, Scope, TryAgain, User, try_fn,
};
use kcp_core::resolve::WorkspaceRef;
use kcp_core::{ClusterName, RequestInfo, Verb};

use crate::common::name;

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

/// Whether `user` is foreign in the clusters `a` and `b`, at a mount in each, and on the wildcard.
fn foreign_in(user: &User) -> [bool; 5] {
    let (a, b) = (name("a"), name("b"));
    let [in_a, in_b] = [&a, &b].map(|cluster| WorkspaceRef::new(cluster.clone(), "edge"));
    [
        Scope::Cluster(&a),
        Scope::Cluster(&b),
        Scope::Mount(&in_a),
        Scope::Mount(&in_b),
        Scope::Wildcard,
    ]
    .map(|scope| Attributes::new(user, scope, &Verb::Get, "", "pods").is_foreign())
}

#[test]
fn kcps_extras_confine_a_user() {
    const ORIGIN: &str = "authentication.kcp.io/cluster-name";
    const SCOPES: &str = "authentication.kcp.io/scopes";
    for (extras, foreign) in [
        (&[][..], [false; 5]),
        (&[(ORIGIN, "a")], [false, true, false, true, true]),
        (&[(ORIGIN, "a"), (ORIGIN, "a"), (SCOPES, "cluster:a")], [false, true, false, true, true]),
        (&[(ORIGIN, "a"), (ORIGIN, "b")], [true; 5]),
        (&[(ORIGIN, "A b")], [true; 5]),
        (&[(ORIGIN, "")], [true; 5]),
        (&[(SCOPES, "cluster:a,cluster:b")], [false, false, true, true, true]),
        (
            &[(SCOPES, "cluster:a,cluster:b"), (SCOPES, "cluster:b")],
            [true, false, true, true, true],
        ),
        (&[(SCOPES, "a")], [true; 5]),
        (&[(SCOPES, "")], [true; 5]),
    ] {
        let user =
            extras.iter().fold(User::new("u"), |user, (key, value)| user.with_extra(*key, *value));
        assert_eq!(foreign_in(&user), foreign, "{extras:?}");
        assert_eq!(user.is_confined(), !extras.is_empty());
    }
    assert_eq!(Vec::from_iter(issued("u", "a").extra()), [(ORIGIN, "a")]);
}

#[test]
fn a_question_can_name_a_subresource_or_a_path() {
    let (user, root) = (User::new("u"), ClusterName::root());
    let log = Attributes::new(&user, Scope::Cluster(&root), &Verb::Get, "", "pods")
        .with_subresource("log");
    assert_eq!(
        (log.resource(), log.subresource(), log.non_resource_path()),
        ("pods", Some("log"), None)
    );
    let version = Attributes::non_resource(&user, Scope::Wildcard, &Verb::Get, "/version");
    assert_eq!((version.resource(), version.non_resource_path()), ("", Some("/version")));
}

#[test]
fn only_allow_meets_a_requirement_and_only_try_again_asks_for_a_retry() {
    let root = ClusterName::root();
    let authorizer = BoxAuthorizer::new(try_fn(|asked: &Attributes<'_>| match asked.resource() {
        "allowed" => Ok(Decision::Allow),
        "delegated" => Ok(Decision::Delegate),
        "later" => Err(kcp_core::BoxError::from(TryAgain::new("loading"))),
        _ => Err("broken".into()),
    }));
    let code = |user: &User, resource| {
        let question = Attributes::new(user, Scope::Cluster(&root), &Verb::Get, "", resource);
        block_on(authorizer.require(&question)).map_err(|denied: Denied| {
            denied.into_status(kcp_core::Status::failure(http::StatusCode::FORBIDDEN, "no")).code
        })
    };
    let codes =
        ["allowed", "delegated", "later", "broken"].map(|resource| code(&User::new("u"), resource));
    assert_eq!(codes, [Ok(()), Err(403), Err(503), Err(403)]);
    assert_eq!(code(&issued("u", "team"), "allowed"), Err(403));
}
