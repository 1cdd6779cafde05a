//! Learns what a target offers of the picked resources.

use std::collections::HashSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use kcp_core::check_dns_label;
use kcp_core::workspace::PickedResource;
use serde::de::DeserializeOwned;

use super::model::{self, AGGREGATED, LegacyResource, Resource, ResourceList, Root};

/// The most group versions that one mount's picked resources may span. A target that lacks
/// aggregated discovery is asked once for each.
const MAX_PICKED_VERSIONS: usize = 64;

const CONCURRENT_REQUESTS: usize = 8;
pub(super) const JSON: &str = "application/json";
const EITHER_FORM: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// Gets a target's documents. An error says what went wrong, for the caller to read.
pub(super) trait Source: Sync {
    /// `None` if the target has no such document.
    fn get<D: DeserializeOwned>(
        &self,
        path: String,
        accept: &'static str,
    ) -> impl Future<Output = Result<Option<D>, String>> + Send;
}

/// The picked resources, for look-up: a tenant chooses how many there are, and how long the
/// target's lists are.
pub(super) struct Picks<'a> {
    versions: HashSet<(&'a str, Option<&'a str>)>,
    resources: HashSet<(&'a str, Option<&'a str>, &'a str)>,
}

/// The picked resources that a target has in one version of a group; never none.
pub(super) struct Offer {
    pub(super) group: String,
    pub(super) version: String,
    pub(super) resources: Vec<Resource>,
}

impl<'a> Picks<'a> {
    pub(super) fn new(picked: &'a [PickedResource]) -> Self {
        let keys = picked.iter().map(|one| (&*one.group, one.version.as_deref(), &*one.resource));
        let versions = keys.clone().map(|(group, version, _)| (group, version)).collect();
        Self { versions, resources: keys.collect() }
    }

    /// `name` may be a subresource's, such as `pods/log`.
    pub(super) fn has(&self, group: &str, version: &str, name: &str) -> bool {
        let has = |version| self.resources.contains(&(group, version, model::parent(name)));
        has(None) || has(Some(version))
    }

    /// The names go into a URL, so they must be mere words.
    fn spans(&self, group: &str, version: &str) -> bool {
        let is_word = |word| check_dns_label(word).is_ok();
        [None, Some(version)].iter().any(|&version| self.versions.contains(&(group, version)))
            && is_word(version)
            && (group.is_empty() || group.split('.').all(is_word))
    }

    /// The target's entries in one version of a group.
    pub(super) async fn resources(
        &self,
        source: &impl Source,
        group: &str,
        version: &str,
    ) -> Result<Vec<LegacyResource>, String> {
        if !self.spans(group, version) {
            return Ok(Vec::new());
        }
        let path = match group {
            "" => format!("/api/{version}"),
            _ => format!("/apis/{group}/{version}"),
        };
        let list: Option<ResourceList> = source.get(path, JSON).await?;
        let entries = list.into_iter().flat_map(|list| list.resources);
        Ok(entries.filter(|entry| self.has(group, version, &entry.name)).collect())
    }

    /// The target's offers under `/api` or `/apis`, in its order of preference.
    ///
    /// Even a legacy list of groups needs their resources: a version that has none of the picked
    /// ones must be left out, or kubectl reports an error for it at every call.
    pub(super) async fn offers(
        &self,
        source: &impl Source,
        core: bool,
    ) -> Result<Vec<Offer>, String> {
        let path = if core { "/api" } else { "/apis" };
        let Some(root): Option<Root> = source.get(path.to_owned(), EITHER_FORM).await? else {
            return Ok(Vec::new());
        };
        let is_aggregated = root.kind == AGGREGATED;
        let mut offers = self.spanned(root, core)?;
        if !is_aggregated {
            let filled = stream::iter(offers).map(|offer| async move {
                let list = self.resources(source, &offer.group, &offer.version).await?;
                Ok::<_, String>(Offer { resources: model::aggregate(list), ..offer })
            });
            offers = filled.buffered(CONCURRENT_REQUESTS).try_collect().await?;
        }
        offers.retain(|offer| !offer.resources.is_empty());
        Ok(offers)
    }

    fn spanned(&self, root: Root, core: bool) -> Result<Vec<Offer>, String> {
        let bare = |version| model::Version { version, resources: Vec::new() };
        let groups = (root.items.into_iter().map(|item| (item.metadata.name, item.versions)))
            .chain(root.groups.into_iter().map(|group| (group.name, group.versions)))
            .chain([(String::new(), root.versions.into_iter().map(bare).collect())]);
        let mut offers = Vec::<Offer>::new();
        for (group, versions) in groups.filter(|(group, _)| group.is_empty() == core) {
            // No real name is longer, and this one is hashed again for each of its versions.
            if group.len() > 253 {
                continue;
            }
            for model::Version { version, mut resources } in versions {
                let is_same = |offer: &Offer| offer.group == group && offer.version == version;
                if !self.spans(&group, &version) || offers.iter().any(is_same) {
                    continue;
                }
                if offers.len() == MAX_PICKED_VERSIONS {
                    return Err(format!(
                        "they span more than {MAX_PICKED_VERSIONS} group versions"
                    ));
                }
                resources.retain(|entry| self.has(&group, &version, &entry.resource));
                offers.push(Offer { group: group.clone(), version, resources });
            }
        }
        Ok(offers)
    }
}
