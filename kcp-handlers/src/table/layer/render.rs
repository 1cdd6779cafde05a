//! Plain JSON in, converted JSON out.

use std::{borrow::Cow, sync::Arc};

use http::StatusCode;
use kcp_core::wire::UnknownFields;
use serde::Serialize;
use serde_json::Value;

use super::TableLayer;
use super::negotiate::Wish;
use crate::Refusal;
use crate::negotiate::Form;
use crate::table::json::{elements, fields, parse};
use crate::table::printer::metadata_of;
use crate::table::source::{Source, is_list};
use crate::table::{Printer, Table, TableError, TableOptions};

/// Converts the answer to one request.
pub(super) struct Renderer {
    pub(super) wish: Wish,
    /// The one that the response brought.
    pub(super) printer: Option<Printer>,
    config: Arc<TableLayer>,
    columns_sent: bool,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Converted {
    Table(Table),
    Metadata(Value),
    MetadataList {
        kind: &'static str,
        api_version: &'static str,
        metadata: UnknownFields,
        items: Vec<Value>,
    },
}

#[derive(Serialize)]
struct Event<T> {
    #[serde(rename = "type")]
    type_: String,
    object: T,
}

impl Renderer {
    pub(super) fn new(wish: Wish, config: Arc<TableLayer>) -> Self {
        Self { wish, printer: None, config, columns_sent: false }
    }

    pub(super) fn limit(&self) -> usize {
        self.config.buffer_limit
    }

    pub(super) fn too_large(&self) -> Refusal {
        let message = format!(
            "the answer is over {} bytes, the limit for a table or partial metadata: \
             ask for a page with ?limit=, or for plain JSON",
            self.limit()
        );
        Refusal::new(StatusCode::NOT_ACCEPTABLE, message)
    }

    /// A whole response, or `None` if it should stay as it is.
    pub(super) fn document(&mut self, json: &[u8]) -> Result<Option<Vec<u8>>, Refusal> {
        let Ok(json) = str::from_utf8(json) else { return Ok(None) };
        Ok(self.convert(json)?.map(|converted| line(&converted)))
    }

    /// One event of a watch, or `None` if it should stay as it is.
    pub(super) fn event(&mut self, json: &[u8]) -> Result<Option<Vec<u8>>, Refusal> {
        let event = read_event(json);
        let Some(Event { type_, object }) = event.filter(|event| event.type_ != "ERROR") else {
            return Ok(None);
        };
        Ok(self.convert(object)?.map(|object| line(&Event { type_, object })))
    }

    fn convert(&mut self, json: &str) -> Result<Option<Converted>, Refusal> {
        let converted = read(json, self.wish.is_watch)
            .map(|(source, is_list)| self.shape(source, is_list))
            .transpose();
        converted.map_err(|error| Refusal::new(StatusCode::NOT_ACCEPTABLE, error.to_string()))
    }

    fn shape(&mut self, source: Source<'_>, is_list: bool) -> Result<Converted, TableError> {
        let Wish { form, version, include, is_wildcard, .. } = self.wish;
        if form == Form::Table {
            let now = (self.config.clock)();
            let columns = !std::mem::replace(&mut self.columns_sent, true);
            let options =
                TableOptions { now, include, cluster_column: is_wildcard, version, columns };
            let provided =
                || self.config.provider.printer(&source.kind.api_version, &source.kind.kind);
            let printer = self.printer.as_ref().unwrap_or_else(provided);
            return printer.table(source, &options).map(Converted::Table);
        }
        let items = source.objects.map(|object| Ok(version.partial(metadata_of(object?))));
        let mut items = items.collect::<Result<Vec<_>, TableError>>()?;
        Ok(match is_list {
            false => Converted::Metadata(items.pop().unwrap_or_default()),
            true => Converted::MetadataList {
                kind: "PartialObjectMetadataList",
                api_version: version.api_version(),
                metadata: source.metadata,
                items,
            },
        })
    }
}

fn read_event(json: &[u8]) -> Option<Event<&str>> {
    let fields = fields(str::from_utf8(json).ok()?)?;
    let type_ = serde_json::from_str(fields.get("type")?).ok()?;
    Some(Event { type_, object: fields.get("object")? })
}

/// The objects in `json`, and whether they are a list. `None` if there is nothing to convert.
///
/// A list's items are parsed one at a time: as one tree, it would take many times its own size.
fn read(json: &str, is_watch: bool) -> Option<(Source<'_>, bool)> {
    let fields = fields(json)?;
    let field = |name| Some((name, parse(fields.get(name)?).ok()?));
    let head = Value::from_iter(["apiVersion", "kind", "metadata"].into_iter().filter_map(field));
    let api_version = head["apiVersion"].as_str().unwrap_or_default();
    if api_version.starts_with("meta.k8s.io/") || (api_version == "v1" && head["kind"] == "Status")
    {
        return None;
    }
    let items = fields.get("items").and_then(|raw| elements(raw));
    // A bookmark has no name, and its kind may end in `List`.
    if is_watch || !is_list(&head, items.is_some()) {
        return Some((Source::object(Cow::Owned(parse(json).ok()?)), false));
    }
    let items = items.unwrap_or_default().into_iter().enumerate().map(|(index, raw)| {
        let item = parse(raw).map(Cow::Owned);
        item.map_err(|error| TableError::new(format!("items[{index}] cannot be read: {error}")))
    });
    Some((Source::list(&head, items), true))
}

/// The event with which a watch ends in failure.
pub(super) fn error_event(refusal: &Refusal) -> Vec<u8> {
    line(&Event { type_: "ERROR".into(), object: refusal.status() })
}

fn line(value: &impl Serialize) -> Vec<u8> {
    // Every key is a string, so this cannot fail.
    let mut json = serde_json::to_vec(value).unwrap_or_default();
    json.push(b'\n');
    json
}
