//! Parses JSON that a tenant wrote.
//!
//! `Value`'s own parser takes a map whose first key is `$serde_json::private::RawValue` for JSON in
//! a string. It then fails, or reads what the object does not say, and so would a whole list.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

/// How `serde_json` hands over a number if the host has turned on `arbitrary_precision`.
const NUMBER_KEY: &str = "$serde_json::private::Number";

pub(super) fn parse(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(json).map(|Literal(value)| value)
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
