use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::CORE_API_VERSION;
use crate::ObjectMeta;
use crate::json::{Outline, Outlined};
use crate::wire::{UnknownFields, null_as_default};

/// A server that holds logical clusters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Shard {
    /// `core.kcp.io/v1alpha1`.
    pub api_version: String,
    /// `Shard`.
    pub kind: String,
    /// The name is what a [`LogicalCluster`](super::LogicalCluster)'s annotation refers to.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// Where it is.
    #[serde(deserialize_with = "null_as_default")]
    pub spec: ShardSpec,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The `spec` of a [`Shard`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ShardSpec {
    /// The URL that `/clusters/<name>` is appended to.
    #[serde(rename = "baseURL", deserialize_with = "null_as_default")]
    pub base_url: String,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl Shard {
    /// A Shard with a name and a base URL.
    pub fn new(name: impl Into<String>, base_url: impl Into<String>) -> Self {
        Self {
            api_version: CORE_API_VERSION.into(),
            kind: "Shard".into(),
            metadata: ObjectMeta::named(name),
            spec: ShardSpec { base_url: base_url.into(), unknown: UnknownFields::new() },
            unknown: UnknownFields::new(),
        }
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self::new("", "")
    }
}

impl Outlined for Shard {
    fn outline() -> &'static Outline {
        static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
            Outline::of("apiVersion kind spec.baseURL").with(["metadata"], ObjectMeta::outline())
        });
        &OUTLINE
    }
}
