//! The discovery documents, and what a target adds to each.

use super::merge::{self, Object};
use super::model::{LegacyResource, Resource};
use super::picks::{Offer, Picks, Source};

/// Which document is asked for. The core group's name is empty.
pub(super) enum Document {
    Root { core: bool },
    Group(String),
    Version { group: String, version: String },
}

/// What the target adds to a document.
pub(super) enum Addition {
    Offers(Vec<Offer>),
    Resources(Vec<LegacyResource>),
}

impl Addition {
    /// A target can repeat a picked resource, or invent subresources, as often as it likes.
    const MAX_ENTRIES: usize = 4096;

    /// `None` if it adds nothing.
    fn checked(self) -> Result<Option<Self>, String> {
        let entries = match &self {
            Self::Offers(offers) => {
                offers.iter().flat_map(|offer| &offer.resources).map(Resource::entries).sum()
            }
            Self::Resources(resources) => resources.len(),
        };
        match entries {
            0 => Ok(None),
            1..=Self::MAX_ENTRIES => Ok(Some(self)),
            _ => Err(format!("with their subresources there are more than {}", Self::MAX_ENTRIES)),
        }
    }
}

impl Document {
    pub(super) fn at(path: &str) -> Option<Self> {
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let version = |group: &str, version: &str| Self::Version {
            group: group.to_owned(),
            version: version.to_owned(),
        };
        Some(match segments[..] {
            [root @ ("api" | "apis")] => Self::Root { core: root == "api" },
            ["api", name] => version("", name),
            ["apis", group] => Self::Group(group.to_owned()),
            ["apis", group, name] => version(group, name),
            _ => return None,
        })
    }

    /// The kind of its legacy form.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Root { core: true } => "APIVersions",
            Self::Root { core: false } => "APIGroupList",
            Self::Group(_) => "APIGroup",
            Self::Version { .. } => "APIResourceList",
        }
    }

    pub(super) async fn addition(
        &self,
        picks: &Picks<'_>,
        source: &impl Source,
    ) -> Result<Option<Addition>, String> {
        let offers = match self {
            Self::Root { core } => picks.offers(source, *core).await?,
            Self::Group(group) => {
                let offers = picks.offers(source, false).await?;
                offers.into_iter().filter(|offer| offer.group == *group).collect()
            }
            Self::Version { group, version } => {
                let resources = picks.resources(source, group, version).await?;
                return Addition::Resources(resources).checked();
            }
        };
        Addition::Offers(offers).checked()
    }

    pub(super) fn add(&self, own: &mut Object, addition: Addition, picks: &Picks<'_>) {
        match (self, addition) {
            (Self::Root { .. }, Addition::Offers(offers)) => merge::root(own, offers, picks),
            (_, Addition::Offers(offers)) => {
                offers.iter().for_each(|offer| merge::group(own, offer))
            }
            (Self::Version { group, version }, Addition::Resources(resources)) => {
                merge::resources(own, (group, version), &resources, picks);
            }
            (_, Addition::Resources(_)) => {}
        }
    }
}
