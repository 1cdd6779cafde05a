//! From one object to one row, and from rows to a table.

use std::{cmp::Ordering, fmt, sync::Arc, time::SystemTime};

use kcp_core::{ObjectMeta, wire::UnknownFields};
use serde_json::Value;

use super::field::Field;
use super::json::Wanted;
use super::source::{ObjectKind, Source};
use super::{Column, IncludeObject, Row, Table, TableError, TableOptions};

/// Makes the row of one object. Closures implement it.
///
/// The object may be anything that a tenant wrote, and an item of a list may lack `kind` and
/// `apiVersion`. Indexing a [`Value`] is safe: whatever is missing reads as null.
pub trait TableConverter: Send + Sync + 'static {
    /// The cells for `object`, with ages counted up to `now`.
    fn row(&self, object: &Value, now: SystemTime) -> Row;
}

impl<F: Fn(&Value, SystemTime) -> Row + Send + Sync + 'static> TableConverter for F {
    fn row(&self, object: &Value, now: SystemTime) -> Row {
        self(object, now)
    }
}

/// One kind's columns, and the converter that fills them. It is cheap to clone.
///
/// The default is Kubernetes' table for a kind without columns: `Name` and `Created At`.
#[derive(Clone)]
pub struct Printer {
    columns: Arc<[Column]>,
    converter: Arc<dyn TableConverter>,
    pub(super) order: Option<RowOrder>,
    /// All that the converter looks at.
    pub(super) reads: Arc<Wanted>,
}

/// Compares two rows by their cells.
pub(super) type RowOrder = fn(&[Value], &[Value]) -> Ordering;

impl Printer {
    /// A row with too few cells is filled with nulls, and one with too many is cut.
    pub fn new(columns: impl IntoIterator<Item = Column>, converter: impl TableConverter) -> Self {
        let (columns, converter) = (columns.into_iter().collect(), Arc::new(converter));
        Self { columns, converter, order: None, reads: Arc::new(Wanted::All) }
    }

    pub(super) fn with_order(self, order: Option<RowOrder>) -> Self {
        Self { order, ..self }
    }

    pub(super) fn with_reads(self, reads: Wanted) -> Self {
        Self { reads: Arc::new(reads), ..self }
    }

    /// The columns.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The table of an object or a list, whatever its kind.
    ///
    /// # Errors
    /// If `source` is not a JSON object, or is a list of several kinds.
    pub fn convert(
        &self,
        source: &Value,
        options: impl Into<TableOptions>,
    ) -> Result<Table, TableError> {
        self.table(Source::of(source)?, &options.into())
    }

    pub(super) fn table(
        &self,
        source: Source<'_>,
        options: &TableOptions,
    ) -> Result<Table, TableError> {
        let Source { kind, metadata, objects } = source;
        let mut rows = Vec::with_capacity(objects.len());
        for object in objects {
            let mut row = self.row(&kind, object, options)?;
            row.object = match options.include {
                IncludeObject::None => None,
                IncludeObject::Metadata => {
                    Some(options.version.partial(object["metadata"].clone()))
                }
                IncludeObject::Object => Some(kind.stamp(object.clone())),
            };
            rows.push(row);
        }
        if let Some(order) = self.order {
            let own = usize::from(options.cluster_column);
            rows.sort_by(|a, b| order(&a.cells[own..], &b.cells[own..]));
        }
        Ok(Table { rows, ..self.head(metadata, options) })
    }

    /// One object's row, which does not carry the object yet.
    pub(super) fn row(
        &self,
        kind: &ObjectKind,
        object: &Value,
        options: &TableOptions,
    ) -> Result<Row, TableError> {
        kind.check(object)?;
        let mut row = self.converter.row(object, options.now);
        row.cells.resize(self.columns.len(), Value::Null);
        if options.cluster_column {
            let cluster = Field(object).annotation(ObjectMeta::CLUSTER_ANNOTATION);
            row.cells.insert(0, cluster.text_or("<unknown>").into());
        }
        Ok(Row { object: None, ..row })
    }

    /// A table with no rows yet.
    pub(super) fn head(&self, metadata: UnknownFields, options: &TableOptions) -> Table {
        let cluster = options.cluster_column.then(|| {
            Column::new("Cluster", "string").with_description("The logical cluster that holds it.")
        });
        let columns = options
            .columns
            .then(|| cluster.into_iter().chain(self.columns.iter().cloned()).collect());
        Table {
            kind: "Table".into(),
            api_version: options.version.api_version().into(),
            metadata,
            column_definitions: columns.unwrap_or_default(),
            rows: Vec::new(),
        }
    }
}

impl Default for Printer {
    fn default() -> Self {
        let created = Column::new("Created At", "date").with_description("When it was created.");
        Self::new([Column::object_name(), created], |object: &Value, _| {
            let metadata = Field(object).key("metadata");
            let created = metadata.key("creationTimestamp").time().map(kcp_core::Time::from);
            let created = created.map_or_else(|| "<unknown>".into(), |time| time.to_string());
            Row::new([metadata.str("name"), &created])
        })
        .with_reads(Wanted::names().with(["metadata", "creationTimestamp"]))
    }
}

impl fmt::Debug for Printer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.columns.iter().map(|column| &column.name).collect();
        f.debug_struct("Printer").field("columns", &names).finish_non_exhaustive()
    }
}
