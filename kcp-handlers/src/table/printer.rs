//! From one object to one row, and from rows to a table.

use std::{cmp::Ordering, fmt, sync::Arc, time::SystemTime};

use kcp_core::json::{Json, Outline};
use kcp_core::{ObjectMeta, wire::UnknownFields};
use serde_json::Value;

use super::field::Field;
use super::json;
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
    cells: Cells,
    pub(super) order: Option<RowOrder>,
}

#[derive(Clone)]
enum Cells {
    /// With all that it looks at.
    Own(Arc<dyn Fn(Field<'_>, SystemTime) -> Row + Send + Sync>, Arc<Outline>),
    Host(Arc<dyn TableConverter>),
}

/// Compares two rows by their cells.
pub(super) type RowOrder = fn(&[Value], &[Value]) -> Ordering;

impl Printer {
    /// A row with too few cells is filled with nulls, and one with too many is cut.
    ///
    /// The converter is given a whole tree of each object. [`from_crd`](Self::from_crd) builds none,
    /// and so costs less memory and time.
    pub fn new(columns: impl IntoIterator<Item = Column>, converter: impl TableConverter) -> Self {
        let cells = Cells::Host(Arc::new(converter));
        Self { columns: columns.into_iter().collect(), cells, order: None }
    }

    /// One whose `row` looks at nothing but the [names](json::names) and `reads`.
    pub(super) fn own(
        columns: impl IntoIterator<Item = Column>,
        reads: &Outline,
        row: impl Fn(Field<'_>, SystemTime) -> Row + Send + Sync + 'static,
    ) -> Self {
        let cells = Cells::Own(Arc::new(row), Arc::new(json::names().with([], reads)));
        Self { columns: columns.into_iter().collect(), cells, order: None }
    }

    /// What [`row`](Self::row) needs of an object that is not at hand as a tree.
    pub(super) fn reads(&self) -> &Outline {
        if let Cells::Own(_, reads) = &self.cells { reads } else { Outline::WHOLE }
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
        let (source, objects) = Source::of(source)?;
        self.table(source, objects, &options.into())
    }

    pub(super) fn table(
        &self,
        source: Source,
        objects: &[Value],
        options: &TableOptions,
    ) -> Result<Table, TableError> {
        let (Source { kind, metadata }, names) = (source, json::names());
        let reads = if let Cells::Own(_, reads) = &self.cells { reads } else { &names };
        let mut rows = Vec::with_capacity(objects.len());
        for object in objects {
            let read = json::read(object, reads).unwrap_or_default();
            let mut row = self.row(&kind, (&read, Some(object)), options)?;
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
        (object, tree): (&Json, Option<&Value>),
        options: &TableOptions,
    ) -> Result<Row, TableError> {
        kind.check(object)?;
        let mut row = match (&self.cells, tree) {
            (Cells::Own(row, _), _) => row(Field(object), options.now),
            (Cells::Host(converter), Some(tree)) => converter.row(tree, options.now),
            (Cells::Host(converter), None) => converter.row(&object.to_value(), options.now),
        };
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
        let reads = Outline::of("metadata.creationTimestamp");
        Self::own([Column::object_name(), created], &reads, |object, _| {
            let metadata = object.key("metadata");
            let created = metadata.key("creationTimestamp").time().map(kcp_core::Time::from);
            let created = created.map_or_else(|| "<unknown>".into(), |time| time.to_string());
            Row::new([metadata.str("name"), &created])
        })
    }
}

impl fmt::Debug for Printer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.columns.iter().map(|column| &column.name).collect();
        f.debug_struct("Printer").field("columns", &names).finish_non_exhaustive()
    }
}
