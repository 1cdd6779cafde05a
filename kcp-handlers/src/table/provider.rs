use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Printer, Table, TableError, TableOptions, builtin, source::Source};

/// Finds the [`Printer`] for a group and kind. It is cheap to clone.
///
/// What is added here holds in every logical cluster. For a tenant's own CRDs, see
/// [`TableLayer`](super::TableLayer).
#[derive(Clone, Debug)]
pub struct TableProvider {
    /// By kind, the entries in the order added.
    kinds: Arc<BTreeMap<String, Vec<Entry>>>,
    fallback: Printer,
}

#[derive(Clone, Debug)]
struct Entry {
    group: String,
    /// `None` for every version.
    version: Option<String>,
    printer: Printer,
}

impl TableProvider {
    /// Knows Kubernetes' built-in kinds, and kcp's Workspace and LogicalCluster.
    pub fn new() -> Self {
        let mut provider = Self { kinds: Arc::default(), fallback: Printer::default() };
        for (group, kind) in builtin::kinds() {
            provider.add(group, kind.version, kind.name, kind.printer());
        }
        provider
    }

    /// Prints every version of a kind with `printer`, in place of any earlier one. The core group
    /// is `""`.
    #[must_use]
    pub fn with_kind(mut self, group: &str, kind: &str, printer: Printer) -> Self {
        self.add(group, None, kind, printer);
        self
    }

    pub(super) fn add(&mut self, group: &str, version: Option<&str>, kind: &str, printer: Printer) {
        let entries = Arc::make_mut(&mut self.kinds).entry(kind.into()).or_default();
        entries.push(Entry { group: group.into(), version: version.map(Into::into), printer });
    }

    /// The printer for an `apiVersion` and a `kind`, or the default one.
    pub fn printer(&self, api_version: &str, kind: &str) -> &Printer {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let fits = |entry: &&Entry| {
            entry.group == group && entry.version.as_ref().is_none_or(|only| only == version)
        };
        let entry = self.kinds.get(kind).and_then(|entries| entries.iter().rfind(fits));
        entry.map_or(&self.fallback, |entry| &entry.printer)
    }

    /// The table of an object or a list, by the kind that it states.
    ///
    /// # Errors
    /// If `source` is not a JSON object, or is a list of several kinds.
    pub fn convert(
        &self,
        source: &Value,
        options: impl Into<TableOptions>,
    ) -> Result<Table, TableError> {
        let (source, objects) = Source::of(source)?;
        let printer = self.printer(&source.kind.api_version, &source.kind.kind);
        printer.table(source, objects, &options.into())
    }
}

impl Default for TableProvider {
    fn default() -> Self {
        Self::new()
    }
}
