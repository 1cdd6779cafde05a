//! Which resources a server has, and the documents from which clients learn it.
//!
//! ```
//! use kcp_core::discovery::{ApiResource, Discovery, Document, Form};
//!
//! let widgets = ApiResource::new("example.com/v1", "Widget", "widgets").with_status();
//! let discovery = Discovery::from_iter([widgets]);
//!
//! let document = Document::at("/apis/example.com/v1").ok_or("not a discovery path")?;
//! let listing = discovery.listing(document, Form::Legacy).ok_or("not served")?;
//! let list = serde_json::to_value(listing)?;
//! assert_eq!(list["resources"][1]["name"], "widgets/status");
//! # Ok::<(), kcp_core::BoxError>(())
//! ```

mod document;
mod listing;
mod named;
mod resource;
mod wire;

use std::sync::Arc;

pub use document::{Document, Form};
pub use listing::Listing;
pub use resource::{ApiResource, NameRule, Subresource};

/// The resources of a server. Of a group's versions, the first is the preferred one.
///
/// A clone never allocates.
#[derive(Clone, Debug, Default)]
pub struct Discovery(Arc<[ApiResource]>);

impl Discovery {
    /// The resources, in the order given.
    pub fn iter(&self) -> impl Iterator<Item = &ApiResource> + Clone {
        self.0.iter()
    }

    /// The resource that a URL names.
    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<&ApiResource> {
        self.iter().find(|it| (it.plural(), it.group(), it.version()) == (plural, group, version))
    }

    /// The resource that an object's `apiVersion` and `kind` name.
    pub fn find_kind(&self, api_version: &str, kind: &str) -> Option<&ApiResource> {
        self.iter().find(|it| (it.kind(), it.api_version()) == (kind, api_version))
    }

    /// A document, unless it is of a group or a version that has no resources.
    pub fn listing(&self, document: Document<'_>, form: Form) -> Option<Listing> {
        let listed = self.iter().filter(|it| document.lists(it.group(), Some(it.version())));
        let listed = Vec::from_iter(listed.cloned());
        let mut listing = Listing::empty(document, form);
        listing.extend(&listed);
        (document.is_root() || !listed.is_empty()).then_some(listing)
    }
}

impl FromIterator<ApiResource> for Discovery {
    fn from_iter<I: IntoIterator<Item = ApiResource>>(resources: I) -> Self {
        Self(resources.into_iter().collect())
    }
}
