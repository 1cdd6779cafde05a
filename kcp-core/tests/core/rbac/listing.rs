//! A user's rules, who can do a thing, and why, where roles repeat or aggregate.

use kcp_core::auth::{Attributes, Scope, User};
use kcp_core::rbac::{ClusterRole, PolicyRule, RbacWriter, Rules, Subject, WORKSPACE_ACCESS};
use kcp_core::{ClusterName, Verb};
use serde_json::json;

use super::{bind, engine, get, name, store, user};

fn rules_of(writer: &RbacWriter, user: &User) -> Rules {
    writer.reader().rules(user, &name("a"), None).unwrap()
}

fn get_pods<'a>(user: &'a User, cluster: &'a ClusterName) -> Attributes<'a> {
    Attributes::new(user, Scope::Cluster(cluster), &Verb::Get, "", "pods")
}

/// Of alice and bob.
fn who_gets_pods(writer: &RbacWriter) -> Vec<String> {
    let all = writer.reader().who_can(&get_pods(&user("anyone"), &name("a"))).unwrap();
    let names = all.iter().map(|it| it.subject().name.clone());
    names.filter(|it| it == "alice" || it == "bob").collect()
}

/// alice and bob each have a role that aggregates `pods`.
fn aggregated() -> RbacWriter {
    let mut writer = engine();
    writer.insert(&name("a"), ClusterRole::new("pods", [get(&["pods"])]).with_label("part", "yes"));
    for holder in ["alice", "bob"] {
        writer.insert(&name("a"), ClusterRole::aggregating(format!("of-{holder}"), "part", "yes"));
        bind(&mut writer, "a", &format!("of-{holder}"), Subject::user(holder));
        bind(&mut writer, "a", WORKSPACE_ACCESS, Subject::user(holder));
    }
    writer
}

#[test]
fn a_master_holds_everything_with_no_binding() {
    let held = rules_of(&engine(), &user("root").with_groups([User::MASTERS]));
    assert!(held.rules.contains(&PolicyRule::resources(&["*"], &["*"], &["*"])));
    assert!(!held.is_incomplete);
}

#[test]
fn a_role_that_is_reached_twice_is_listed_once() {
    let mut writer = aggregated();
    for number in 0..40 {
        let role = format!("r{number}");
        writer.insert(&name("a"), ClusterRole::new(&role, [get(&[&role])]));
        bind(&mut writer, "a", &role, Subject::user("bob"));
        bind(&mut writer, "a", &role, Subject::group("staff"));
    }
    let held = rules_of(&writer, &user("bob").with_groups(["staff"]));
    for rule in (0..40).map(|number| get(&[&format!("r{number}")])).chain([get(&["pods"])]) {
        assert_eq!(held.rules.iter().filter(|it| **it == rule).count(), 1, "{rule}");
    }
    assert!(!held.is_incomplete);
}

#[test]
fn one_question_aggregates_only_so_much_and_says_when_it_stopped() {
    let mut writer = aggregated();
    assert_eq!(who_gets_pods(&writer), ["alice", "bob"]);

    // Each of 600 selectors must be tried on each of 600 roles.
    let selectors = (0..600).map(|number| {
        writer.insert(&name("a"), ClusterRole::new(format!("r{number}"), []));
        json!({"matchExpressions": [{"key": format!("k{number}"), "operator": "Exists"}]})
    });
    let rule = json!({"clusterRoleSelectors": Vec::from_iter(selectors)});
    let role =
        json!({"kind": "ClusterRole", "metadata": {"name": "of-alice"}, "aggregationRule": rule});
    store(&mut writer, "a", &role);
    assert!(rules_of(&writer, &user("alice")).is_incomplete);
    assert!(!rules_of(&writer, &user("bob")).is_incomplete);
    assert!(who_gets_pods(&writer).is_empty(), "all bindings share the one limit");
}

#[test]
fn the_first_binding_that_allows_is_the_one_that_is_named() {
    let (mut writer, bob) = (engine(), user("bob").with_groups(["staff"]));
    for (role, subject) in [("first", Subject::user("bob")), ("second", Subject::group("staff"))] {
        writer.insert(&name("a"), ClusterRole::new(role, [get(&["pods"])]));
        bind(&mut writer, "a", role, subject);
    }
    bind(&mut writer, "a", WORKSPACE_ACCESS, Subject::group("staff"));
    let steps = writer.reader().explain(&get_pods(&bob, &name("a"))).unwrap().steps;
    let told = String::from_iter(steps.iter().map(ToString::to_string));
    assert!(told.contains("first-bob") && !told.contains("second"), "{told}");
}
