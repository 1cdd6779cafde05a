//! From text to the JSON value of each document.

use std::{fmt, panic, thread};

use kcp_core::Quoted;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{UserMessageFormatter, budget::BudgetBreach};

use super::{MAX_DEPTH, slips};

/// What aliases may add to a file, beyond an amount in proportion to its size.
const ALIAS_EVENTS: usize = 250_000;
const ALIAS_BYTES: usize = 16 << 20;

/// Unoptimized, the YAML parser needs more for `MAX_DEPTH` levels than a thread usually has.
const STACK_BYTES: usize = 32 << 20;

pub(super) fn parse(text: &str) -> Result<Vec<Value>, String> {
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(STACK_BYTES);
        let parser = parser.spawn_scoped(scope, || json_or_yaml(text));
        let parser = parser.map_err(|error| format!("cannot start the parser: {error}"))?;
        parser.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

fn json_or_yaml(text: &str) -> Result<Vec<Value>, String> {
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml(text);
    }
    let stream = serde_json::Deserializer::from_str(text).into_iter();
    match stream.map(|document| document.map(|Unambiguous(value)| value)).collect() {
        Ok(documents) => Ok(documents),
        Err(error) if error.is_data() => Err(error.to_string()),
        Err(error) if error.to_string().starts_with("recursion limit") => deep_json(text),
        // YAML's flow style starts with a bracket too.
        Err(json) => yaml(text).map_err(|yaml| format!("neither JSON ({json}) nor YAML ({yaml})")),
    }
}

/// serde_json stops one level short of our limit, but can skip a value of any depth. So it finds
/// the documents, and they are read as the YAML that they also are.
fn deep_json(text: &str) -> Result<Vec<Value>, String> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut documents, mut start) = (Vec::new(), 0);
    while let Some(skipped) = stream.next() {
        if skipped.is_err() {
            return yaml(text);
        }
        let end = stream.byte_offset();
        documents.extend(yaml(text.get(start..end).unwrap_or_default())?);
        start = end;
    }
    Ok(documents)
}

fn yaml(text: &str) -> Result<Vec<Value>, String> {
    // The file's size bounds all but what aliases expand to, so only that needs a budget.
    let events = ALIAS_EVENTS + text.len();
    let bytes = ALIAS_BYTES + 4 * text.len();
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: bytes,
            max_recorded_anchor_bytes: bytes,
            max_recorded_anchor_events: events,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: events },
        emit_comments: false,
        // kubectl reads YAML 1.1, where `defaultMode: 0644` is octal.
        legacy_octal_numbers: true,
        // The lines around a fault may be a Secret's.
        with_snippet: false,
    };
    let documents = serde_saphyr::from_str_multiple_with_options::<Value, Vec<_>>(text, options);
    let documents = documents.map_err(|error| describe(error, text))?;
    documents.iter().try_for_each(slips::check_keys)?;
    Ok(documents)
}

fn describe(error: serde_saphyr::Error, text: &str) -> String {
    let line = error.location().map(|at| format!("line {}: ", at.line())).unwrap_or_default();
    let message = error.render_with_formatter(&UserMessageFormatter);
    match (error.budget_breach(), error.original_error()) {
        (breach, _)
            if matches!(breach, Some(BudgetBreach::Depth { .. }))
                || message.contains("recursion limit") =>
        {
            format!("{line}nested deeper than the limit of {MAX_DEPTH} levels")
        }
        (Some(_), _) | (_, serde_saphyr::Error::AliasReplayLimitExceeded { .. }) => {
            format!("{line}YAML aliases expand beyond the limit for a file of this size")
        }
        (_, serde_saphyr::Error::NonFiniteFloat { .. }) => {
            format!("{line}this reads as a number that JSON cannot hold; put it in quotes")
        }
        _ => match error.location().and_then(|at| slips::likely_cause(text, at.line())) {
            Some(cause) => format!("{cause} ({message})"),
            None => message,
        },
    }
}

/// A JSON value in which no object has a key twice: `Value` would keep the last and lose the first.
struct Unambiguous(Value);

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UnambiguousVisitor).map(Self)
    }
}

struct UnambiguousVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for UnambiguousVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Unambiguous(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if map.contains_key(&key) {
                return Err(de::Error::custom(format_args!("duplicate key {}", Quoted(&key))));
            }
            map.insert(key, access.next_value::<Unambiguous>()?.0);
        }
        Ok(map.into())
    }
}
