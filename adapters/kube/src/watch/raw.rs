use std::fmt;

use bytes::Bytes;
use kcp_core::{ClusterName, ObjectKey, Quoted};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::Kind;

/// An object as the JSON that the server sent, with its `apiVersion` and `kind`. It takes no more
/// memory than that text, whatever its shape or depth.
#[derive(Clone, PartialEq, Eq)]
pub struct RawObject {
    json: Bytes,
    name: String,
    namespace: Option<String>,
}

/// An object that does not read as the type that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Quoted(.0))]
pub struct DecodeError(String);

impl RawObject {
    /// Its `metadata.name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its `metadata.namespace`, if the kind is namespaced.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Its key in `cluster`.
    pub fn key(&self, cluster: ClusterName) -> ObjectKey {
        ObjectKey::new(cluster, self.namespace(), self.name())
    }

    /// The text.
    pub fn json(&self) -> &Bytes {
        &self.json
    }

    /// Reads it as a `T`. Fields that `T` does not have cost no memory, and may be of any depth.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        // Tracking the path slows every object, so only one that fails is read that way.
        serde_json::from_slice(&self.json).or_else(|_| {
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&self.json))
                .map_err(|error| DecodeError(error.to_string()))
        })
    }

    pub(super) fn new(kind: &Kind, head: Head, json: &[u8]) -> Self {
        // The items of a built-in kind's list do not say what they are.
        let mut text = String::from("{");
        for (field, given, value) in
            [("apiVersion", head.api_version, &kind.api_version), ("kind", head.kind, &kind.kind)]
        {
            if given.is_none() {
                text += &format!("\"{field}\":{},", Value::from(value.as_str()));
            }
        }
        // A copy, so that an object that is kept does not hold the buffer that it came in.
        let json = [text.as_bytes(), json.get(1..).unwrap_or_default()].concat().into();
        let Metadata { name, namespace, .. } = head.metadata;
        Self { json, name, namespace: namespace.filter(|namespace| !namespace.is_empty()) }
    }

    /// The same object with nothing but its name.
    pub(super) fn bare(&self, kind: &Kind) -> Self {
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        let bare = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata});
        Self { json: bare.to_string().into(), ..self.clone() }
    }
}

/// Leaves out the content, which may be a Secret's.
impl fmt::Debug for RawObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut object = f.debug_struct("RawObject");
        object.field("namespace", &self.namespace).field("name", &self.name).finish_non_exhaustive()
    }
}

/// What the watch itself reads of an object.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Head {
    api_version: Option<IgnoredAny>,
    kind: Option<IgnoredAny>,
    pub(super) metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) name: String,
    namespace: Option<String>,
    pub(super) resource_version: Option<String>,
    /// Of a list that has another page.
    pub(super) r#continue: Option<String>,
    annotations: Option<Annotations>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "kcp.io/cluster")]
    cluster: Option<String>,
}

impl Metadata {
    pub(super) fn cluster(&self) -> Option<ClusterName> {
        self.annotations.as_ref()?.cluster.as_ref()?.parse().ok()
    }
}
