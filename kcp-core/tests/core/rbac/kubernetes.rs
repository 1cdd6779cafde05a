//! Within a workspace it is Kubernetes' RBAC.

use kcp_core::Verb;
use kcp_core::auth::{AccessReview, Attributes, Authorizer, Decision, Scope, User, UserInfo};
use kcp_core::rbac::{ClusterRole, PolicyRule, Subject, WORKSPACE_ACCESS};
use serde::Deserialize;

use super::{bind, engine, get, may, name, refusal, store, user};
use crate::common::{self, cases};

#[test]
fn it_gives_kube_apiservers_verdicts() {
    let mut count = 0;
    for case in cases(include_str!("../../vectors/rbac.jsonl")) {
        let mut writer = engine();
        let all = |field: &str| case[field].as_array().unwrap();
        bind(&mut writer, "a", WORKSPACE_ACCESS, Subject::group(User::AUTHENTICATED));
        all("objects").iter().for_each(|object| store(&mut writer, "a", object));
        for review in all("reviews") {
            let asker = User::from(UserInfo::deserialize(&review["spec"]).unwrap());
            let (asked, cluster) = (AccessReview::deserialize(&review["spec"]).unwrap(), name("a"));
            let question = asked.attributes(&asker, Scope::Cluster(&cluster));
            let decision = writer.reader().authorize_now(&question).unwrap().unwrap();
            assert_eq!(decision == Decision::Allow, review["allowed"], "{review}");
            count += 1;
        }
        for write in all("writes") {
            let refusal = refusal(&writer, &user("alice"), None, &write["object"]);
            assert_eq!(refusal.is_none(), write["allowed"], "{refusal:?}: {write}");
            count += 1;
        }
    }
    assert_eq!(count, 800);
}

#[test]
fn view_edit_and_admin_build_on_each_other_and_aggregate_a_workspaces_own_roles() {
    let mut writer = engine();
    let widgets = ClusterRole::new("widgets", [get(&["widgets"])]);
    writer.insert(
        &name("a"),
        widgets.with_label("rbac.authorization.k8s.io/aggregate-to-view", "true"),
    );
    for cluster in ["a", "b"] {
        bind(&mut writer, cluster, WORKSPACE_ACCESS, Subject::group(User::AUTHENTICATED));
        ["view", "edit", "admin"]
            .into_iter()
            .for_each(|it| bind(&mut writer, cluster, it, Subject::user(it)));
    }
    for (cluster, line, expected) in [
        ("a", "list pods", [true, true, true]),
        ("a", "get secrets", [false, true, true]),
        ("a", "delete configmaps", [false, true, true]),
        ("a", "delete namespaces", [false, false, false]),
        ("a", "get widgets", [true, true, true]),
        ("b", "get widgets", [false, false, false]),
    ] {
        assert_eq!(
            ["view", "edit", "admin"].map(|it| may(&writer, &user(it), cluster, line)),
            expected,
            "{line}"
        );
    }
}

#[test]
fn it_says_who_can_and_by_which_rule() {
    let (mut writer, a, bob) = (engine(), name("a"), user("bob"));
    bind(&mut writer, "a", "edit", Subject::user("bob"));
    bind(&mut writer, "a", "view", Subject::group("staff"));
    bind(&mut writer, "b", "edit", Subject::user("carol"));
    let get = Attributes::new(&bob, Scope::Cluster(&a), &Verb::Get, "", "secrets");
    let subjects =
        writer.reader().who_can(&get).unwrap().into_iter().map(|it| it.subject().name.clone());
    assert_eq!(Vec::from_iter(subjects), ["bob", "system:kcp:admin"]);

    let steps = |writer: &kcp_core::rbac::RbacWriter| -> Vec<_> {
        writer.reader().explain(&get).unwrap().steps.iter().map(ToString::to_string).collect()
    };
    assert!(steps(&writer)[0].starts_with("may not enter"));
    assert_eq!(writer.reader().rules(&bob, &a, None).unwrap().rules, []);
    bind(&mut writer, "a", WORKSPACE_ACCESS, Subject::user("bob"));
    let allowed = r#"allowed by ClusterRoleBinding "edit-bob" of User "bob" to ClusterRole "edit", which aggregates "system:aggregate-to-edit""#;
    assert!(steps(&writer)[1].starts_with(allowed), "{:?}", steps(&writer));
    assert!(writer.reader().rules(&bob, &a, None).unwrap().rules.contains(&PolicyRule::access()));
}

#[test]
fn a_decision_allocates_nothing() {
    let (mut writer, a, bob) = (engine(), name("a"), user("bob").with_groups(["x", "y", "z"]));
    bind(&mut writer, "a", WORKSPACE_ACCESS, Subject::group("z"));
    bind(&mut writer, "a", "admin", Subject::group("y"));
    let (reader, info) = (writer.reader(), common::get("/api/v1/pods"));
    let decide = || reader.authorize_now(&Attributes::for_request(&bob, Scope::Cluster(&a), &info));
    assert_eq!(decide().unwrap().unwrap(), Decision::Allow);
    assert_eq!(allocation_counter::measure(|| drop(decide())).count_total, 0);
}
