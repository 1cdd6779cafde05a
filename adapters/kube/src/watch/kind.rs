use std::fmt;

use kcp_core::{ClusterName, Identity};

use crate::Style;

/// A kind of object to watch, by default in every cluster and namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    pub(super) api_version: String,
    pub(super) kind: String,
    plural: String,
    identity: Option<Identity>,
    pub(super) cluster: Option<ClusterName>,
    pub(super) label_selector: Option<String>,
    pub(super) is_optional: bool,
}

impl Kind {
    /// A kind that must be installed: until it is, its first list does not finish.
    pub fn new(api_version: &str, kind: &str, plural: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            plural: plural.to_owned(),
            identity: None,
            cluster: None,
            label_selector: None,
            is_optional: false,
        }
    }

    /// The kind of one of k8s-openapi's or kube-rs's types.
    pub fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self::new(&K::api_version(&()), &K::kind(&()), &K::plural(&()))
    }

    /// Takes the kind to have no objects while it is not installed.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// Names the export that the kind comes from, which kcp demands of a wildcard watch.
    #[must_use]
    pub fn with_identity(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Watches one cluster, which needs no right to the wildcard and no identity.
    #[must_use]
    pub fn in_cluster(self, cluster: ClusterName) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// Watches only the objects whose labels match, as in `app=web,tier!=cache`.
    #[must_use]
    pub fn with_label_selector(self, selector: impl Into<String>) -> Self {
        Self { label_selector: Some(selector.into()), ..self }
    }

    /// The path of the collection below a cluster's prefix.
    pub(super) fn path(&self, style: Style) -> String {
        let Self { api_version, plural, .. } = self;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        match (style, &self.cluster, &self.identity) {
            (Style::Kcp, None, Some(identity)) => {
                format!("/{root}/{api_version}/{plural}:{identity}")
            }
            _ => format!("/{root}/{api_version}/{plural}"),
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
