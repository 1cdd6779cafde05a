//! The entries of discovery documents, in both forms. They are small, because another server may
//! choose how many there are.

use serde::{Deserialize, Serialize};

use super::named::{Named, entry, named};
use super::resource::{Fields, split};
use super::{ApiResource, NameRule, Subresource};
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
        let it = &*resource.0;
        // A server may list `nodes/proxy` and no `nodes`.
        let own = (!it.kind.is_empty() || it.subresources.is_empty()).then(|| Self {
            name: it.plural.as_str().into(),
            singular_name: it.singular.as_str().into(),
            namespaced: it.is_namespaced,
            kind: it.kind.as_str().into(),
            verbs: it.verbs.clone(),
            short_names: it.short_names.clone(),
            categories: it.categories.clone(),
            ..Self::default()
        });
        own.into_iter().chain(it.subresources.iter().map(|subresource| {
            let Kind { group, version, kind } = Kind::of(subresource, resource);
            let name = format!("{}/{}", it.plural, subresource.name).into();
            let (namespaced, verbs) = (it.is_namespaced, subresource.verbs.clone());
            Self { name, namespaced, group, version, kind, verbs, ..Self::default() }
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
        version.resources.extend(resources.iter().map(Resource::of));
    }
}

/// An `APIResourceDiscovery`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Resource {
    pub(super) resource: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_kind: Option<Box<Kind>>,
    scope: Text,
    singular_resource: Text,
    verbs: Words,
    #[serde(skip_serializing_if = "Words::is_empty")]
    short_names: Words,
    #[serde(skip_serializing_if = "Words::is_empty")]
    categories: Words,
    #[serde(deserialize_with = "named", skip_serializing_if = "Vec::is_empty")]
    pub(super) subresources: Vec<Sub>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Sub {
    subresource: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_kind: Option<Box<Kind>>,
    verbs: Words,
}

/// An empty group and version stand for those of the list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Kind {
    group: Text,
    version: Text,
    kind: Text,
}

impl Kind {
    fn of(subresource: &Subresource, resource: &ApiResource) -> Self {
        let own =
            subresource.kind.as_ref().map(|(api_version, kind)| (split(api_version), &**kind));
        let ((group, version), kind) = own.unwrap_or((("", ""), resource.kind()));
        Self { group: group.into(), version: version.into(), kind: kind.into() }
    }
}

const NAMESPACED: &str = "Namespaced";

fn scope(is_namespaced: bool) -> Text {
    if is_namespaced { NAMESPACED } else { "Cluster" }.into()
}

/// An `apiVersion` from its parts.
pub(super) fn join(group: &str, version: &str) -> String {
    if group.is_empty() { version.into() } else { format!("{group}/{version}") }
}

impl Resource {
    fn of(resource: &ApiResource) -> Self {
        let it = &*resource.0;
        let subresources = it.subresources.iter().map(|subresource| Sub {
            subresource: subresource.name.as_str().into(),
            response_kind: Some(Box::new(Kind::of(subresource, resource))),
            verbs: subresource.verbs.clone(),
        });
        let kind = Kind { kind: it.kind.as_str().into(), ..Kind::default() };
        Self {
            resource: it.plural.as_str().into(),
            response_kind: (!it.kind.is_empty()).then(|| Box::new(kind)),
            scope: scope(it.is_namespaced),
            singular_resource: it.singular.as_str().into(),
            verbs: it.verbs.clone(),
            short_names: it.short_names.clone(),
            categories: it.categories.clone(),
            subresources: subresources.collect(),
        }
    }

    pub(super) fn into_model(self, api_version: &str) -> ApiResource {
        let subresources = self.subresources.into_iter().map(|it| {
            let Kind { group, version, kind } = *it.response_kind.unwrap_or_default();
            let kind = Some((join(&group, &version), kind.into()));
            Subresource { name: it.subresource.into(), kind, verbs: it.verbs }
        });
        let fields = Fields {
            api_version: api_version.into(),
            kind: self.response_kind.unwrap_or_default().kind.into(),
            plural: self.resource.into(),
            singular: self.singular_resource.into(),
            is_namespaced: &*self.scope == NAMESPACED,
            verbs: self.verbs,
            short_names: self.short_names,
            categories: self.categories,
            subresources: subresources.collect(),
            names: NameRule::default(),
        };
        ApiResource(fields.into())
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
