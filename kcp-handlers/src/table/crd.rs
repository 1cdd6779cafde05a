//! A CustomResourceDefinition's `additionalPrinterColumns`.

use std::{io, time::SystemTime};

use kcp_core::Quoted;
use serde::Serialize;
use serde_json::{Number, Serializer, Value, json, ser::Formatter};

use super::field::{Field, ZERO_TIME};
use super::json::Wanted;
use super::jsonpath::{Budget, JsonPath};
use super::{Column, Printer, Row, TableConverter, TableError};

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
        let mut versions = Field(crd).items("spec.versions").enumerate();
        match versions.find(|(_, entry)| entry.str("name") == version) {
            Some((index, entry)) => printer(index, entry),
            None => Err(TableError::new(format!("spec.versions has no {}", Quoted(version)))),
        }
    }
}

pub(super) fn group_and_kind(crd: &Value) -> Result<(&str, &str), TableError> {
    let required = |path| match Field(crd).str(path) {
        "" => Err(TableError::new(format!("{path} is required"))),
        text => Ok(text),
    };
    Ok((required("spec.group")?, required("spec.names.kind")?))
}

pub(super) fn printers(crd: &Value) -> Result<Vec<(&str, Printer)>, TableError> {
    let versions = Field(crd).items("spec.versions");
    if versions.len() == 0 {
        return Err(TableError::new("spec.versions is required"));
    }
    versions
        .enumerate()
        .map(|(index, entry)| Ok((entry.str("name"), printer(index, entry)?)))
        .collect()
}

fn printer(index: usize, version: Field<'_>) -> Result<Printer, TableError> {
    let fault =
        |rest| TableError::new(format!("spec.versions[{index}].additionalPrinterColumns{rest}"));
    let age = [json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})];
    let definitions = match version.key("additionalPrinterColumns").0 {
        Value::Array(given) if given.len() > MAX_COLUMNS => {
            return Err(fault(format!(" has {} columns; the limit is {MAX_COLUMNS}", given.len())));
        }
        Value::Array(given) if !given.is_empty() => given.as_slice(),
        Value::Array(_) | Value::Null => &age,
        _ => return Err(fault(" must be a list".into())),
    };
    let (mut columns, mut cells) = (vec![Column::object_name()], Vec::new());
    for (position, definition) in definitions.iter().enumerate() {
        let (column, cell) =
            column(Field(definition)).map_err(|why| fault(format!("[{position}].{why}")))?;
        columns.push(column);
        cells.push(cell);
    }
    let reads =
        cells.iter().fold(Wanted::names(), |wanted, cell| wanted.with(cell.path.leading_keys()));
    Ok(Printer::new(columns, Cells(cells)).with_reads(reads))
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
        "number" => |value, _| value.is_number().then(|| value.clone()),
        "boolean" => |value, _| value.as_bool().map(Into::into),
        "date" => date,
        _ => {
            let kinds = "string, integer, number, boolean or date";
            return Err(format!("type must be {kinds}, not {}", Quoted(kind)));
        }
    };
    let priority = match definition.key("priority").0 {
        Value::Null => Some(0),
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
type Show = fn(&Value, SystemTime) -> Option<Value>;

struct Cell {
    path: JsonPath,
    show: Show,
}

struct Cells(Vec<Cell>);

impl TableConverter for Cells {
    fn row(&self, object: &Value, now: SystemTime) -> Row {
        let mut budget = Budget::new(STEPS_PER_ROW);
        let cells = self.0.iter().map(|Cell { path, show }| {
            let cell = show(path.first(object, &mut budget)?, now)?;
            // Or every column could repeat the longest value.
            budget.spend(Field(&cell).as_str().len()).map(|()| cell)
        });
        let cells = cells.map(Option::unwrap_or_default);
        Row::new(std::iter::once(Field(object).str("metadata.name").into()).chain(cells))
    }
}

fn date(value: &Value, now: SystemTime) -> Option<Value> {
    Some(match (value.as_str()?, Field(value).time()) {
        ("" | "null" | ZERO_TIME, _) => "<unknown>".into(),
        (_, None) => "<invalid>".into(),
        (_, Some(then)) => super::age(then, now).into(),
    })
}

/// Any value as Go prints it.
fn text(value: &Value) -> String {
    match value {
        Value::Null => "<no value>".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => go_number(number),
        Value::String(text) => cut(text),
        Value::Array(_) | Value::Object(_) => {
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

fn go_number(number: &Number) -> String {
    let Some(float) = number.as_f64().filter(|_| !number.is_i64()) else {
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
