//! A CustomResourceDefinition's `additionalPrinterColumns`.

use std::{io, time::SystemTime};

use kcp_core::Quoted;
use kcp_core::json::{Json, JsonBuf, Kind, Outline};
use serde::Serialize;
use serde_json::{Serializer, Value, json, ser::Formatter};

use super::field::{Field, ZERO_TIME};
use super::json;
use super::jsonpath::{Budget, JsonPath};
use super::{Column, Printer, Row, TableError, TableProvider};

// Tenants write CRDs. These limits bound what one row can cost.
const MAX_COLUMNS: usize = 128;
const MAX_CELL_BYTES: usize = 4096;
const STEPS_PER_ROW: usize = 100_000;

impl Printer {
    /// The printer for one version of an `apiextensions.k8s.io/v1` CustomResourceDefinition: the
    /// name and then its `additionalPrinterColumns`, or the name and the age if it has none.
    ///
    /// ```
    /// use kcp_handlers::table::Printer;
    /// use serde_json::json;
    ///
    /// let ready = r#".status.conditions[?(@.type=="Ready")].status"#;
    /// let crd = json!({"spec": {"versions": [{
    ///     "name": "v1",
    ///     "additionalPrinterColumns": [{"name": "Ready", "type": "string", "jsonPath": ready}],
    /// }]}});
    /// let widget = json!({
    ///     "metadata": {"name": "w"},
    ///     "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    /// });
    /// let table = Printer::from_crd(&crd, "v1")?.convert(&widget, std::time::UNIX_EPOCH)?;
    /// assert_eq!(table.rows[0].cells, ["w", "True"]);
    /// # Ok::<(), kcp_handlers::table::TableError>(())
    /// ```
    ///
    /// # Errors
    /// If it has no such version, or a column is malformed. The error names the field.
    pub fn from_crd(crd: &Value, version: &str) -> Result<Self, TableError> {
        let crd = read(crd);
        let mut versions = Field(&crd).items("spec.versions").enumerate();
        match versions.find(|(_, entry)| entry.str("name") == version) {
            Some((index, entry)) => printer(index, entry),
            None => Err(TableError::new(format!("spec.versions has no {}", Quoted(version)))),
        }
    }
}

impl TableProvider {
    /// Prints each version of a CustomResourceDefinition with its `additionalPrinterColumns`.
    ///
    /// # Errors
    /// If it names no group, kind or version, or as for [`Printer::from_crd`].
    pub fn with_crd(mut self, crd: &Value) -> Result<Self, TableError> {
        let crd = read(crd);
        let required = |path| match Field(&crd).str(path) {
            "" => Err(TableError::new(format!("{path} is required"))),
            text => Ok(text),
        };
        let (group, kind) = (required("spec.group")?, required("spec.names.kind")?);
        let versions = Field(&crd).items("spec.versions");
        if versions.clone().next().is_none() {
            return Err(TableError::new("spec.versions is required"));
        }
        for (index, entry) in versions.enumerate() {
            self.add(group, Some(entry.str("name")), kind, printer(index, entry)?);
        }
        Ok(self)
    }
}

/// All of a CRD that its columns depend on.
fn read(crd: &Value) -> JsonBuf {
    let paths = "group names.kind versions.name versions.additionalPrinterColumns";
    json::read(crd, &Outline::default().with(["spec"], &Outline::of(paths))).unwrap_or_default()
}

fn printer(index: usize, version: Field<'_>) -> Result<Printer, TableError> {
    let fault =
        |rest| TableError::new(format!("spec.versions[{index}].additionalPrinterColumns{rest}"));
    let age = json!([{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}]);
    let (age, given) = (JsonBuf::from(age), version.key("additionalPrinterColumns").0);
    let definitions = match given.items().count() {
        0 if given.is_null() || given.is_array() => &*age,
        0 => return Err(fault(" must be a list".into())),
        1..=MAX_COLUMNS => given,
        count => return Err(fault(format!(" has {count} columns; the limit is {MAX_COLUMNS}"))),
    };
    let (mut columns, mut cells) = (vec![Column::object_name()], Vec::new());
    for (position, definition) in definitions.items().enumerate() {
        let (column, cell) =
            column(Field(definition)).map_err(|why| fault(format!("[{position}].{why}")))?;
        columns.push(column);
        cells.push(cell);
    }
    let paths = cells.iter().map(|cell| cell.path.leading_keys().take(json::MAX_DEPTH));
    let reads = paths.fold(Outline::default(), |all, keys| all.with(keys, Outline::WHOLE));
    Ok(Printer::own(columns, &reads, move |object, now| row(&cells, object, now)))
}

