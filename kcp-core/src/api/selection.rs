use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;

use crate::wire::null_as_default;
use crate::{ClusterName, FieldSelector, Identity, LabelSelector, ObjectKey};

/// One version of an object, as a store keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredObject {
    /// Where it is.
    pub key: ObjectKey,
    /// The object.
    pub json: Bytes,
    /// The export that its cluster has bound its resource to, on a server that has exports.
    pub identity: Option<Identity>,
}

impl StoredObject {
    /// An object of a resource that is bound to no export.
    pub fn new(key: ObjectKey, json: impl Into<Bytes>) -> Self {
        Self { key, json: json.into(), identity: None }
    }
}

/// The objects that a list, a watch or the deletion of a collection is about.
///
/// A store may use the fields to narrow its search, and [`matches`](Self::matches) decides.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selection {
    /// With none, those of every cluster: the request was authorized for the wildcard.
    pub cluster: Option<ClusterName>,
    /// With none, those of every namespace.
    pub namespace: Option<String>,
    /// The one name that the request was authorized for, if it names one.
    pub name: Option<String>,
    /// The export that the request names.
    pub identity: Option<Identity>,
    /// The label selector.
    pub labels: LabelSelector,
    /// The field selector.
    pub fields: FieldSelector,
}

impl Selection {
    /// Whether `object` is one of them. Its JSON is read only if there is a selector, and then at a
    /// cost that follows the object, not the selector.
    pub fn matches(&self, object: &StoredObject) -> bool {
        let StoredObject { key, json, identity } = object;
        self.cluster.as_ref().is_none_or(|cluster| key.cluster() == cluster)
            && self.namespace.as_deref().is_none_or(|wanted| key.namespace() == Some(wanted))
            && self.name.as_deref().is_none_or(|name| key.name() == name)
            && (self.identity.is_none() || self.identity == *identity)
            && (self.labels.is_empty()
                || labels_of(json).is_some_and(|it| self.labels.matches(&it)))
            && self.fields.matches_json(json)
    }
}

fn labels_of(json: &[u8]) -> Option<BTreeMap<String, String>> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }

    #[derive(Deserialize)]
    struct Metadata {
        #[serde(default, deserialize_with = "null_as_default")]
        labels: BTreeMap<String, String>,
    }

    Some(serde_json::from_slice::<Object>(json).ok()?.metadata.labels)
}
