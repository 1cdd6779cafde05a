use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize};

use super::Time;
use crate::json::{Outline, Outlined};
use crate::wire::{UnknownFields, empty_as_none, null_as_default};
use crate::{ClusterName, NameError};

/// An object's `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectMeta {
    /// The name; empty if there is none yet.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The namespace, if the kind is namespaced.
    #[serde(deserialize_with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The server's unique identifier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The opaque version of the stored object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// Counts changes to the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// When the object was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation_timestamp: Option<Time>,
    /// When its deletion was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Time>,
    /// What label selectors match.
    #[serde(deserialize_with = "strings", skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Free-form notes.
    #[serde(deserialize_with = "strings", skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl ObjectMeta {
    /// The annotation in which a kcp-style server names an object's logical cluster.
    pub const CLUSTER_ANNOTATION: &str = "kcp.io/cluster";

    /// Metadata of a cluster-scoped object.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Metadata of a namespaced object.
    pub fn namespaced(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..Self::named(name) }
    }

    /// The cluster that the `kcp.io/cluster` annotation names.
    ///
    /// Trust it only on an object from a kcp-style server or from your own files.
    pub fn cluster(&self) -> Result<Option<ClusterName>, NameError> {
        self.annotations.get(Self::CLUSTER_ANNOTATION).map(|name| name.parse()).transpose()
    }

    /// Sets the `kcp.io/cluster` annotation, overwriting whatever a client sent.
    pub fn set_cluster(&mut self, cluster: &ClusterName) {
        self.annotations.insert(Self::CLUSTER_ANNOTATION.to_owned(), cluster.to_string());
    }
}

/// A key with no value, which YAML reads as `null`, has the value `""`, as on kube-apiserver.
fn strings<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let pairs: BTreeMap<String, Option<String>> = null_as_default(from)?;
    Ok(pairs.into_iter().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

impl Outlined for ObjectMeta {
    fn outline() -> &'static Outline {
        static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
            Outline::of(
                "name namespace uid resourceVersion generation creationTimestamp deletionTimestamp
                 labels annotations",
            )
        });
        &OUTLINE
    }
}
