//! Reads JSON that a tenant wrote.
//!
//! Deserializing a [`Value`] is not enough for that. It fails a whole list for one object that is
//! nested too deep, and with serde_json's `raw_value` feature, which any crate of a program may
//! turn on, it gives a meaning of its own to the key `$serde_json::private::RawValue`.
//!
//! ```
//! use kcp_core::json::Reader;
//! use serde_json::json;
//!
//! let parsed = Reader::new(2).parse(br#"{"a": [1, [2]]}"#)?;
//! assert_eq!((parsed.value, parsed.too_deep), (json!({"a": [1, [null]]}), true));
//! # Ok::<(), serde_json::Error>(())
//! ```

use std::{cell::Cell, fmt};

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use crate::Quoted;

/// How serde_json hands over a number if the host has turned on `arbitrary_precision`.
const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Builds a [`Value`], down to some depth.
#[derive(Clone, Copy, Debug)]
pub struct Reader {
    max_depth: usize,
    unique_keys: bool,
}

/// What a [`Reader`] read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parsed {
    /// The value, with null in place of whatever was too deep.
    pub value: Value,
    /// Whether anything was.
    pub too_deep: bool,
}

impl Reader {
    /// Skips nothing, so the parser's own limit applies: serde_json fails at 128 levels.
    pub const WHOLE: Self = Self::new(usize::MAX);

    /// Skips each value that is inside more than `max_depth` objects and arrays. serde_json skips
    /// without recursion, so no depth is then an error.
    pub const fn new(max_depth: usize) -> Self {
        Self { max_depth, unique_keys: false }
    }

    /// Fails on an object that has a key twice. Otherwise the last one counts.
    #[must_use]
    pub const fn unique_keys(self) -> Self {
        Self { unique_keys: true, ..self }
    }

    /// Reads the deserializer's next value.
    ///
    /// # Errors
    /// The deserializer's, or a duplicate key.
    pub fn read<'de, D: Deserializer<'de>>(self, deserializer: D) -> Result<Parsed, D::Error> {
        let too_deep = Cell::new(false);
        let value =
            Level { reader: self, depth: 0, too_deep: &too_deep }.deserialize(deserializer)?;
        Ok(Parsed { value, too_deep: too_deep.get() })
    }

    /// Reads a text that holds one value.
    ///
    /// # Errors
    /// If it is not JSON, or for a duplicate key.
    pub fn parse(self, json: &[u8]) -> serde_json::Result<Parsed> {
        let mut deserializer = serde_json::Deserializer::from_slice(json);
        let parsed = self.read(&mut deserializer)?;
        deserializer.end().map(|()| parsed)
    }
}

#[derive(Clone, Copy)]
struct Level<'a> {
    reader: Reader,
    depth: usize,
    too_deep: &'a Cell<bool>,
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > self.reader.max_depth {
            self.too_deep.set(true);
            return IgnoredAny::deserialize(deserializer).map(|_| Value::Null);
        }
        deserializer.deserialize_any(Self { depth: self.depth + 1, ..self })
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if self.reader.unique_keys && fields.contains_key(&key) {
                return Err(de::Error::custom(format_args!("duplicate key {}", Quoted(&key))));
            }
            fields.insert(key, access.next_value_seed(self)?);
        }
        let may_be_number = fields.len() == 1 && fields.contains_key(NUMBER_KEY);
        let object = Value::Object(fields);
        let number = may_be_number.then(|| Number::deserialize(&object).ok()).flatten();
        Ok(number.map_or(object, Value::Number))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_depth_is_an_error_below_a_limit() {
        let deep = format!(r#"{{"a":{}{},"b":1}}"#, "[".repeat(100_000), "]".repeat(100_000));
        let parsed = Reader::new(1).parse(deep.as_bytes()).unwrap();
        assert_eq!(parsed, Parsed { value: json!({"a": [null], "b": 1}), too_deep: true });
        assert!(!Reader::new(2).parse(br#"{"a":[1]}"#).unwrap().too_deep);
        assert!(Reader::WHOLE.parse(deep.as_bytes()).is_err());
    }

    #[test]
    fn every_key_is_only_a_key() {
        let parsed = Reader::WHOLE.parse(br#"{"$serde_json::private::RawValue":"1"}"#).unwrap();
        assert_eq!(parsed.value["$serde_json::private::RawValue"], "1");
    }

    #[test]
    fn a_duplicate_key_is_refused_on_request() {
        let twice = br#"[{"a":1,"a":2}]"#;
        assert_eq!(Reader::WHOLE.parse(twice).unwrap().value, json!([{"a": 2}]));
        let error = Reader::WHOLE.unique_keys().parse(twice).unwrap_err();
        assert!(error.to_string().starts_with(r#"duplicate key "a""#), "{error}");
    }
}
