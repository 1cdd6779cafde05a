use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::document::AGGREGATED;
use super::named::{entry, named};
use super::resource::split;
use super::wire::{Group, LegacyGroup, LegacyResource, Resource, join};
use super::{ApiResource, Document, Form};
use crate::json::Words;

/// The content of one [`Document`], in one [`Form`]. It serializes as that document.
///
/// One that is [read](Self::parse) keeps the fields that clients act on, and no others.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    api_version: &'static str,
    #[serde(flatten)]
    content: Content,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind")]
enum Content {
    #[serde(rename = "APIVersions")]
    Core {
        versions: Words,
        /// No client reads it, and some need it.
        #[serde(rename = "serverAddressByClientCIDRs")]
        addresses: [(); 0],
    },
    #[serde(rename = "APIGroupList")]
    Groups { groups: Vec<LegacyGroup> },
    #[serde(rename = "APIGroup")]
    Group(LegacyGroup),
    #[serde(rename = "APIResourceList", rename_all = "camelCase")]
    Resources { group_version: String, resources: Vec<LegacyResource> },
    #[serde(rename = "APIGroupDiscoveryList")]
    Aggregated { items: Vec<Group> },
}

/// `/api` or `/apis`, in either form.
#[derive(Deserialize)]
struct Root {
    kind: String,
    #[serde(default, deserialize_with = "named")]
    items: Vec<Group>,
    #[serde(default, deserialize_with = "named")]
    groups: Vec<LegacyGroup>,
    #[serde(default)]
    versions: Words,
}

#[derive(Deserialize)]
struct ResourceList {
    #[serde(deserialize_with = "named")]
    resources: Vec<LegacyResource>,
}

impl Listing {
    /// A document that lists nothing. Only `/api` and `/apis` have the aggregated form.
    pub fn empty(document: Document<'_>, form: Form) -> Self {
        let (api_version, content) = match (document, form) {
            (Document::Core | Document::Groups, Form::Aggregated) => {
                ("apidiscovery.k8s.io/v2", Content::Aggregated { items: Vec::new() })
            }
            (Document::Core, _) => {
                ("v1", Content::Core { versions: Words::default(), addresses: [] })
            }
            (Document::Groups, _) => ("v1", Content::Groups { groups: Vec::new() }),
            (Document::Group(name), _) => ("v1", Content::Group(LegacyGroup::new(name))),
            (Document::Version { group, version }, _) => {
                let group_version = join(group, version);
                ("v1", Content::Resources { group_version, resources: Vec::new() })
            }
        };
        Self { api_version, content }
    }

    /// Reads what another server gave for `document`, in either form. It takes at most about ten
    /// times the size of `json` in memory.
    pub fn parse(document: Document<'_>, json: &[u8]) -> Result<Self, serde_json::Error> {
        let root: Option<Root> =
            document.is_root().then(|| serde_json::from_slice(json)).transpose()?;
        let is_aggregated = root.as_ref().is_some_and(|root| root.kind == AGGREGATED);
        let mut listing =
            Self::empty(document, if is_aggregated { Form::Aggregated } else { Form::Legacy });
        match (&mut listing.content, root) {
            (Content::Aggregated { items }, Some(root)) => {
                *items = root.items;
                items.retain(|group| document.lists(&group.metadata.name, None));
            }
            (Content::Core { versions, .. }, Some(root)) => *versions = root.versions,
            (Content::Groups { groups }, Some(root)) => *groups = root.groups,
            (Content::Group(group), _) => {
                let name = std::mem::take(&mut group.name);
                *group = serde_json::from_slice(json)?;
                group.name = name;
            }
            (Content::Resources { resources, .. }, _) => {
                *resources = serde_json::from_slice::<ResourceList>(json)?.resources;
            }
            (_, None) => {}
        }
        Ok(listing)
    }

    /// Its form.
    pub fn form(&self) -> Form {
        match self.content {
            Content::Aggregated { .. } => Form::Aggregated,
            _ => Form::Legacy,
        }
    }

