//! What Kubernetes requires of a role or a binding. Each check gives its first fault.

use super::entry::Selector;
use crate::check_dns_subdomain;
use crate::rbac::{AggregationRule, GROUP, PolicyRule, RoleRef, Subject, SubjectKind};

/// A field, and what is wrong with it.
pub(super) type Fault = (String, String);

fn require(holds: bool, field: impl FnOnce() -> String, message: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err((field(), message.into())) }
}

pub(super) fn rules(rules: &[PolicyRule], is_namespaced: bool) -> Result<(), Fault> {
    rules.iter().enumerate().try_for_each(|(at, rule)| {
        let field = |name: &'static str| move || format!("rules[{at}].{name}");
        require(!rule.verbs.is_empty(), field("verbs"), "must have at least one verb")?;
        if rule.non_resource_urls.is_empty() {
            require(
                !rule.api_groups.is_empty(),
                field("apiGroups"),
                "must have at least one group",
            )?;
            let message = "must have at least one resource";
            return require(!rule.resources.is_empty(), field("resources"), message);
        }
        let urls = field("nonResourceURLs");
        require(!is_namespaced, urls, "only a ClusterRole can have them")?;
        let lists = [&rule.api_groups, &rule.resources, &rule.resource_names];
        let message = "one rule cannot have both resources and non-resource URLs";
        require(lists.iter().all(|list| list.is_empty()), urls, message)
    })
}

pub(super) fn aggregation(rule: &AggregationRule) -> Result<(), Fault> {
    const FIELD: &str = "aggregationRule.clusterRoleSelectors";
    let selectors = &rule.cluster_role_selectors;
    require(!selectors.is_empty(), || FIELD.into(), "must have at least one selector")?;
    selectors.iter().enumerate().try_for_each(|(at, selector)| {
        Selector::new(selector).map(drop).map_err(|fault| (format!("{FIELD}[{at}]"), fault))
    })
}

pub(super) fn role_ref(
    new: &RoleRef,
    old: Option<&RoleRef>,
    is_namespaced: bool,
) -> Result<(), Fault> {
    let field = |name: &'static str| move || format!("roleRef{name}");
    require(is_rbac(&new.api_group), field(".apiGroup"), "must be rbac.authorization.k8s.io")?;
    let is_known = new.kind == "ClusterRole" || (is_namespaced && new.kind == "Role");
    require(is_known, field(".kind"), "must be ClusterRole or, in a RoleBinding, Role")?;
    let is_segment = !matches!(&*new.name, "" | "." | "..") && !new.name.contains(['/', '%']);
    require(is_segment, field(".name"), "must be the name of a role")?;
    let is_kept = old.is_none_or(|old| (&old.kind, &old.name) == (&new.kind, &new.name));
    require(is_kept, field(""), "cannot change roleRef")
}

pub(super) fn subjects(subjects: &[Subject], is_namespaced: bool) -> Result<(), Fault> {
    subjects.iter().enumerate().try_for_each(|(at, subject)| {
        let field = |name: &'static str| move || format!("subjects[{at}].{name}");
        require(!subject.name.is_empty(), field("name"), "is required")?;
        match subject.kind {
            SubjectKind::User | SubjectKind::Group => {
                let message = "must be rbac.authorization.k8s.io";
                require(is_rbac(&subject.api_group), field("apiGroup"), message)
            }
            SubjectKind::ServiceAccount => {
                check_dns_subdomain(&subject.name)
                    .map_err(|it| (field("name")(), it.to_string()))?;
                require(subject.api_group.is_empty(), field("apiGroup"), "must be empty")?;
                let is_placed = is_namespaced || subject.namespace.is_some();
                require(is_placed, field("namespace"), "is required in a ClusterRoleBinding")
            }
            _ => require(false, field("kind"), "must be User, Group or ServiceAccount"),
        }
    })
}

/// The group is defaulted when it is left out.
fn is_rbac(group: &str) -> bool {
    matches!(group, "" | GROUP)
}
