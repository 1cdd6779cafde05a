use std::fmt;

use serde::{Deserialize, Serialize};

use crate::wire::null_as_default;

/// Verbs that are allowed, on resources or on paths that name none. `*` stands for any word.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicyRule {
    /// Such as `get`.
    #[serde(deserialize_with = "null_as_default")]
    pub verbs: Vec<String>,
    /// The core group is `""`.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    /// Such as `pods`, `pods/log` or `*/scale`.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    /// The objects that the rule is limited to; with none, all. Here `*` is an ordinary name.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    /// Such as `/version` or `/apis/*`.
    #[serde(
        rename = "nonResourceURLs",
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub non_resource_urls: Vec<String>,
}

impl PolicyRule {
    /// Allows each verb on each resource of each API group.
    pub fn resources(verbs: &[&str], api_groups: &[&str], resources: &[&str]) -> Self {
        Self {
            verbs: owned(verbs),
            api_groups: owned(api_groups),
            resources: owned(resources),
            ..Self::default()
        }
    }

    /// Allows each verb on each path.
    pub fn non_resource(verbs: &[&str], urls: &[&str]) -> Self {
        Self { verbs: owned(verbs), non_resource_urls: owned(urls), ..Self::default() }
    }

    /// Allows entry to the workspace: the verb `access` on the path `/`.
    pub fn access() -> Self {
        Self::non_resource(&["access"], &["/"])
    }

    /// Limits the rule to these objects.
    #[must_use]
    pub fn with_names(self, names: &[&str]) -> Self {
        Self { resource_names: owned(names), ..self }
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// The rule as it is on the wire, in one line of JSON.
impl fmt::Display for PolicyRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