    /// Each group and version that it names, the preferred ones of a group first.
    pub fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        fn legacy(group: &LegacyGroup) -> impl Iterator<Item = (&str, &str)> {
            group.versions.iter().map(|it| (&*group.name, &*it.version))
        }
        let all: Box<dyn Iterator<Item = _> + Send> = match &self.content {
            Content::Core { versions, .. } => {
                Box::new(versions.iter().map(|version| ("", version)))
            }
            Content::Groups { groups } => Box::new(groups.iter().flat_map(legacy)),
            Content::Group(group) => Box::new(legacy(group)),
            Content::Resources { group_version, .. } => {
                Box::new([split(group_version)].into_iter())
            }
            Content::Aggregated { items } => Box::new(items.iter().flat_map(|group| {
                group.versions.iter().map(|it| (&*group.metadata.name, &*it.version))
            })),
        };
        all
    }

    /// Each group and version whose resources its server failed to learn. Only the aggregated form says.
    pub fn stale_versions(&self) -> impl Iterator<Item = (&str, &str)> {
        let groups =
            if let Content::Aggregated { items } = &self.content { &items[..] } else { &[] };
        groups.iter().flat_map(|group| {
            let stale = group.versions.iter().filter(|it| &*it.freshness == "Stale");
            stale.map(|it| (&*group.metadata.name, &*it.version))
        })
    }

    /// How many resources and subresources it holds. A legacy list of groups or versions holds none.
    pub fn entries(&self) -> usize {
        match &self.content {
            Content::Resources { resources, .. } => resources.len(),
            Content::Aggregated { items } => {
                let versions = items.iter().flat_map(|group| &group.versions);
                versions.flat_map(|it| &it.resources).map(|it| 1 + it.subresources.len()).sum()
            }
            _ => 0,
        }
    }

    /// Keeps the resources, with their subresources, whose group, version and name `keep` takes.
    pub fn retain(&mut self, keep: impl Fn(&str, &str, &str) -> bool) {
        match &mut self.content {
            Content::Resources { group_version, resources } => {
                let (group, version) = split(group_version);
                resources.retain(|it| keep(group, version, it.plural()));
            }
            Content::Aggregated { items } => {
                for Group { metadata, versions } in items {
                    for it in versions {
                        it.resources.retain(|one| keep(&metadata.name, &it.version, &one.resource));
                    }
                }
            }
            _ => {}
        }
    }

    /// The resources that it holds.
    pub fn into_resources(self) -> Vec<ApiResource> {
        let mut all = Vec::new();
        let mut add =
            |api_version: &str, entry| all.push(ApiResource::from_entry(api_version, entry));
        match self.content {
            Content::Resources { group_version, resources } => {
                let mut by_name = BTreeMap::<String, Resource>::new();
                for entry in resources {
                    let resource = by_name.entry(entry.plural().into()).or_default();
                    entry.fold_into(resource);
                }
                by_name.into_values().for_each(|entry| add(&group_version, entry));
            }
            Content::Aggregated { items } => {
                for Group { metadata, versions } in items {
                    for version in versions.into_iter().filter(|it| !it.resources.is_empty()) {
                        let api_version = join(&metadata.name, &version.version);
                        version.resources.into_iter().for_each(|entry| add(&api_version, entry));
                    }
                }
            }
            _ => {}
        }
        all
    }

    /// Adds resources that [belong](Document::lists) in this document, or their versions if it holds
    /// no resources. Each run of one version costs a search of the document.
    pub fn extend(&mut self, resources: &[ApiResource]) {
        for run in resources.chunk_by(|a, b| a.api_version() == b.api_version()) {
            let [first, ..] = run else { continue };
            match &mut self.content {
                Content::Core { versions, .. } => {
                    if !versions.iter().any(|own| own == first.version()) {
                        *versions = Words::new(versions.iter().chain([first.version()]));
                    }
                }
                Content::Groups { groups } => {
                    entry(groups, first.group(), LegacyGroup::new).add(first);
                }
                Content::Group(group) => group.add(first),
                Content::Resources { resources, .. } => {
                    resources.extend(run.iter().flat_map(LegacyResource::all_of));
                }
                Content::Aggregated { items } => {
                    entry(items, first.group(), Group::new).add(first.version(), run);
                }
            }
        }
    }
}
