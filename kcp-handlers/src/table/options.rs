use std::{str::FromStr, time::SystemTime};

use kcp_core::Quoted;
use serde_json::{Map, Value};

use super::TableError;

/// How to make a table. A bare [`SystemTime`] converts into the defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableOptions {
    pub(super) now: SystemTime,
    pub(super) include: IncludeObject,
    pub(super) cluster_column: bool,
    pub(super) version: MetaVersion,
    /// False for every event of a watch but the first.
    pub(super) columns: bool,
}

impl TableOptions {
    /// Ages are counted up to `now`, and each row carries its object's metadata.
    pub fn new(now: SystemTime) -> Self {
        Self {
            now,
            include: IncludeObject::Metadata,
            cluster_column: false,
            version: MetaVersion::V1,
            columns: true,
        }
    }

    /// Sets how much of its object each row carries.
    #[must_use]
    pub fn with_include_object(self, include: IncludeObject) -> Self {
        Self { include, ..self }
    }

    /// Puts a `Cluster` column first, which shows each object's `kcp.io/cluster` annotation.
    #[must_use]
    pub fn with_cluster_column(self, cluster_column: bool) -> Self {
        Self { cluster_column, ..self }
    }
}

impl From<SystemTime> for TableOptions {
    fn from(now: SystemTime) -> Self {
        Self::new(now)
    }
}

/// How much of its object a row carries: the `includeObject` query parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IncludeObject {
    /// Nothing.
    None,
    /// A `PartialObjectMetadata`, from which kubectl takes the namespace and the labels.
    #[default]
    Metadata,
    /// All of it, which `kubectl get --sort-by` needs.
    Object,
}

impl FromStr for IncludeObject {
    type Err = TableError;

    fn from_str(word: &str) -> Result<Self, TableError> {
        match word {
            "None" => Ok(Self::None),
            "Metadata" | "" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            _ => Err(TableError::new(format!(
                "includeObject must be Metadata, Object or None, not {}",
                Quoted(word)
            ))),
        }
    }
}

/// The versions of `meta.k8s.io`, which differ only in name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MetaVersion {
    V1,
    V1Beta1,
}

impl MetaVersion {
    pub(super) fn api_version(self) -> &'static str {
        match self {
            Self::V1 => "meta.k8s.io/v1",
            Self::V1Beta1 => "meta.k8s.io/v1beta1",
        }
    }

    /// The `PartialObjectMetadata` with this metadata.
    pub(super) fn partial(self, metadata: Value) -> Value {
        let metadata = if metadata.is_object() { metadata } else { Map::new().into() };
        Value::from_iter([
            ("kind", "PartialObjectMetadata".into()),
            ("apiVersion", self.api_version().into()),
            ("metadata", metadata),
        ])
    }
}
