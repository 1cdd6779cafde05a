//! Nobody gives what they do not hold.

use kcp_core::rbac::{
    AggregationRule, CLUSTER_ADMIN, ClusterRole, ClusterRoleBinding, GROUP, PolicyRule, RbacWriter,
    Role, RoleBinding, RoleRef, Subject, WORKSPACE_ACCESS,
};
use serde_json::{Value, json};

use super::{bind, engine, get, name, refusal, user};

/// bob may enter `a`, and holds `rules` there.
fn holding(rules: impl IntoIterator<Item = PolicyRule>) -> RbacWriter {
    let mut writer = engine();
    writer.insert(&name("a"), ClusterRole::new("held", rules));
    ["held", WORKSPACE_ACCESS]
        .into_iter()
        .for_each(|it| bind(&mut writer, "a", it, Subject::user("bob")));
    bind(&mut writer, "b", CLUSTER_ADMIN, Subject::user("bob"));
    writer
}

fn create(writer: &RbacWriter, object: impl serde::Serialize) -> u16 {
    refusal(writer, &user("bob"), None, &json!(object)).map_or(200, |it| it.code)
}

#[test]
fn a_role_needs_its_rules_held_in_this_workspace() {
    let writer = holding([get(&["pods"]), get(&["secrets"]).with_names(&["x"]), get(&["*/scale"])]);
    for (rule, code) in [
        (get(&["pods", "jobs/scale"]), 200),
        (get(&["pods", "secrets"]).with_names(&["x"]), 200),
        (get(&["pods", "secrets"]), 403),
        (get(&["pods/log"]), 403),
        (get(&["*"]), 403),
        (PolicyRule::access(), 200),
        (PolicyRule::non_resource(&["get"], &["/api/*", "/version"]), 200),
        (PolicyRule::non_resource(&["get"], &["/ap*"]), 403),
        (get(&[]), 422),
    ] {
        assert_eq!(create(&writer, ClusterRole::new("new", [rule.clone()])), code, "{rule}");
    }
    assert_eq!(create(&writer, Role::new("shop", "new", [PolicyRule::access()])), 422);
}

#[test]
fn bind_and_escalate_stand_in_for_holding() {
    let rbac = |verb| PolicyRule::resources(&[verb], &[GROUP], &["clusterroles"]);
    let binding = |role| ClusterRoleBinding::new("new", role, [Subject::user("eve")]);
    let writer = holding([rbac("bind").with_names(&["view"])]);
    assert_eq!(
        ["view", "edit", "held", "none"].map(|role| create(&writer, binding(role))),
        [200, 403, 200, 404]
    );
    assert_eq!(create(&writer, ClusterRole::new("new", [get(&["secrets"])])), 403);
    assert_eq!(
        create(&holding([rbac("escalate")]), ClusterRole::new("new", [get(&["secrets"])])),
        200
    );
}

#[test]
fn aggregating_or_hiding_a_role_needs_all_that_it_could_come_to_give() {
    let writer = holding([get(&["pods"])]);
    assert_eq!(create(&writer, ClusterRole::aggregating("new", "x", "y")), 403);
    assert_eq!(create(&writer, ClusterRole::new(CLUSTER_ADMIN, [get(&["pods"])])), 403);
    let mut empty = ClusterRole::new("new", []);
    empty.aggregation_rule = Some(AggregationRule::default());
    assert_eq!(create(&writer, empty), 422);
}

#[test]
fn an_update_is_checked_unless_it_is_only_bookkeeping() {
    let writer = holding([]);
    let old =
        json!(RoleBinding::new("shop", "b", RoleRef::cluster_role("edit"), [Subject::user("eve")]));
    let update = |edit: fn(&mut Value)| {
        let mut new = old.clone();
        edit(&mut new);
        refusal(&writer, &user("bob"), Some(&old), &new).map_or(200, |it| it.code)
    };
    assert_eq!(update(|it| it["metadata"]["finalizers"] = json!(["x"])), 200);
    assert_eq!(update(|it| it["subjects"][0]["name"] = json!("bob")), 403);
    assert_eq!(update(|it| it["roleRef"]["name"] = json!("held")), 422);
    assert_eq!(update(|it| it["subjects"][0]["kind"] = json!("Robot")), 422);
}

#[test]
fn a_rule_of_billions_of_combinations_is_checked() {
    let words = Vec::from_iter((0..300).map(|n| format!("w{n}")));
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let rule = PolicyRule::resources(&words, &words, &words).with_names(&words);
    assert_eq!(create(&holding([rule.clone()]), ClusterRole::new("new", [rule.clone()])), 200);
    assert_eq!(
        create(&holding([rule.clone().with_names(&words[1..])]), ClusterRole::new("new", [rule])),
        403
    );
}

#[test]
fn a_refusal_names_one_thing_that_is_not_held_or_says_that_there_is_too_much() {
    let refusal = |held, wanted| {
        let new = json!(ClusterRole::new("new", [wanted]));
        refusal(&holding([held]), &user("bob"), None, &new).unwrap().message
    };
    let message = refusal(get(&["pods"]), get(&["pods", "secrets"]));
    assert!(message.contains("secrets") && !message.contains("pods"), "{message}");

    let words = Vec::from_iter((0..5000).map(|n| format!("w{n}")));
    let words = Vec::from_iter(["*"].into_iter().chain(words.iter().map(String::as_str)));
    assert!(refusal(get(&words), get(&words)).contains("too many to compare"));
}
