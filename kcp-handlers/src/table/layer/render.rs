//! Plain JSON in, converted JSON out, an object at a time.

use std::{io::Write, ops::Range, sync::Arc, task::Poll};

use http::StatusCode;
use serde_json::{Value, json};

use super::TableLayer;
use super::layout::{Item, Layout};
use super::negotiate::Conversion;
use crate::Refusal;
use crate::negotiate::Form;
use crate::table::json;
use crate::table::source::{self, ObjectKind, Source, is_list};
use crate::table::{IncludeObject, Printer, TableError, TableOptions};

/// Converts the answer to one request.
pub(super) struct Renderer {
    pub(super) conversion: Conversion,
    /// The one that the response brought.
    pub(super) printer: Option<Printer>,
    config: Arc<TableLayer>,
    columns_sent: bool,
}

/// How far one document has been converted.
#[derive(Default)]
pub(super) struct Progress {
    layout: Layout,
    writer: Option<Writer>,
}

struct Writer {
    kind: ObjectKind,
    /// With none, only metadata is asked for.
    printer: Option<Printer>,
    options: TableOptions,
    objects: std::vec::IntoIter<Item>,
    text: Vec<u8>,
    /// Where in `text` each row is, with its cells if the rows are to be sorted.
    rows: Vec<(Range<usize>, Vec<Value>)>,
    ending: &'static str,
}

/// `None` if the document should stay as it is.
type Rendered = Result<Option<Vec<u8>>, Refusal>;

