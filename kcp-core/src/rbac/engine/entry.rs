//! What the engine keeps of an object.

use std::collections::BTreeMap;
use std::sync::Arc;

use smol_str::{SmolStr, format_smolstr};

use crate::rbac::{ClusterRole, PolicyRule, RoleRef, RoleSelector, Subject, SubjectKind};
use crate::workspace::LogicalCluster;
use crate::{LabelSelector, check_label_key, check_label_value};

/// Names a role or a binding in its logical cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    /// Empty for a ClusterRole or a ClusterRoleBinding.
    pub(super) namespace: SmolStr,
    pub(super) name: SmolStr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Role(Arc<RoleEntry>),
    Binding(Arc<BindingEntry>),
    Cluster(ClusterEntry),
}

/// A Role or a ClusterRole. It has rules or selectors, never both.
#[derive(Debug, PartialEq, Eq)]
pub struct RoleEntry {
    pub(super) name: Name,
    pub(super) rules: Box<[PolicyRule]>,
    /// The first rule that lets its holder enter the workspace, which every question looks for.
    pub(super) entry_rule: Option<usize>,
    pub(super) selectors: Box<[Selector]>,
    pub(super) labels: BTreeMap<String, String>,
}

impl RoleEntry {
    pub(super) fn new(name: Name, rules: &[PolicyRule]) -> Self {
        let entry_rule = rules.iter().position(PolicyRule::allows_entry);
        Self {
            name,
            rules: rules.into(),
            entry_rule,
            selectors: [].into(),
            labels: BTreeMap::new(),
        }
    }

    pub(super) fn of_cluster_role(name: Name, role: &ClusterRole) -> Self {
        let labels = role.metadata.labels.clone();
        let Some(aggregation) = &role.aggregation_rule else {
            return Self { labels, ..Self::new(name, &role.rules) };
        };
        let selectors = aggregation.cluster_role_selectors.iter();
        let selectors = selectors.filter_map(|selector| Selector::new(selector).ok()).collect();
        Self { labels, selectors, ..Self::new(name, &[]) }
    }

    /// The keys under which selectors look for it: each of its labels, and the empty key.
    pub(super) fn label_keys(&self) -> impl Iterator<Item = SmolStr> {
        let labels = self.labels.iter().map(|(key, value)| label_key(key, value));
        self.name.namespace.is_empty().then(SmolStr::default).into_iter().chain(labels)
    }
}

fn label_key(key: &str, value: &str) -> SmolStr {
    format_smolstr!("{}:{key}{value}", key.len())
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Selector {
    pub(super) text: String,
    pub(super) parsed: LabelSelector,
    /// One of the [`RoleEntry::label_keys`] of every role that it matches.
    pub(super) label_key: SmolStr,
    /// How many labels it tests.
    pub(super) tests: usize,
}

impl Selector {
    pub(super) fn new(selector: &RoleSelector) -> Result<Self, String> {
        let RoleSelector { match_labels, match_expressions } = selector;
        let labels =
            match_labels.iter().map(|(key, value)| test(key, "In", std::slice::from_ref(value)));
        let expressions =
            match_expressions.iter().map(|it| test(&it.key, &it.operator, &it.values));
        let tests = labels.chain(expressions).collect::<Result<Vec<_>, _>>()?;
        let text = tests.join(",");
        let first = match_labels.first_key_value();
        Ok(Self {
            parsed: text.parse::<LabelSelector>().map_err(|error| error.to_string())?,
            text,
            label_key: first.map(|(key, value)| label_key(key, value)).unwrap_or_default(),
            tests: tests.len(),
        })
    }
}

/// One requirement as text. Its words are checked first, so that none can pass for syntax.
fn test(key: &str, operator: &str, values: &[String]) -> Result<String, String> {
    check_label_key(key)
        .and_then(|()| values.iter().try_for_each(|value| check_label_value(value)))
        .map_err(|error| error.to_string())?;
    match (operator, values) {
        ("In", [_, ..]) => Ok(format!("{key} in ({})", values.join(","))),
        ("NotIn", [_, ..]) => Ok(format!("{key} notin ({})", values.join(","))),
        ("Exists", []) => Ok(key.to_owned()),
        ("DoesNotExist", []) => Ok(format!("!{key}")),
        _ => {
            Err("the operator must be In or NotIn with values, or Exists or DoesNotExist with none"
                .to_owned())
        }
    }
}

/// A RoleBinding or a ClusterRoleBinding.
#[derive(Debug, PartialEq, Eq)]
pub struct BindingEntry {
    pub(super) name: Name,
    /// `None` if its `roleRef` can name no role.
    pub(super) role: Option<Name>,
    /// Sorted, and none twice.
    pub(super) subjects: Box<[(Principal, SmolStr)]>,
}

/// What a name is of. A service account is the user that it authenticates as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Principal {
    User,
    Group,
}

impl BindingEntry {
    pub(super) fn new(name: Name, role: &RoleRef, subjects: &[Subject]) -> Self {
        let own_namespace = Some(&name.namespace).filter(|namespace| !namespace.is_empty());
        let role_namespace = match role.kind.as_str() {
            "ClusterRole" => Some(SmolStr::default()),
            "Role" => own_namespace.cloned(),
            _ => None,
        };
        let principal = |subject: &Subject| match subject.kind {
            SubjectKind::User => Some((Principal::User, SmolStr::new(&subject.name))),
            SubjectKind::Group => Some((Principal::Group, SmolStr::new(&subject.name))),
            SubjectKind::ServiceAccount => {
                let namespace = subject.namespace.as_deref().or(own_namespace.map(|it| &**it))?;
                let user = format_smolstr!("system:serviceaccount:{namespace}:{}", subject.name);
                Some((Principal::User, user))
            }
            _ => None,
        };
        let mut subjects = Vec::from_iter(subjects.iter().filter_map(principal));
        subjects.sort_unstable();
        subjects.dedup();
        let role =
            role_namespace.map(|namespace| Name { namespace, name: SmolStr::new(&role.name) });
        Self { name, role, subjects: subjects.into() }
    }
}

/// A LogicalCluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterEntry {
    pub(super) required_groups: Option<Arc<str>>,
}

impl ClusterEntry {
    pub(super) fn new(cluster: &LogicalCluster) -> Self {
        let required = cluster.metadata.annotations.get(crate::rbac::REQUIRED_GROUPS_ANNOTATION);
        Self { required_groups: required.map(|groups| groups.as_str().into()) }
    }
}
