//! Packs what any deserializer gives.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::Number;

use super::packed::{self, FALSE, LIST, MAP, NULL, NUMBER, STRING, TRUE};
use super::{Json, JsonBuf, Outline};
use crate::Quoted;

/// How serde_json hands over a number if the host has turned on `arbitrary_precision`.
const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Builds a [`JsonBuf`], of a whole value or of a part.
///
/// ```
/// use kcp_core::json::Reader;
///
/// let read = Reader::new().max_depth(2).parse(br#"{"a": [1, [2]]}"#)?;
/// assert_eq!(read.to_string(), r#"{"a":[1,[null]]}"#);
/// assert!(Reader::new().unique_keys().parse(br#"{"a": 1, "a": 2}"#).is_err());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    outline: &'a Outline,
    /// How many more levels are read, this one included.
    levels: usize,
    unique_keys: bool,
}

impl<'a> Reader<'a> {
    /// Skips nothing, so the parser's own limit applies: serde_json fails at 128 levels.
    pub const fn new() -> Self {
        Self { outline: Outline::WHOLE, levels: usize::MAX, unique_keys: false }
    }

    /// Reads null for each value that is inside more than `depth` maps and lists. serde_json skips
    /// without recursion, so no depth is then an error.
    #[must_use]
    pub const fn max_depth(self, depth: usize) -> Self {
        Self { levels: depth.saturating_add(1), ..self }
    }

    /// Skips the fields that `outline` lacks.
    #[must_use]
    pub const fn only(self, outline: &'a Outline) -> Self {
        Self { outline, ..self }
    }

    /// Fails on a map that has a key twice. Otherwise the last one counts.
    #[must_use]
    pub const fn unique_keys(self) -> Self {
        Self { unique_keys: true, ..self }
    }

    /// Reads the deserializer's next value.
    pub fn read<'de, D: Deserializer<'de>>(self, deserializer: D) -> Result<JsonBuf, D::Error> {
        // An outline is for looking at, so its spare room is soon freed.
        let mut buffer = Vec::with_capacity(if self.outline.is_whole { 0 } else { 1000 });
        Pack { reader: self, buffer: &mut buffer }.deserialize(deserializer)?;
        Ok(JsonBuf::from_packed(buffer))
    }

    /// Reads a text that holds one value.
    pub fn parse(self, json: &[u8]) -> serde_json::Result<JsonBuf> {
        let mut deserializer = serde_json::Deserializer::from_slice(json);
        let value = self.read(&mut deserializer)?;
        deserializer.end().map(|()| value)
    }
}

impl Default for Reader<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl JsonBuf {
    /// Reads a text that holds one value, at most 127 levels deep. Of a repeated key, the last counts.
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        Reader::new().parse(json)
    }

    /// Any value, as serde_json would write it.
    pub fn of(value: &impl serde::Serialize) -> serde_json::Result<Self> {
        Self::parse(&serde_json::to_vec(value)?)
    }
}

impl<'de> Deserialize<'de> for JsonBuf {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Reader::new().read(deserializer)
    }
}

/// Appends one value.
struct Pack<'a> {
    reader: Reader<'a>,
    buffer: &'a mut Vec<u8>,
}

impl<'a> Pack<'a> {
    fn inner(&mut self, outline: &'a Outline) -> Pack<'_> {
        let reader = Reader { outline, levels: self.reader.levels - 1, ..self.reader };
        Pack { reader, buffer: self.buffer }
    }

    fn scalar<E>(self, tag: u8, body: &str) -> Result<(), E> {
        packed::push(self.buffer, tag, body);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Pack<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.reader.levels {
            0 => IgnoredAny::deserialize(deserializer).and_then(|_| self.visit_unit()),
            _ => deserializer.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Pack<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(NULL, "")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        self.scalar(NULL, "")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.scalar(if flag { TRUE } else { FALSE }, "")
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.scalar(NUMBER, itoa::Buffer::new().format(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.scalar(NUMBER, itoa::Buffer::new().format(number))
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        match Number::from_f64(number) {
            Some(number) => self.scalar(NUMBER, &number.to_string()),
            None => self.scalar(NULL, ""),
        }
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.scalar(STRING, text)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let (start, outline) = (packed::open(self.buffer, LIST), self.reader.outline);
        if outline.has_items() {
            while items.next_element_seed(self.inner(outline))?.is_some() {}
        } else {
            IgnoredAny.visit_seq(items)?;
        }
        packed::close(self.buffer, start);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        let (start, outline) = (packed::open(self.buffer, MAP), self.reader.outline);
        while let Some(wanted) = fields.next_key_seed(Key { outline, buffer: self.buffer })? {
            match wanted {
                Some(part) => fields.next_value_seed(self.inner(part))?,
                None => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        if let Some(key) = packed::sort(self.buffer, start).filter(|_| self.reader.unique_keys) {
            return Err(de::Error::custom(format_args!("duplicate key {}", Quoted(&key))));
        }
        if let Some(number) = precise_number(self.buffer, start) {
            self.buffer.truncate(start - Json::NULL.size());
            return self.visit_f64(number);
        }
        packed::close(self.buffer, start);
        Ok(())
    }
}

/// The number that the fields from `start` on stand for. With serde_json's default features, none do.
#[inline]
fn precise_number(buffer: &[u8], start: usize) -> Option<f64> {
    let [key, value] = packed::fields(buffer, start).next()?;
    (buffer.get(key)? == NUMBER_KEY.as_bytes() && value.end == buffer.len()).then_some(())?;
    let text = JsonBuf::from_packed(buffer.get(value)?.into());
    Number::deserialize(&*JsonBuf::from_iter([(NUMBER_KEY, text)])).ok()?.as_f64()
}

/// Appends a key if it is wanted, and gives what is wanted of its value.
struct Key<'a, 'b> {
    outline: &'a Outline,
    buffer: &'b mut Vec<u8>,
}

impl<'a, 'de> DeserializeSeed<'de> for Key<'a, '_> {
    type Value = Option<&'a Outline>;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_str(self)
    }
}

impl<'a> Visitor<'_> for Key<'a, '_> {
    type Value = Option<&'a Outline>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string key")
    }

    #[inline]
    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.outline.field(key).inspect(|_| packed::push(self.buffer, STRING, key)))
    }
}
