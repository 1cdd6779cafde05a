//! `rbac.authorization.k8s.io`

use super::cells::{join, slashed};
use super::define::*;

pub(super) const KINDS: &[Kind] =
    &[kind("ClusterRoleBinding", BINDING), kind("RoleBinding", BINDING)];

const BINDING: &[Col] = &[
    NAME,
    made("Role", "The role that it grants.", |o| slashed(o.key("roleRef"), "kind", "name")),
    AGE,
    made("Users", "The users who get it.", |o| subjects(o, "User")).wide(),
    made("Groups", "The groups that get it.", |o| subjects(o, "Group")).wide(),
    made("ServiceAccounts", "The accounts that get it.", |o| subjects(o, "ServiceAccount")).wide(),
];

fn subjects(binding: Field<'_>, kind: &str) -> String {
    let subjects = binding.items("subjects").filter(|subject| subject.str("kind") == kind);
    let names = subjects.map(|subject| match kind {
        "ServiceAccount" => slashed(subject, "namespace", "name"),
        _ => subject.str("name").into(),
    });
    join(names, ", ")
}
