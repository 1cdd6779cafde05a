//! Learns what a target offers of the picked resources.

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, stream};
use kcp_core::check_dns_label;
use kcp_core::discovery::{ApiResource, Document, Form, Listing};
use kcp_core::workspace::PickedResource;

use super::fetch::{CONCURRENT_REQUESTS, Fetcher};

/// The most group versions that one mount's picked resources may span. A target that lacks
/// aggregated discovery is asked once for each.
const MAX_VERSIONS: usize = 64;

/// A target can repeat a picked resource, or invent subresources, as often as it likes.
const MAX_ENTRIES: usize = 4096;

/// What could be read of a target.
pub(super) struct Partial<T> {
    pub(super) read: Vec<T>,
    /// The group and the version of each part that could not, and why.
    pub(super) failed: Vec<(String, String, String)>,
}

impl<T> Partial<T> {
    pub(super) fn has_failed(&self, group: &str, version: &str) -> bool {
        self.failed.iter().any(|failed| (&*failed.0, &*failed.1) == (group, version))
    }
}

/// The picked resources, for look-up: a tenant chooses how many there are, and how long the
/// target's lists are.
pub(super) struct Picks<'a> {
    versions: HashSet<(&'a str, Option<&'a str>)>,
    resources: HashSet<(&'a str, Option<&'a str>, &'a str)>,
}

impl<'a> Picks<'a> {
    pub(super) fn new(picked: &'a [PickedResource]) -> Self {
        let keys = picked.iter().map(|one| (&*one.group, one.version.as_deref(), &*one.resource));
        let versions = keys.clone().map(|(group, version, _)| (group, version)).collect();
        Self { versions, resources: keys.collect() }
    }

    pub(super) fn has(&self, group: &str, version: &str, resource: &str) -> bool {
        [None, Some(version)]
            .iter()
            .any(|&version| self.resources.contains(&(group, version, resource)))
    }

    /// The picked resources that the target has for `document`, in its order of preference.
    pub(super) async fn offered(
        &self,
        source: &Fetcher<'_>,
        document: Document<'_>,
    ) -> Result<Partial<ApiResource>, String> {
        let Partial { read: mut listings, failed } = self.listings(source, document).await?;
        let mut offered = Partial { read: Vec::new(), failed };
        for listing in &mut listings {
            listing.retain(|group, version, resource| {
                document.lists(group, Some(version))
                    && self.has(group, version, resource)
                    && self.spans(group, version)
                    && !offered.has_failed(group, version)
            });
        }
        if listings.iter().map(Listing::entries).sum::<usize>() > MAX_ENTRIES {
            return Err(format!("with their subresources there are more than {MAX_ENTRIES}"));
        }
        offered.read.extend(listings.into_iter().flat_map(Listing::into_resources));
        // A target that repeats a version must not make the merge search once for each time.
        let versions =
            self.spanned(document, offered.read.iter().map(|it| (it.group(), it.version())))?;
        offered.read.sort_by_cached_key(|it| {
            versions
                .iter()
                .position(|(group, version)| (&**group, &**version) == (it.group(), it.version()))
        });
        Ok(offered)
    }

    /// Even a legacy list of groups needs their resources: a version that has none of the picked
    /// ones must be left out, or kubectl reports an error for it at every call.
    async fn listings(
        &self,
        source: &Fetcher<'_>,
        document: Document<'_>,
    ) -> Result<Partial<Listing>, String> {
        let versions = match document {
            Document::Version { group, version } => {
                self.spanned(document, [(group, version)].into_iter())?
            }
            _ => {
                let root = if document.is_root() { document } else { Document::Groups };
                match source.get(root).await? {
                    Some(root) if root.form() == Form::Legacy => {
                        self.spanned(document, root.versions())?
                    }
                    whole => {
                        let stale = whole.iter().flat_map(Listing::stale_versions);
                        let failed =
                            self.spanned(document, stale)?.into_iter().map(|(group, version)| {
                                let path =
                                    Document::Version { group: &group, version: &version }.path();
                                (group, version, format!("the target's {path}: it is marked stale"))
                            });
                        return Ok(Partial {
                            failed: failed.collect(),
                            read: Vec::from_iter(whole),
                        });
                    }
                }
            }
        };
        let lists = stream::iter(versions).enumerate().map(|(at, (group, version))| async move {
            let list = source.get(Document::Version { group: &group, version: &version }).await;
            (at, list.map_err(|fault| (group, version, fault)))
        });
        // An extension server that is down or hangs must not hide the target's other groups.
        let lists: BTreeMap<_, _> = lists.buffer_unordered(CONCURRENT_REQUESTS).collect().await;
        let (mut read, mut failed) = (Vec::new(), Vec::new());
        for list in lists.into_values() {
            match list {
                Ok(list) => read.extend(list),
                Err(fault) => failed.push(fault),
            }
        }
        Ok(Partial { read, failed })
    }

    /// Each of `versions` that has a pick in `document`, once.
    fn spanned<'v>(
        &self,
        document: Document<'_>,
        versions: impl Iterator<Item = (&'v str, &'v str)>,
    ) -> Result<Vec<(String, String)>, String> {
        let mut found = Vec::new();
        for (group, version) in versions {
            if document.lists(group, Some(version))
                && self.spans(group, version)
                && !found.contains(&(group, version))
            {
                if found.len() == MAX_VERSIONS {
                    return Err(format!("they span more than {MAX_VERSIONS} group versions"));
                }
                found.push((group, version));
            }
        }
        Ok(found.into_iter().map(|(group, version)| (group.into(), version.into())).collect())
    }

    /// The names go into a URL, so they must be mere words.
    fn spans(&self, group: &str, version: &str) -> bool {
        let is_word = |word| check_dns_label(word).is_ok();
        [None, Some(version)].iter().any(|&version| self.versions.contains(&(group, version)))
            && is_word(version)
            && (group.is_empty() || group.split('.').all(is_word))
    }
}
