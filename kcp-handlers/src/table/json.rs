//! Parses JSON that a tenant wrote.
//!
//! `Value` and `RawValue` give a meaning of their own to a map whose first key is
//! `$serde_json::private::RawValue`. One object with that key would cost a whole list its table.

use std::{collections::BTreeMap, fmt};

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

/// How `serde_json` hands over a number if the host has turned on `arbitrary_precision`.
const NUMBER_KEY: &str = "$serde_json::private::Number";
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub(super) fn parse(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(json).map(|Literal(value)| value)
}

/// The text of each field, if `json` is an object.
pub(super) fn fields(json: &str) -> Option<BTreeMap<String, &str>> {
    let mut fields = BTreeMap::new();
    each_member(json, ['{', '}'], |member| {
        let (key, rest) = split_value(member)?;
        let (value, rest) = split_value(rest.strip_prefix(':')?)?;
        fields.insert(serde_json::from_str(key).ok()?, value);
        Some(rest)
    })?;
    Some(fields)
}

/// The text of each element, if `json` is an array.
pub(super) fn elements(json: &str) -> Option<Vec<&str>> {
    let mut elements = Vec::new();
    each_member(json, ['[', ']'], |member| {
        let (element, rest) = split_value(member)?;
        elements.push(element);
        Some(rest)
    })?;
    Some(elements)
}

/// `take` gets the text from the start of a member on, and gives back what follows that member.
fn each_member<'a>(
    json: &'a str,
    [open, close]: [char; 2],
    mut take: impl FnMut(&'a str) -> Option<&'a str>,
) -> Option<()> {
    let inside = json.trim_matches(SPACE).strip_prefix(open)?.strip_suffix(close)?;
    if inside.trim_start_matches(SPACE).is_empty() {
        return Some(());
    }
    let mut rest = take(inside)?;
    while !rest.is_empty() {
        rest = take(rest.strip_prefix(',')?)?;
    }
    Some(())
}

/// The first value, checked but not built, and what follows it.
fn split_value(json: &str) -> Option<(&str, &str)> {
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, rest) = json.split_at_checked(values.byte_offset())?;
    Some((value, rest.trim_start_matches(SPACE)))
}

struct Literal(Value);

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LiteralVisitor).map(Self)
    }
}

struct LiteralVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for LiteralVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| access.next_element().transpose());
        items.map(|item| item.map(|Literal(item)| item)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((key, Literal(value))) = access.next_entry()? {
            fields.insert(key, value);
        }
        let may_be_number = fields.len() == 1 && fields.contains_key(NUMBER_KEY);
        let object = Value::Object(fields);
        let number = may_be_number.then(|| Number::deserialize(&object).ok()).flatten();
        Ok(number.map_or(object, Value::Number))
    }
}
