//! Discovery as a target states it, in either form.
//!
//! A target's entries are read into types and written out afresh, because one malformed entry would
//! make a client reject the whole merged document.

use std::collections::BTreeMap;

use kcp_core::wire::null_as_default;
use serde::{Deserialize, Serialize};

/// An `APIGroupDiscoveryList`, an `APIGroupList` or an `APIVersions`.
#[derive(Deserialize)]
pub(super) struct Root {
    pub(super) kind: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(super) items: Vec<Group>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(super) groups: Vec<Group>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub(super) versions: Vec<String>,
}

pub(super) const AGGREGATED: &str = "APIGroupDiscoveryList";

/// The legacy form has the `name`, and the aggregated form has it in `metadata`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Group {
    pub(super) name: String,
    pub(super) metadata: Named,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Named {
    pub(super) name: String,
}

/// One version of a group. In the legacy form it has no resources.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Version {
    pub(super) version: String,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) resources: Vec<Resource>,
}

/// A resource in the aggregated form.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Resource {
    pub(super) resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_kind: Option<Kind>,
    scope: String,
    singular_resource: String,
    #[serde(deserialize_with = "null_as_default")]
    verbs: Vec<String>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    short_names: Vec<String>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    categories: Vec<String>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    subresources: Vec<Subresource>,
}

impl Resource {
    /// How many entries it has in the legacy form.
    pub(super) fn entries(&self) -> usize {
        1 + self.subresources.len()
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Subresource {
    subresource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_kind: Option<Kind>,
    #[serde(deserialize_with = "null_as_default")]
    verbs: Vec<String>,
}

/// An empty group or version stands for that of the list.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Kind {
    group: String,
    version: String,
    kind: String,
}

/// An `APIResourceList`.
#[derive(Deserialize)]
pub(super) struct ResourceList {
    #[serde(deserialize_with = "null_as_default")]
    pub(super) resources: Vec<LegacyResource>,
}

/// A resource or, as `pods/log`, a subresource in the legacy form.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LegacyResource {
    pub(super) name: String,
    singular_name: String,
    namespaced: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    version: String,
    kind: String,
    #[serde(deserialize_with = "null_as_default")]
    verbs: Vec<String>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    short_names: Vec<String>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    categories: Vec<String>,
}

/// `pods` for both `pods` and `pods/log`.
pub(super) fn parent(name: &str) -> &str {
    name.split_once('/').map_or(name, |(parent, _)| parent)
}

/// Puts a legacy list into the aggregated form.
pub(super) fn aggregate(list: Vec<LegacyResource>) -> Vec<Resource> {
    let mut resources = BTreeMap::<String, Resource>::new();
    for entry in list {
        let name = parent(&entry.name);
        let resource = resources.entry(name.to_owned()).or_insert_with(|| Resource {
            resource: name.to_owned(),
            scope: if entry.namespaced { "Namespaced" } else { "Cluster" }.to_owned(),
            ..Resource::default()
        });
        let LegacyResource { group, version, kind, verbs, .. } = entry;
        let response_kind = Some(Kind { group, version, kind });
        if let Some((_, subresource)) = entry.name.split_once('/') {
            let subresource = subresource.to_owned();
            resource.subresources.push(Subresource { subresource, response_kind, verbs });
        } else {
            (resource.response_kind, resource.verbs) = (response_kind, verbs);
            resource.singular_resource = entry.singular_name;
            (resource.short_names, resource.categories) = (entry.short_names, entry.categories);
        }
    }
    resources.into_values().collect()
}
