//! From text to the JSON value of each document.

use std::{fmt, panic, thread};

use kcp_core::Quoted;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::yaml;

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
        return yaml::parse(text);
    }
    let stream = serde_json::Deserializer::from_str(text).into_iter();
    match stream.map(|document| document.map(|Unambiguous(value)| value)).collect() {
        Ok(documents) => Ok(documents),
        Err(error) if error.is_data() => Err(error.to_string()),
        Err(error) if error.to_string().starts_with("recursion limit") => deep_json(text),
        // YAML's flow style starts with a bracket too.
        Err(json) => {
            yaml::parse(text).map_err(|yaml| format!("neither JSON ({json}) nor YAML ({yaml})"))
        }
    }
}

/// serde_json stops one level short of our limit, but can skip a value of any depth. So it finds
/// the documents, and they are read as the YAML that they also are.
fn deep_json(text: &str) -> Result<Vec<Value>, String> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut documents, mut start) = (Vec::new(), 0);
    while let Some(skipped) = stream.next() {
        if skipped.is_err() {
            return yaml::parse(text);
        }
        let end = stream.byte_offset();
        documents.extend(yaml::parse(text.get(start..end).unwrap_or_default())?);
        start = end;
    }
    Ok(documents)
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
