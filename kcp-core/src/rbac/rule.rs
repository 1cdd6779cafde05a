use std::fmt;

use serde::{Deserialize, Serialize};

use crate::json::Words;

/// Verbs that are allowed, on resources or on paths that name none. `*` stands for any word.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicyRule {
    /// Such as `get`.
    pub verbs: Words,
    /// The core group is `""`.
    #[serde(skip_serializing_if = "Words::is_empty")]
    pub api_groups: Words,
    /// Such as `pods`, `pods/log` or `*/scale`.
    #[serde(skip_serializing_if = "Words::is_empty")]
    pub resources: Words,
    /// The objects that the rule is limited to; with none, all. Here `*` is an ordinary name.
    #[serde(skip_serializing_if = "Words::is_empty")]
    pub resource_names: Words,
    /// Such as `/version` or `/apis/*`.
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Words::is_empty")]
    pub non_resource_urls: Words,
}

impl PolicyRule {
    /// Allows each verb on each resource of each API group.
    pub fn resources(verbs: &[&str], api_groups: &[&str], resources: &[&str]) -> Self {
        Self {
            verbs: Words::new(verbs),
            api_groups: Words::new(api_groups),
            resources: Words::new(resources),
            ..Self::default()
        }
    }

    /// Allows each verb on each path.
    pub fn non_resource(verbs: &[&str], urls: &[&str]) -> Self {
        Self { verbs: Words::new(verbs), non_resource_urls: Words::new(urls), ..Self::default() }
    }

    /// Allows entry to the workspace: the verb `access` on the path `/`.
    pub fn access() -> Self {
        Self::non_resource(&["access"], &["/"])
    }

    /// Limits the rule to these objects.
    #[must_use]
    pub fn with_names(self, names: &[&str]) -> Self {
        Self { resource_names: Words::new(names), ..self }
    }
}

/// The rule as it is on the wire, in one line of JSON.
impl fmt::Display for PolicyRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
