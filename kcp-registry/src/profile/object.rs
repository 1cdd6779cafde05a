use kcp_core::wire::{UnknownFields, is_default, null_as_default};
use kcp_core::{Condition, ObjectMeta};
use serde::{Deserialize, Serialize, Serializer};

/// One cluster in a cluster inventory. The fields that no Cluster can hold, such as `status.version`
/// and `status.properties`, are kept among the unknown ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterProfile {
    /// `multicluster.x-k8s.io/v1alpha1`, or `v1alpha2`.
    pub api_version: String,
    /// `ClusterProfile`.
    pub kind: String,
    /// A ClusterProfile is in a namespace.
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// Who manages the cluster.
    #[serde(deserialize_with = "null_as_default")]
    pub spec: ProfileSpec,
    /// How to reach it, and how it is doing. A server takes this only through the `status` subresource.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub status: ProfileStatus,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The `spec` of a [`ClusterProfile`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProfileSpec {
    /// A name for people.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// The system that owns the profile.
    #[serde(deserialize_with = "null_as_default")]
    pub cluster_manager: ClusterManager,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The system that owns a [`ClusterProfile`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ClusterManager {
    /// Its name.
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The `status` of a [`ClusterProfile`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProfileStatus {
    /// Such as `ControlPlaneHealthy`.
    #[serde(
        deserialize_with = "null_as_default",
        serialize_with = "with_every_message",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub conditions: Vec<Condition>,
    /// The ways to reach the cluster.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub access_providers: Vec<AccessProvider>,
    /// The deprecated name of `access_providers`, which wins if both have a provider of one name.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub credential_providers: Vec<AccessProvider>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// One way to reach the cluster of a [`ClusterProfile`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AccessProvider {
    /// Tells a client how to get credentials, such as `kubeconfig` or `oidc`.
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
    /// Where the API server is.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub cluster: Connection,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// An API server, as in a kubeconfig's `cluster`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Connection {
    /// Its URL.
    #[serde(deserialize_with = "null_as_default")]
    pub server: String,
    /// The certificates that it is verified with: PEM, in base 64.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "String::is_empty")]
    pub certificate_authority_data: String,
    /// All other fields, such as `tls-server-name`.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl ClusterProfile {
    /// The API group.
    pub const GROUP: &str = "multicluster.x-k8s.io";
    /// The group and the version.
    pub const API_VERSION: &str = "multicluster.x-k8s.io/v1alpha1";
    /// The kind.
    pub const KIND: &str = "ClusterProfile";
}

impl Default for ClusterProfile {
    fn default() -> Self {
        Self {
            api_version: Self::API_VERSION.into(),
            kind: Self::KIND.into(),
            metadata: ObjectMeta::default(),
            spec: ProfileSpec::default(),
            status: ProfileStatus::default(),
            unknown: UnknownFields::new(),
        }
    }
}

/// The ClusterProfile schema requires `message`, even an empty one.
fn with_every_message<S: Serializer>(all: &[Condition], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().cloned().map(|mut condition| {
        if condition.message.is_empty() {
            condition.unknown.insert("message".into(), "".into());
        }
        condition
    }))
}
