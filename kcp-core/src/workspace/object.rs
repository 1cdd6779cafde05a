use std::{fmt::Display, sync::LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CaBundle, Mount, MountRef, PickedResource, TenancyApi};
use crate::json::{Json, JsonBuf, Outline, Outlined, Reader};
use crate::text::open_enum;
use crate::wire::{UnknownFields, empty_as_none, is_default, null_as_default};
use crate::{ClusterName, Condition, ObjectMeta, Quoted};

/// A named child of a logical cluster, which leads to another cluster or to a mount.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Workspace {
    /// `tenancy.kcp.io/v1alpha1` by default.
    pub api_version: String,
    /// `Workspace`.
    pub kind: String,
    /// The name is the last segment of the workspace's path.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// Where it leads.
    #[serde(deserialize_with = "null_as_default")]
    pub spec: WorkspaceSpec,
    /// Whether it can be entered. It belongs to the server.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub status: WorkspaceStatus,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The `spec` of a [`Workspace`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkspaceSpec {
    /// The workspace's own logical cluster. It belongs to the server, which must overwrite whatever
    /// a client sends.
    #[serde(deserialize_with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterName>,
    /// For a mount, its target. Otherwise the address at which clients reach the workspace.
    #[serde(
        rename = "URL",
        deserialize_with = "empty_as_none",
        skip_serializing_if = "Option::is_none"
    )]
    pub url: Option<String>,
    /// The certificates that a mount's target is verified with: PEM, in base 64. kcp has no such field.
    #[serde(deserialize_with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<CaBundle>,
    /// Makes the workspace a mount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount: Option<Mount>,
    /// All other fields, such as `type`.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The `status` of a [`Workspace`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WorkspaceStatus {
    /// How far it has come.
    #[serde(deserialize_with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// Why.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

open_enum! {
    /// How far a [`Workspace`] or its cluster has come. Only `Scheduling` and `Unavailable` stop a
    /// request, and on a cluster so does a word that is not known.
    Phase {
        /// It has no cluster yet, and is answered for like an unknown one.
        Scheduling = "Scheduling",
        /// Its cluster exists, and is being filled.
        Initializing = "Initializing",
        /// It is in use.
        Ready = "Ready",
        /// It was ready, and a condition now fails.
        Unavailable = "Unavailable",
        /// Its cluster is annotated as inactive.
        Inactive = "Inactive",
        /// It is being deleted, and its terminators run.
        Terminating = "Terminating",
        /// Its content is being deleted.
        Deleting = "Deleting",
    }
}

impl Workspace {
    /// A Workspace with only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { metadata: ObjectMeta::named(name), ..Self::default() }
    }

    /// The [outline](Outlined) of the stored Workspace `name`, or else [what stands for it](Self::unreadable).
    pub fn parse_or_unavailable(name: &str, json: &[u8]) -> Self {
        Self::parse_outline(json)
            .unwrap_or_else(|error| Self::unreadable(name, json, Quoted(&error.to_string())))
    }

    /// Stands for the Workspace whose text is `json`, and which cannot be read. It is unavailable,
    /// with `cause` in a condition. Route by it, and never store it.
    ///
    /// To count that Workspace as deleted would fail open: a request by its cluster's name would
    /// find no picks, and reach the cluster's own resources in their place. So this keeps the
    /// picks. One that cannot be read stays with an empty `resource`, which closes all that could be picked.
    pub fn unreadable(name: &str, json: &[u8], cause: impl Display) -> Self {
        let outline =
            Outline::of("spec.cluster spec.mount.resources.group spec.mount.resources.resource");
        let read = Reader::new().only(&outline).max_depth(5).parse(json).unwrap_or_default();
        // A spec that cannot be read may hold a mount that cannot be.
        let unknown = JsonBuf::from(json!({"mount": "unknown"}));
        let spec = if read["spec"].is_object() { &read["spec"] } else { &*unknown };
        let pick = |it: &Json| match it["group"].is_string() || it["group"].is_null() {
            true => PickedResource::new(it["group"].text(), it["resource"].text()),
            false => PickedResource::new("", ""),
        };
        let (mount, picks) = (&spec["mount"], &spec["mount"]["resources"]);
        let resources = match picks.is_array() {
            true => Some(picks.items().map(pick).collect()),
            false if mount.is_object() && picks.is_null() => None,
            false => Some(vec![PickedResource::new("", "")]),
        };

        let mut workspace = Self::new(name);
        workspace.spec.cluster = spec["cluster"].text().parse().ok();
        workspace.spec.mount = (!mount.is_null()).then(|| Mount { resources, ..Mount::default() });
        let failed =
            Condition::new("WorkspaceReadable", false).because("Malformed", cause.to_string());
        workspace.status.phase = Some(Phase::Unavailable);
        workspace.status.conditions.push(failed);
        workspace
    }

    /// Its `spec.mount.ref`.
    pub fn mount_ref(&self) -> Option<&MountRef> {
        self.spec.mount.as_ref()?.reference.as_ref()
    }

    /// Writes where it leads into `object`, whose [outline](Outlined) it is: `spec.cluster`,
    /// `spec.URL`, `spec.caBundle` and the status. All else stays as it was sent.
    pub fn write_route(&self, object: &mut JsonBuf) {
        let Self { spec, status, .. } = self;
        object.set(&["spec", "cluster"], spec.cluster.as_ref().map(ClusterName::as_str));
        object.set(&["spec", "URL"], spec.url.as_deref());
        object.set(&["spec", "caBundle"], json!(spec.ca_bundle));
        object.set(&["status"], (!is_default(status)).then(|| json!(status)));
    }
}

impl Default for Workspace {
    fn default() -> Self {
        Self {
            api_version: TenancyApi::default().api_version(),
            kind: "Workspace".into(),
            metadata: ObjectMeta::default(),
            spec: WorkspaceSpec::default(),
            status: WorkspaceStatus::default(),
            unknown: UnknownFields::new(),
        }
    }
}

impl Outlined for Workspace {
    fn outline() -> &'static Outline {
        static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
            Outline::of(
                "apiVersion kind spec.cluster spec.URL spec.caBundle spec.mount.type status.phase",
            )
            .with(["metadata"], ObjectMeta::outline())
            .with(["spec", "mount", "ref"], MountRef::outline())
            .with(["spec", "mount", "resources"], &Outline::of("group version resource"))
            .with(["status", "conditions"], Condition::outline())
        });
        &OUTLINE
    }
}
