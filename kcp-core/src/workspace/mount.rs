use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::json::{Outline, Outlined};
use crate::text::open_enum;
use crate::wire::{UnknownFields, empty_as_none, null_as_default};

/// A Workspace's `spec.mount`. The target is in `spec.URL`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Mount {
    /// The object, in the Workspace's parent, whose status gives the target.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<MountRef>,
    /// How the target is reached; see [`mount_type`](Self::mount_type).
    #[serde(
        rename = "type",
        deserialize_with = "empty_as_none",
        skip_serializing_if = "Option::is_none"
    )]
    pub type_: Option<MountType>,
    /// If present, only these resources are proxied, and the workspace's own cluster serves the rest.
    /// An empty list picks nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Vec<PickedResource>>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl Mount {
    /// A mount of the given type.
    pub fn new(type_: MountType) -> Self {
        Self { type_: Some(type_), ..Self::default() }
    }

    /// The type, which is `Proxy` unless stated.
    pub fn mount_type(&self) -> MountType {
        self.type_.clone().unwrap_or(MountType::Proxy)
    }
}

open_enum! {
    /// How a [`Mount`]'s target is reached.
    MountType {
        /// The server forwards the request.
        Proxy = "Proxy",
        /// A soft link to another workspace, unseen by the client.
        LogicalCluster = "LogicalCluster",
        /// The client is sent to the target.
        Redirect = "Redirect",
    }
}

/// Names the object behind a [`Mount`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MountRef {
    /// The object's `apiVersion`.
    #[serde(deserialize_with = "null_as_default")]
    pub api_version: String,
    /// Its kind.
    #[serde(deserialize_with = "null_as_default")]
    pub kind: String,
    /// Its name.
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
    /// Its namespace, if the kind is namespaced.
    #[serde(deserialize_with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl MountRef {
    /// Names an object.
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            namespace: namespace.map(Into::into),
            unknown: UnknownFields::new(),
        }
    }

    /// The object's `apiVersion` and `kind`.
    pub fn mount_kind(&self) -> MountKind {
        MountKind::new(&self.api_version, &self.kind)
    }

    /// Where in the Workspace's parent the object is looked for, in order. `None` stands for an
    /// object of a kind that has no namespaces, for which the `ref`'s namespace does not matter.
    ///
    /// With no namespace it means `default`, and then `fallback`. A `ref` to a Workspace finds
    /// nothing, so that one change cannot set off a chain.
    pub fn namespaces<'a>(
        &'a self,
        fallback: Option<&'a str>,
    ) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        let named = self.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        let fallback = fallback.filter(|_| named.is_none()).map(Some);
        let is_workspace = self.kind == "Workspace" && self.api_version.starts_with("tenancy.kcp.");
        [named.or(Some("default")), None].into_iter().chain(fallback).filter(move |_| !is_workspace)
    }
}

/// The `apiVersion` and `kind` of a [`MountRef`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MountKind {
    api_version: SmolStr,
    kind: SmolStr,
}

impl MountKind {
    /// A kind in one version of its group.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into() }
    }

    /// The group and version, such as `example.com/v1`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// The kind's name.
    pub fn kind(&self) -> &str {
        &self.kind
    }
}

/// A resource that a [`Mount`] takes from its target, subresources included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PickedResource {
    /// The API group; empty for the core group.
    #[serde(default, deserialize_with = "null_as_default")]
    pub group: String,
    /// One version; with none, all of them.
    #[serde(default, deserialize_with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The resource, such as `deployments`.
    pub resource: String,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl PickedResource {
    /// Picks every version of a resource.
    pub fn new(group: impl Into<String>, resource: impl Into<String>) -> Self {
        Self {
            group: group.into(),
            version: None,
            resource: resource.into(),
            unknown: UnknownFields::new(),
        }
    }

    /// Whether this picks the given resource.
    pub fn matches(&self, group: &str, version: &str, resource: &str) -> bool {
        self.resource == resource
            && self.group == group
            && self.version.as_deref().is_none_or(|own| own == version)
    }
}

impl Outlined for MountRef {
    fn outline() -> &'static Outline {
        static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
            // Admission refuses the last two, by which other references reach into other workspaces.
            Outline::of("apiVersion kind name namespace")
                .with(["cluster"], Outline::SCALAR)
                .with(["path"], Outline::SCALAR)
        });
        &OUTLINE
    }
}