impl Renderer {
    pub(super) fn new(conversion: Conversion, config: Arc<TableLayer>) -> Self {
        Self { conversion, printer: None, config, columns_sent: false }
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

    /// Goes on with a document, for about `budget` bytes of it.
    pub(super) fn advance(
        &mut self,
        json: &str,
        progress: &mut Progress,
        mut budget: usize,
    ) -> Poll<Rendered> {
        let Progress { layout, writer } = progress;
        while budget > 0 {
            let spent = match writer {
                None if layout.is_done => {
                    *writer = self.begin(json, layout);
                    writer.as_ref().map(|_| 0)
                }
                None => {
                    let before = layout.at;
                    // Skipping is several times as fast as converting.
                    layout.step(json).map(|()| (layout.at - before) / 4 + 1)
                }
                Some(writer) => match writer.objects.next() {
                    Some(item) => {
                        let size = item.whole.len();
                        let refuse = |it: TableError| {
                            Refusal::new(StatusCode::NOT_ACCEPTABLE, it.to_string())
                        };
                        writer.push(json, item).map_err(refuse)?;
                        Some(size + 64)
                    }
                    None => return Poll::Ready(Ok(Some(writer.finish()))),
                },
            };
            let Some(spent) = spent else { return Poll::Ready(Ok(None)) };
            budget = budget.saturating_sub(spent);
        }
        Poll::Pending
    }

    /// One event of a watch.
    pub(super) fn event(&mut self, json: &[u8]) -> Rendered {
        let read = |json| {
            let layout = Layout::of(json)?;
            let type_ = serde_json::from_str::<String>(layout.field(json, "type")?)
                .ok()
                .filter(|it| it != "ERROR")?;
            Some((type_, layout.field(json, "object")?))
        };
        let Some((type_, object)) = str::from_utf8(json).ok().and_then(read) else {
            return Ok(None);
        };
        let Poll::Ready(converted) = self.advance(object, &mut Progress::default(), usize::MAX)
        else {
            return Ok(None);
        };
        let start = format!(r#"{{"type":{},"object":"#, Value::from(type_));
        Ok(converted?.map(|object| [start.as_bytes(), object.trim_ascii_end(), b"}\n"].concat()))
    }

    /// `None` if there is nothing to convert.
    fn begin(&mut self, json: &str, layout: &mut Layout) -> Option<Writer> {
        let Conversion { form, version, include, is_wildcard, is_watch } = self.conversion;
        let head = source::head(|name| json::parse(layout.field(json, name)?, &json::HEAD));
        let api_version = head["apiVersion"].as_str().unwrap_or_default();
        if api_version.starts_with("meta.k8s.io/")
            || (api_version == "v1" && head["kind"] == "Status")
        {
            return None;
        }
        // A bookmark has no name, and its kind may end in `List`.
        let is_list = !is_watch && is_list(&head, layout.items.is_some());
        let objects = match is_list {
            true => layout.items.take().unwrap_or_default(),
            false => vec![layout.as_item(json)],
        };
        let first = || json::parse(json.get(objects.first()?.whole.clone())?, &json::HEAD);
        let Source { kind, metadata } = match is_list {
            true => Source::list(&head, &first().unwrap_or_default()),
            false => Source::object(&head),
        };

        let (now, columns) =
            ((self.config.clock)(), !std::mem::replace(&mut self.columns_sent, true));
        let options = TableOptions { now, include, cluster_column: is_wildcard, version, columns };
        let provided = || self.config.provider.printer(&kind.api_version, &kind.kind);
        let printer =
            (form == Form::Table).then(|| self.printer.as_ref().unwrap_or_else(provided).clone());
        let (mut text, ending) = match &printer {
            Some(printer) => (serde_json::to_vec(&printer.head(metadata, &options)).ok()?, "]}"),
            None if is_list => {
                let (version, metadata) = (version.api_version(), Value::from(metadata));
                let head = format!(
                    r#"{{"kind":"PartialObjectMetadataList","apiVersion":"{version}","metadata":{metadata},"items":[]}}"#
                );
                (head.into(), "]}")
            }
            None => (Vec::new(), ""),
        };
        text.truncate(text.len() - ending.len());
        Some(Writer {
            kind,
            printer,
            options,
            objects: objects.into_iter(),
            text,
            rows: Vec::new(),
            ending,
        })
    }
}

impl Writer {
    /// What a row carries of its object is copied as text, and never built.
    fn push(&mut self, json: &str, item: Item) -> Result<(), TableError> {
        let Self { kind, printer, options, text, rows, .. } = self;
        let unreadable = || TableError::new(format!("items[{}] cannot be read", rows.len()));
        let raw = json.get(item.whole).ok_or_else(unreadable)?;
        let metadata = item.metadata.and_then(|range| json.get(range));
        let object = match printer {
            Some(printer) => json::parse(raw, printer.reads()).ok_or_else(unreadable)?,
            None => Default::default(),
        };
        text.extend((!rows.is_empty()).then_some(b','));
        let (start, mut cells) = (text.len(), Vec::new());
        let mut include = IncludeObject::Metadata;
        if let Some(printer) = printer {
            let row = printer.row(kind, (&object, None), options)?;
            // Every key is a string, so this cannot fail. It ends in `"object":null}`.
            let _ = serde_json::to_writer(&mut *text, &row);
            text.truncate(text.len() - "null}".len());
            (include, cells) =
                (options.include, if printer.order.is_some() { row.cells } else { cells });
        }
        let copied = text.len();
        let _ = match (include, raw.trim_ascii().strip_prefix('{')) {
            (IncludeObject::None, _) => write!(text, "null"),
            (IncludeObject::Metadata, _) => write!(
                text,
                r#"{{"kind":"PartialObjectMetadata","apiVersion":"{}","metadata":{}}}"#,
                options.version.api_version(),
                metadata.unwrap_or("{}")
            ),
            (IncludeObject::Object, Some(fields)) => {
                let mut lacking = kind.stamp(json!({}));
                lacking
                    .as_object_mut()
                    .into_iter()
                    .for_each(|it| it.retain(|key, _| object.get(key).is_none()));
                let (lacking, fields) = (lacking.to_string(), fields.trim_ascii_start());
                let comma = if lacking == "{}" || fields == "}" { "" } else { "," };
                write!(text, "{}{comma}{fields}", lacking.trim_end_matches('}'))
            }
            (IncludeObject::Object, None) => write!(text, "{raw}"),
        };
        // Between tokens, where alone they can be. A watch's client may read line by line.
        text[copied..]
            .iter_mut()
            .filter(|byte| matches!(byte, b'\n' | b'\r'))
            .for_each(|byte| *byte = b' ');
        text.extend(printer.is_some().then_some(b'}'));
        rows.push((start..text.len(), cells));
        Ok(())
    }

    fn finish(&mut self) -> Vec<u8> {
        let mut text = std::mem::take(&mut self.text);
        if let Some((order, (first, _))) =
            self.printer.as_ref().and_then(|it| it.order).zip(self.rows.first())
        {
            let (own, start) = (usize::from(self.options.cluster_column), first.start);
            self.rows.sort_by(|(_, a), (_, b)| order(&a[own..], &b[own..]));
            let rows =
                Vec::from_iter(self.rows.iter().map(|(range, _)| &text[range.clone()])).join(&b',');
            text.splice(start.., rows);
        }
        text.extend(self.ending.bytes().chain([b'\n']));
        text
    }
}