/// The error begins with the name of the field at fault.
fn column(definition: Field<'_>) -> Result<(Column, Cell), String> {
    let (name, kind, path) =
        (definition.str("name"), definition.str("type"), definition.str("jsonPath"));
    if name.is_empty() {
        return Err("name is required".into());
    }
    let show: Show = match kind {
        "string" => |value, _| Some(text(value).into()),
        "integer" => {
            |value, _| value.as_i64().or_else(|| Some(value.as_f64()? as i64)).map(Into::into)
        }
        "number" => |value, _| value.as_f64().map(|_| value.to_value()),
        "boolean" => |value, _| value.as_bool().map(Into::into),
        "date" => date,
        _ => {
            let kinds = "string, integer, number, boolean or date";
            return Err(format!("type must be {kinds}, not {}", Quoted(kind)));
        }
    };
    let priority = match definition.key("priority").0 {
        absent if absent.is_null() => Some(0),
        given => given.as_i64().and_then(|priority| priority.try_into().ok()),
    };
    let column = Column::new(name, kind)
        .with_format(definition.str("format"))
        .with_description(definition.key("description").text_or(&format!("The value at {path}")))
        .with_priority(priority.ok_or("priority must be a 32-bit integer")?);
    let path = JsonPath::parse(path).map_err(|why| format!("jsonPath {}: {why}", Quoted(path)))?;
    Ok((column, Cell { path, show }))
}

/// `None` if the value is not of the column's type.
type Show = fn(&Json, SystemTime) -> Option<Value>;

struct Cell {
    path: JsonPath,
    show: Show,
}

fn row(cells: &[Cell], object: Field<'_>, now: SystemTime) -> Row {
    let mut budget = Budget::new(STEPS_PER_ROW);
    let cells = cells.iter().map(|Cell { path, show }| {
        let cell = show(path.first(object.0, &mut budget)?, now)?;
        // Or every column could repeat the longest value.
        budget.spend(cell.as_str().map_or(0, str::len)).map(|()| cell)
    });
    let cells = cells.map(Option::unwrap_or_default);
    Row::new(std::iter::once(object.str("metadata.name").into()).chain(cells))
}

fn date(value: &Json, now: SystemTime) -> Option<Value> {
    Some(match (value.as_str()?, Field(value).time()) {
        ("" | "null" | ZERO_TIME, _) => "<unknown>".into(),
        (_, None) => "<invalid>".into(),
        (_, Some(then)) => super::age(then, now).into(),
    })
}

/// Any value as Go prints it.
fn text(value: &Json) -> String {
    match value.kind() {
        Kind::Null => "<no value>".into(),
        Kind::Bool(flag) => flag.to_string(),
        Kind::Number(_) => go_number(value),
        Kind::String(text) => cut(text),
        Kind::Array | Kind::Object => {
            // Writing stops when the buffer is full. The spare bytes let `cut` see that it was.
            let mut json = std::io::Cursor::new([0; MAX_CELL_BYTES + 8]);
            value.serialize(&mut Serializer::with_formatter(&mut json, GoJson)).ok();
            let written = &json.get_ref()[..json.position() as usize];
            let json = String::from_utf8_lossy(written);
            cut(&json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"))
        }
    }
}

/// Go writes a whole float with no fraction, and uses an exponent only for the very large and small.
struct GoJson;

impl Formatter for GoJson {
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        match value.abs() {
            1e21.. => writer.write_all(format!("{value:e}").replace('e', "e+").as_bytes()),
            0.0 | 1e-6.. => write!(writer, "{value}"),
            _ => write!(writer, "{value:e}"),
        }
    }
}

fn cut(text: &str) -> String {
    match text.len() > MAX_CELL_BYTES {
        true => format!("{}...", &text[..text.floor_char_boundary(MAX_CELL_BYTES)]),
        false => text.into(),
    }
}

fn go_number(number: &Json) -> String {
    let Some(float) = number.as_f64().filter(|_| number.as_i64().is_none()) else {
        return number.to_string();
    };
    let scientific = format!("{float:e}");
    let parts =
        scientific.split_once('e').and_then(|(digits, e)| Some((digits, e.parse::<i32>().ok()?)));
    match parts {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => {
            format!("{digits}e{exponent:+03}")
        }
        _ => float.to_string(),
    }
}
