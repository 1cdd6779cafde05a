use std::sync::LazyLock;

use kcp_core::json::{Outline, Outlined};
use kcp_core::wire::{UnknownFields, is_default, null_as_default};
use kcp_core::{Condition, ObjectMeta};
use serde::{Deserialize, Serialize};

use crate::ClusterStatus;

/// Where an object with no namespace is, as kubectl would have it.
pub(crate) const DEFAULT_NAMESPACE: &str = "default";

/// The record of one Kubernetes cluster: where its API server is, and how it is doing.
///
/// Addresses and certificates are kept as they were written, so that one bad record does not break a
/// watch. [`validate`](Self::validate) says what is wrong with them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cluster {
    /// `clusterregistry.k8s.io/v1alpha1`.
    pub api_version: String,
    /// `Cluster`.
    pub kind: String,
    /// A Cluster is always in a namespace; see [`namespace`](Self::namespace).
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    /// How to reach the cluster.
    #[serde(deserialize_with = "null_as_default")]
    pub spec: ClusterSpec,
    /// What a controller last saw of it.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub status: ClusterStatus,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The `spec` of a [`Cluster`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterSpec {
    /// The addresses of the API server.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub kubernetes_api_endpoints: ApiEndpoints,
    /// Where to learn how to authenticate. It holds no secret itself.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub auth_info: AuthInfo,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The addresses of one API server, and the certificates that it is verified with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApiEndpoints {
    /// Which clients use which address.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub server_endpoints: Vec<ServerEndpoint>,
    /// PEM, in base 64; empty if there is none.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "String::is_empty")]
    pub ca_bundle: String,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The address that one range of clients should use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServerEndpoint {
    /// A CIDR or one address. Empty, or a bare `0.0.0.0`, means every client.
    #[serde(
        rename = "clientCIDR",
        deserialize_with = "null_as_default",
        skip_serializing_if = "String::is_empty"
    )]
    pub client_cidr: String,
    /// A host or an IP address, either with a port, or a URL.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "String::is_empty")]
    pub server_address: String,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// Names the objects that say how to authenticate to a [`Cluster`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct AuthInfo {
    /// For people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<ObjectReference>,
    /// For controllers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<ObjectReference>,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// Names an object, such as a Secret. Any part may be empty.
///
/// This crate never follows one. Whoever does must check that the Cluster's author may read it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ObjectReference {
    /// The object's kind.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Its namespace.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// All other fields.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl Cluster {
    /// The API group.
    pub const GROUP: &str = "clusterregistry.k8s.io";
    /// The version.
    pub const VERSION: &str = "v1alpha1";
    /// The group and the version.
    pub const API_VERSION: &str = "clusterregistry.k8s.io/v1alpha1";
    /// The kind.
    pub const KIND: &str = "Cluster";
    /// The resource, as in URLs and RBAC rules.
    pub const RESOURCE: &str = "clusters";

    /// A Cluster with no endpoint.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { metadata: ObjectMeta::namespaced(namespace, name), ..Self::default() }
    }

    /// Adds the address that the clients in `client_cidr` should use.
    #[must_use]
    pub fn with_endpoint(
        mut self,
        client_cidr: impl Into<String>,
        server_address: impl Into<String>,
    ) -> Self {
        let endpoint = ServerEndpoint::new(client_cidr, server_address);
        self.spec.kubernetes_api_endpoints.server_endpoints.push(endpoint);
        self
    }

    /// Sets the certificates that the API server is verified with: PEM, in base 64.
    #[must_use]
    pub fn with_ca_bundle(mut self, ca_bundle: impl Into<String>) -> Self {
        self.spec.kubernetes_api_endpoints.ca_bundle = ca_bundle.into();
        self
    }

    /// Sets a label.
    #[must_use]
    pub fn with_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.labels.insert(key.into(), value.into());
        self
    }

    /// The namespace, which is `default` if the metadata has none.
    pub fn namespace(&self) -> &str {
        let written = self.metadata.namespace.as_deref();
        written.filter(|namespace| !namespace.is_empty()).unwrap_or(DEFAULT_NAMESPACE)
    }

    /// The name, which is unique only in its namespace and logical cluster.
    pub fn name(&self) -> &str {
        &self.metadata.name
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            api_version: Self::API_VERSION.into(),
            kind: Self::KIND.into(),
            metadata: ObjectMeta::default(),
            spec: ClusterSpec::default(),
            status: ClusterStatus::default(),
            unknown: UnknownFields::new(),
        }
    }
}

impl ServerEndpoint {
    /// The address that the clients in `client_cidr` should use.
    pub fn new(client_cidr: impl Into<String>, server_address: impl Into<String>) -> Self {
        let (client_cidr, server_address) = (client_cidr.into(), server_address.into());
        Self { client_cidr, server_address, unknown: UnknownFields::new() }
    }
}

impl ObjectReference {
    /// Names an object.
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            ..Self::default()
        }
    }
}

impl Outlined for Cluster {
    fn outline() -> &'static Outline {
        static OUTLINE: LazyLock<Outline> = LazyLock::new(|| {
            let (endpoints, reference) = (
                Outline::of("caBundle serverEndpoints.clientCIDR serverEndpoints.serverAddress"),
                Outline::of("kind namespace name"),
            );
            Outline::of("apiVersion kind")
                .with(["status", "conditions", crate::status::HEARTBEAT], Outline::SCALAR)
                .with(["metadata"], ObjectMeta::outline())
                .with(["spec", "kubernetesApiEndpoints"], &endpoints)
                .with(["spec", "authInfo", "user"], &reference)
                .with(["spec", "authInfo", "controller"], &reference)
                .with(["status", "conditions"], Condition::outline())
        });
        &OUTLINE
    }
}
