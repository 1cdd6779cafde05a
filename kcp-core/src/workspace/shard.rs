use serde::{Deserialize, Serialize};

use crate::ObjectMeta;
use crate::wire::{UnknownFields, null_as_default};

const API_VERSION: &str = "core.kcp.io/v1alpha1";

/// A server that holds logical clusters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Shard {
    /// `core.kcp.io/v1alpha1`.
    pub api_version: String,
    /// `Shard`.
    pub kind: String,
    /// The name is what a [`LogicalCluster`]'s annotation refers to.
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
            api_version: API_VERSION.into(),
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

/// The one object, named `cluster`, whose presence makes a logical cluster exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LogicalCluster {
    /// `core.kcp.io/v1alpha1`.
    pub api_version: String,
    /// `LogicalCluster`.
    pub kind: String,
    /// Its annotations name the shard.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl LogicalCluster {
    /// The annotation that names the [`Shard`]. Without it the cluster is served here.
    pub const SHARD_ANNOTATION: &str = "kcp.io/shard";

    /// A cluster that is served here.
    pub fn local() -> Self {
        Self {
            api_version: API_VERSION.into(),
            kind: "LogicalCluster".into(),
            metadata: ObjectMeta::named("cluster"),
            unknown: UnknownFields::new(),
        }
    }

    /// A cluster that the named shard serves.
    pub fn on_shard(shard: impl Into<String>) -> Self {
        let mut cluster = Self::local();
        cluster.metadata.annotations.insert(Self::SHARD_ANNOTATION.into(), shard.into());
        cluster
    }

    /// The name of its shard, unless it is served here.
    pub fn shard(&self) -> Option<&str> {
        self.metadata.annotations.get(Self::SHARD_ANNOTATION).map(String::as_str)
    }
}

impl Default for LogicalCluster {
    fn default() -> Self {
        Self::local()
    }
}
