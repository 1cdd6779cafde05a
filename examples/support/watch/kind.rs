use std::fmt;

use kcp_core::Identity;

/// A kind of object to watch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    pub(super) api_version: String,
    pub(super) kind: String,
    pub(super) plural: String,
    pub(super) identity: Option<Identity>,
    pub(super) optional: bool,
}

impl Kind {
    /// A kind that must be installed: until it is, its first list does not finish.
    pub fn new(api_version: &str, kind: &str, plural: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            plural: plural.to_owned(),
            identity: None,
            optional: false,
        }
    }

    /// Takes the kind to have no objects while it is not installed.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// Names the export that the kind comes from, which kcp demands of a wildcard watch.
    #[must_use]
    pub fn with_identity(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// The path of the collection below a cluster's prefix.
    pub(super) fn path(&self, namespace: Option<&str>) -> String {
        let Self { api_version, plural, .. } = self;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        match namespace {
            Some(namespace) => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
            None => format!("/{root}/{api_version}/{plural}"),
        }
    }
}

/// Prints as a CRD is named: `workspaces.tenancy.kcp.io`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.api_version.split_once('/') {
            Some((group, _)) => write!(f, "{}.{group}", self.plural),
            None => f.write_str(&self.plural),
        }
    }
}
