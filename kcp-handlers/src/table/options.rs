use std::time::SystemTime;

use crate::negotiate::{IncludeObject, MetaVersion};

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
