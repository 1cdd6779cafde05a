use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CORE_API_VERSION, Phase, TenancyApi, Workspace, WorkspaceRef};
use crate::json::{Outline, Outlined};
use crate::wire::{UnknownFields, null_as_default};
use crate::{ClusterName, ObjectMeta};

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
    /// All other fields, `spec` and `status` among them.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl LogicalCluster {
    /// The annotation that sends a cluster's requests to a [`Shard`](super::Shard).
    pub const SHARD_ANNOTATION: &str = "kcp.io/shard";

    /// The annotation in which kcp names the shard of every cluster, a shard's own included.
    pub const CORE_SHARD_ANNOTATION: &str = "core.kcp.io/shard";

    /// The annotation that closes a cluster while it is `"true"`.
    const INACTIVE_ANNOTATION: &str = "core.kcp.io/inactive";

    /// A cluster that is served here.
    pub fn local() -> Self {
        Self {
            api_version: CORE_API_VERSION.into(),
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

    /// Sets `spec.owner` to the Workspace, in `parent`, whose own cluster this is.
    #[must_use]
    pub fn with_owner(mut self, parent: &ClusterName, workspace: &Workspace) -> Self {
        let owner = json!({
            "apiVersion": workspace.api_version,
            "resource": TenancyApi::RESOURCE,
            "cluster": parent,
            "name": workspace.metadata.name,
            "uid": workspace.metadata.uid.as_deref().unwrap_or_default(),
        });
        match self.unknown.get_mut("spec") {
            Some(Value::Object(spec)) => spec.insert("owner".into(), owner),
            _ => self.unknown.insert("spec".into(), json!({"owner": owner})),
        };
        self
    }

    /// The shard that either annotation names. `kcp.io/shard` comes first.
    pub fn shard(&self) -> Option<&str> {
        self.annotation(Self::SHARD_ANNOTATION).or(self.annotation(Self::CORE_SHARD_ANNOTATION))
    }

    /// The Workspace that `spec.owner` names. Like the rest of this object, it belongs to the server.
    pub fn owner(&self) -> Option<WorkspaceRef> {
        let owner = &self.unknown.get("spec")?["owner"];
        let is_workspace = owner["resource"].as_str().is_none_or(|it| it == TenancyApi::RESOURCE);
        let (parent, name) = (owner["cluster"].as_str()?.parse().ok()?, owner["name"].as_str()?);
        is_workspace.then(|| WorkspaceRef::new(parent, name))
    }

    /// `status.phase`, if it has one.
    pub fn phase(&self) -> Option<Phase> {
        match &self.unknown.get("status")?["phase"] {
            Value::Null => None,
            Value::String(word) => (!word.is_empty()).then(|| word.as_str().into()),
            other => Some(other.to_string().as_str().into()),
        }
    }

    /// Whether it is annotated as inactive, under today's key or kcp's earlier one.
    pub fn is_inactive(&self) -> bool {
        let keys = [Self::INACTIVE_ANNOTATION, "internal.kcp.io/inactive"];
        keys.into_iter().any(|key| self.annotation(key) == Some("true"))
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }
}

impl Default for LogicalCluster {
    fn default() -> Self {
        Self::local()
    }
}

impl Outlined for LogicalCluster {
    fn outline() -> &'static Outline {
        static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
            Outline::of("apiVersion kind spec.owner status.phase")
                .with(["metadata"], ObjectMeta::outline())
        });
        &OUTLINE
    }
}
