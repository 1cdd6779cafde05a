use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{API_VERSION, PolicyRule};
use crate::ObjectMeta;
use crate::wire::null_as_default;

/// Rules that a [`RoleBinding`](super::RoleBinding) of the same namespace can give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Role {
    /// `rbac.authorization.k8s.io/v1`.
    pub api_version: String,
    /// `Role`.
    pub kind: String,
    /// Without a namespace it counts for nothing.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// What it allows.
    #[serde(deserialize_with = "null_as_default")]
    pub rules: Vec<PolicyRule>,
}

impl Role {
    /// A Role with these rules.
    pub fn new(
        namespace: impl Into<String>,
        name: impl Into<String>,
        rules: impl IntoIterator<Item = PolicyRule>,
    ) -> Self {
        Self {
            metadata: ObjectMeta::namespaced(namespace, name),
            rules: Vec::from_iter(rules),
            ..Self::default()
        }
    }
}

impl Default for Role {
    fn default() -> Self {
        Self {
            api_version: API_VERSION.into(),
            kind: "Role".into(),
            metadata: ObjectMeta::default(),
            rules: Vec::new(),
        }
    }
}

/// Rules that either kind of binding can give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterRole {
    /// `rbac.authorization.k8s.io/v1`.
    pub api_version: String,
    /// `ClusterRole`.
    pub kind: String,
    /// Its labels are what an [`AggregationRule`] selects.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// What it allows, unless it aggregates.
    #[serde(deserialize_with = "null_as_default")]
    pub rules: Vec<PolicyRule>,
    /// If present, the role has the rules of the ClusterRoles that this selects, and not its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregation_rule: Option<AggregationRule>,
}

impl ClusterRole {
    /// A ClusterRole with these rules.
    pub fn new(name: impl Into<String>, rules: impl IntoIterator<Item = PolicyRule>) -> Self {
        Self { metadata: ObjectMeta::named(name), rules: Vec::from_iter(rules), ..Self::default() }
    }

    /// A ClusterRole with the rules of all that have this label.
    pub fn aggregating(name: impl Into<String>, key: &str, value: &str) -> Self {
        let match_labels = [(key.into(), value.into())].into();
        let selector = RoleSelector { match_labels, ..RoleSelector::default() };
        let aggregation_rule = Some(AggregationRule { cluster_role_selectors: vec![selector] });
        Self { aggregation_rule, ..Self::new(name, []) }
    }

    /// Sets a label.
    #[must_use]
    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        self.metadata.labels.insert(key.into(), value.into());
        self
    }
}

impl Default for ClusterRole {
    fn default() -> Self {
        Self {
            api_version: API_VERSION.into(),
            kind: "ClusterRole".into(),
            metadata: ObjectMeta::default(),
            rules: Vec::new(),
            aggregation_rule: None,
        }
    }
}

/// Which ClusterRoles a [`ClusterRole`] is made of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AggregationRule {
    /// Those that any of these selects.
    #[serde(deserialize_with = "null_as_default")]
    pub cluster_role_selectors: Vec<RoleSelector>,
}

/// A label selector as an object holds it. An empty one selects all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RoleSelector {
    /// Labels that must all be there.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Tests that must all hold.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<LabelRequirement>,
}

/// One test of a [`RoleSelector`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LabelRequirement {
    /// The label.
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    pub operator: String,
    /// For `In` and `NotIn`.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}
