//! The entries of discovery documents, in both forms. They are small, because another server may
//! choose how many there are.

use serde::{Deserialize, Serialize};

use super::named::{Named, entry, named};
use super::{ApiResource, resource::split};
use crate::json::Words;

type Text = Box<str>;

/// An `APIGroup`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LegacyGroup {
    pub(super) name: Text,
    #[serde(deserialize_with = "named")]
    pub(super) versions: Vec<LegacyVersion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preferred_version: Option<LegacyVersion>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LegacyVersion {
    group_version: Text,
    pub(super) version: Text,
}

impl LegacyGroup {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(super) fn add(&mut self, resource: &ApiResource) {
        let version = entry(&mut self.versions, resource.version(), |version| LegacyVersion {
            group_version: resource.api_version().into(),
            version: version.into(),
        });
        self.preferred_version.get_or_insert_with(|| version.clone());
    }
}

/// An `APIResource`: a resource or, as `pods/log`, a subresource.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LegacyResource {
    name: Text,
    singular_name: Text,
    namespaced: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    group: Text,
    #[serde(skip_serializing_if = "str::is_empty")]
    version: Text,
    kind: Text,
    verbs: Words,
    #[serde(skip_serializing_if = "Words::is_empty")]
    short_names: Words,
    #[serde(skip_serializing_if = "Words::is_empty")]
    categories: Words,
}

impl LegacyResource {
    pub(super) fn all_of(resource: &ApiResource) -> impl Iterator<Item = Self> {
        let (it, namespaced) = (&resource.0.entry, resource.is_namespaced());
        // A server may list `nodes/proxy` and no `nodes`.
        let own = (it.response_kind.is_some() || it.subresources.is_empty()).then(|| Self {
            name: it.resource.clone(),
            singular_name: it.singular_resource.clone(),
            namespaced,
            kind: resource.kind().into(),
            verbs: it.verbs.clone(),
            short_names: it.short_names.clone(),
            categories: it.categories.clone(),
            ..Self::default()
        });
        own.into_iter().chain(it.subresources.iter().cloned().map(move |sub| {
            let Kind { group, version, kind } = *sub.response_kind.unwrap_or_default();
            let name = format!("{}/{}", it.resource, sub.subresource).into();
            Self { name, namespaced, group, version, kind, verbs: sub.verbs, ..Self::default() }
        }))
    }

    /// `pods` for both `pods` and `pods/log`.
    pub(super) fn plural(&self) -> &str {
        self.name.split_once('/').map_or(&self.name, |(plural, _)| plural)
    }

    /// Adds what this entry says to the aggregated entry of its resource.
    pub(super) fn fold_into(self, resource: &mut Resource) {
        let Self { name, group, version, kind, verbs, .. } = self;
        let response_kind = Some(Box::new(Kind { group, version, kind }));
        resource.scope = scope(self.namespaced);
        if let Some((plural, subresource)) = name.split_once('/') {
            resource.resource = plural.into();
            let subresource = subresource.into();
            resource.subresources.push(Sub { subresource, response_kind, verbs });
        } else {
            (resource.resource, resource.singular_resource) = (name, self.singular_name);
            (resource.response_kind, resource.verbs) = (response_kind, verbs);
            (resource.short_names, resource.categories) = (self.short_names, self.categories);
        }
    }
}

/// An `APIGroupDiscovery`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Group {
    pub(super) metadata: Metadata,
    #[serde(deserialize_with = "named")]
    pub(super) versions: Vec<Version>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(super) name: Text,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Version {
    pub(super) version: Text,
    #[serde(deserialize_with = "named")]
    pub(super) resources: Vec<Resource>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(super) freshness: Text,
}

impl Group {
    pub(super) fn new(name: &str) -> Self {
        Self { metadata: Metadata { name: name.into() }, versions: Vec::new() }
    }

    pub(super) fn add(&mut self, version: &str, resources: &[ApiResource]) {
        let version = entry(&mut self.versions, version, |version| Version {
            version: version.into(),
            resources: Vec::new(),
            freshness: "Current".into(),
        });
        version.resources.extend(resources.iter().map(|it| it.0.entry.clone()));
    }
}

/// An `APIResourceDiscovery`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Resource {
    pub(super) resource: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) response_kind: Option<Box<Kind>>,
    pub(super) scope: Text,
    pub(super) singular_resource: Text,
    pub(super) verbs: Words,
    #[serde(skip_serializing_if = "Words::is_empty")]
    pub(super) short_names: Words,
    #[serde(skip_serializing_if = "Words::is_empty")]
    pub(super) categories: Words,
    #[serde(deserialize_with = "named", skip_serializing_if = "Vec::is_empty")]
    pub(super) subresources: Vec<Sub>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Sub {
    pub(super) subresource: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) response_kind: Option<Box<Kind>>,
    pub(super) verbs: Words,
}

/// An empty group and version stand for those of the list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Kind {
    group: Text,
    version: Text,
    pub(super) kind: Text,
}

impl Kind {
    pub(super) fn new(api_version: &str, kind: &str) -> Box<Self> {
        let (group, version) = split(api_version);
        Box::new(Self { group: group.into(), version: version.into(), kind: kind.into() })
    }
}

const NAMESPACED: &str = "Namespaced";

pub(super) fn scope(is_namespaced: bool) -> Text {
    if is_namespaced { NAMESPACED } else { "Cluster" }.into()
}

/// An `apiVersion` from its parts.
pub(super) fn join(group: &str, version: &str) -> String {
    if group.is_empty() { version.into() } else { format!("{group}/{version}") }
}

impl Resource {
    pub(super) fn is_namespaced(&self) -> bool {
        &*self.scope == NAMESPACED
    }

    /// As we list it, whatever another server wrote: with one of the two scopes, a kind of the
    /// list's own group and version, and a kind for each subresource.
    pub(super) fn normalized(mut self) -> Self {
        self.scope = scope(self.is_namespaced());
        let own = self.response_kind.filter(|it| !it.kind.is_empty());
        self.response_kind = own.map(|it| Kind::new("", &it.kind));
        for subresource in &mut self.subresources {
            subresource.response_kind.get_or_insert_default();
        }
        self
    }
}

macro_rules! named_by {
    ($($entry:ty => $field:ident),*) => {$(
        impl Named for $entry {
            fn name(&self) -> &str {
                &self.$field
            }
        }
    )*};
}
named_by!(LegacyGroup => name, LegacyVersion => version, LegacyResource => name);
named_by!(Version => version, Resource => resource, Sub => subresource);

impl Named for Group {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    /// The core group has no name.
    fn is_blank(&self) -> bool {
        self.versions.is_empty()
    }
}
