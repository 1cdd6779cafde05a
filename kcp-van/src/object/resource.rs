use std::fmt;

use kcp_core::json::{Json, JsonBuf, Map};
use kcp_core::{ClusterName, ObjectMeta, Quoted};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::SerializeMap};
use serde_json::Value;

use super::field::{Field, SpecError};
use super::spec::Spec;
use crate::{Kind, ResourceKey, SkupperStatus};

/// A Skupper object whose spec reads as `S`.
///
/// Only a wrong `apiVersion`, `kind` or `metadata` fails to deserialize. A mistake in the spec is
/// kept for [`spec`](Self::spec) to report, so that one tenant's object cannot fail a whole list or
/// watch. All beside the metadata is written back exactly as it came.
#[derive(Clone, PartialEq, Eq)]
pub struct Resource<S> {
    pub(super) document: Document,
    pub(crate) spec: Result<S, SpecError>,
}

impl<S> Resource<S> {
    /// The kind.
    pub fn kind(&self) -> Kind {
        self.document.kind
    }

    /// The metadata.
    pub fn metadata(&self) -> &ObjectMeta {
        &self.document.metadata
    }

    /// The metadata, to change.
    pub fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.document.metadata
    }

    /// Its key in `cluster`. Its annotations are not read.
    pub fn key(&self, cluster: &ClusterName) -> ResourceKey {
        self.document.key(cluster)
    }

    /// What selection reads of the spec, or the first mistake there.
    pub fn spec(&self) -> Result<&S, &SpecError> {
        self.spec.as_ref()
    }

    /// Any field of the spec as it came, such as `host` or `port`.
    pub fn spec_field(&self, name: &str) -> Option<&Json> {
        self.document.fields.get("spec")?.get(name)
    }

    /// The status, if there is one in Skupper's form.
    pub fn status(&self) -> Option<SkupperStatus> {
        SkupperStatus::deserialize(self.document.fields.get("status")?).ok()
    }

    pub(crate) fn raw_status(&self) -> &Json {
        &self.document.fields["status"]
    }

    /// Says whether that changed it.
    pub(crate) fn set_raw_status(&mut self, status: JsonBuf) -> bool {
        let is_changed = *status != *self.raw_status();
        self.document.fields.set(&["status"], status);
        is_changed
    }
}

impl<S: Spec> Resource<S> {
    /// Sets any field of the spec, such as `host` or `port`.
    #[must_use]
    pub fn with_spec_field(mut self, name: &str, value: impl Into<Value>) -> Self {
        let mut spec = Map::new();
        self.document.fields["spec"].fields().for_each(|(name, value)| spec.push(name, value));
        spec.push(name, &JsonBuf::from(value.into()));
        self.document.fields.set(&["spec"], spec);
        Self::read(self.document)
    }

    pub(crate) fn with_spec(kind: Kind, metadata: ObjectMeta, spec: impl Into<Value>) -> Self {
        let fields = JsonBuf::from_iter([("spec", JsonBuf::from(spec.into()))]);
        Self::read(Document { kind, metadata, fields, is_unreadable: false })
    }

    pub(super) fn read(document: Document) -> Self {
        let spec = match document.is_unreadable {
            true => Err(SpecError::unreadable()),
            false => S::read(document.kind, &Field::spec(&document.fields)),
        };
        Self { spec, document }
    }
}

impl<S> fmt::Debug for Resource<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.document.fmt(f)
    }
}

impl<S> Serialize for Resource<S> {
    fn serialize<T: Serializer>(&self, serializer: T) -> Result<T::Ok, T::Error> {
        self.document.serialize(serializer)
    }
}

impl<'de, S: Spec> Deserialize<'de> for Resource<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let document = Document::deserialize(deserializer)?;
        if !S::is_of(document.kind) {
            let kind = document.kind;
            return Err(D::Error::custom(format_args!("kind {kind} is not {}", S::WHAT)));
        }
        Ok(Self::read(document))
    }
}

/// An object of a known kind, with its spec and status unread.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Document {
    pub kind: Kind,
    pub metadata: ObjectMeta,
    fields: JsonBuf,
    pub is_unreadable: bool,
}

impl Document {
    pub fn unreadable(kind: Kind, metadata: ObjectMeta) -> Self {
        Self { kind, metadata, fields: Json::EMPTY_MAP.into(), is_unreadable: true }
    }

    pub fn key(&self, cluster: &ClusterName) -> ResourceKey {
        let ObjectMeta { namespace, name, .. } = &self.metadata;
        ResourceKey::new(self.kind, cluster.clone(), namespace.as_deref(), name)
    }
}

/// One line of JSON, so that a failed property test prints a case that can be pasted into a file.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("apiVersion", Kind::API_VERSION)?;
        map.serialize_entry("kind", self.kind.as_str())?;
        map.serialize_entry("metadata", &self.metadata)?;
        self.fields.fields().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(DocumentVisitor)
    }
}

/// `#[serde(flatten)]` would hold a tree of the spec on the way.
struct DocumentVisitor;

impl<'de> Visitor<'de> for DocumentVisitor {
    type Value = Document;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Skupper object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Document, A::Error> {
        let (mut api_version, mut kind, mut metadata, mut fields) = (None, None, None, Map::new());
        while let Some(name) = map.next_key::<String>()? {
            match &*name {
                "apiVersion" => api_version = Some(map.next_value::<String>()?),
                "kind" => kind = Some(map.next_value::<String>()?),
                "metadata" => metadata = map.next_value()?,
                _ => fields.push(&name, &map.next_value::<JsonBuf>()?),
            }
        }
        let api_version = api_version.ok_or_else(|| A::Error::missing_field("apiVersion"))?;
        let kind = kind.ok_or_else(|| A::Error::missing_field("kind"))?;
        let (metadata, fields) = (metadata.unwrap_or_default(), fields.into());
        match Kind::find(&api_version, &kind) {
            Some(kind) => Ok(Document { kind, metadata, fields, is_unreadable: false }),
            None => Err(A::Error::custom(format_args!(
                "kind {} of {} is not one that VAN selection reads from {}",
                Quoted(&kind),
                Quoted(&api_version),
                Kind::API_VERSION
            ))),
        }
    }
}
