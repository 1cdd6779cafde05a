//! Makes and changes values.

use std::{borrow::Borrow, ops::Deref};

use super::Json;
use super::packed::{self, LIST, MAP, STRING};

/// An owned [`Json`]. It is null by default.
///
/// It collects from values as a list, and from pairs of a key and a value as a map.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct JsonBuf(pub(super) String);

impl JsonBuf {
    /// Sets the field at `path`, and makes maps of all that leads there. Null removes it.
    pub fn set(&mut self, path: &[&str], value: impl Into<Self>) {
        let value = value.into();
        if let Some(changed) = self.with(path, Some(&*value).filter(|it| !it.is_null())) {
            *self = changed;
        }
    }

    /// Removes the field at `path`, if there is one.
    pub fn remove(&mut self, path: &[&str]) {
        self.set(path, Json::NULL);
    }

    pub(super) fn scalar(tag: u8, body: &str) -> Self {
        let mut buffer = Vec::with_capacity(body.len() + 8);
        packed::push(&mut buffer, tag, body);
        Self::from_packed(buffer)
    }

    /// Every head is ASCII and every body was a `str`, so this does not fail.
    pub(super) fn from_packed(buffer: Vec<u8>) -> Self {
        String::from_utf8(buffer).map(Self).unwrap_or_default()
    }
}

impl Json {
    /// What a JSON merge patch (RFC 7386) makes of it.
    pub fn merged(&self, patch: &Self) -> JsonBuf {
        if !patch.is_object() {
            return patch.to_owned();
        }
        let mut fields = Map::new();
        for (key, old, change) in self.join(patch) {
            match (old.unwrap_or_default(), change) {
                (old, None) => fields.push(key, old),
                (_, Some(change)) if change.is_null() => {}
                (old, Some(change)) => fields.push(key, &old.merged(change)),
            }
        }
        fields.into()
    }

    /// `None` if nothing would change.
    fn with(&self, path: &[&str], value: Option<&Self>) -> Option<JsonBuf> {
        let Some((key, rest)) = path.split_first() else {
            return (Some(self) != value).then(|| value.unwrap_or_default().to_owned());
        };
        let old = self.get(key);
        let new = old.or(value.map(|_| Self::NULL))?.with(rest, value)?;
        let mut fields = Map(Body::with_capacity(self.size() + key.len() + new.size() + 32));
        let mut new = (value.is_some() || !rest.is_empty()).then_some(new);
        for (own, field) in self.fields() {
            new.take_if(|_| own >= *key).inspect(|new| fields.push(key, new));
            if own != *key {
                fields.push(own, field);
            }
        }
        new.inspect(|new| fields.push(key, new));
        Some(fields.into())
    }
}

/// A list in the making.
#[derive(Clone, Debug, Default)]
pub struct List(Body<LIST>);

impl List {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an item.
    pub fn push(&mut self, item: &Json) {
        self.0.buffer.extend_from_slice(item.0.as_bytes());
    }
}

/// A map in the making. Keys may come in any order, and of a repeated one the last counts.
#[derive(Clone, Debug, Default)]
pub struct Map(Body<MAP>);

impl Map {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a field.
    pub fn push(&mut self, key: &str, value: &Json) {
        packed::push(&mut self.0.buffer, STRING, key);
        self.0.buffer.extend_from_slice(value.0.as_bytes());
    }
}

#[derive(Clone, Debug)]
struct Body<const TAG: u8> {
    buffer: Vec<u8>,
    start: usize,
}

impl<const TAG: u8> Body<TAG> {
    fn with_capacity(capacity: usize) -> Self {
        let mut buffer = Vec::with_capacity(capacity);
        Self { start: packed::open(&mut buffer, TAG), buffer }
    }

    fn close(mut self) -> JsonBuf {
        packed::close(&mut self.buffer, self.start);
        JsonBuf::from_packed(self.buffer)
    }
}

impl<const TAG: u8> Default for Body<TAG> {
    fn default() -> Self {
        Self::with_capacity(56)
    }
}

impl From<List> for JsonBuf {
    fn from(List(body): List) -> Self {
        body.close()
    }
}

impl From<Map> for JsonBuf {
    fn from(Map(mut body): Map) -> Self {
        packed::sort(&mut body.buffer, body.start);
        body.close()
    }
}

impl<V: AsRef<Json>> FromIterator<V> for JsonBuf {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Self {
        let mut list = List::new();
        items.into_iter().for_each(|item| list.push(item.as_ref()));
        list.into()
    }
}

impl<K: AsRef<str>, V: AsRef<Json>> FromIterator<(K, V)> for JsonBuf {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(fields: I) -> Self {
        let mut map = Map::new();
        fields.into_iter().for_each(|(key, value)| map.push(key.as_ref(), value.as_ref()));
        map.into()
    }
}

impl Default for JsonBuf {
    fn default() -> Self {
        Json::NULL.to_owned()
    }
}

impl Deref for JsonBuf {
    type Target = Json;

    #[inline]
    fn deref(&self) -> &Json {
        Json::new(&self.0)
    }
}

impl Borrow<Json> for JsonBuf {
    fn borrow(&self) -> &Json {
        self
    }
}

impl AsRef<Json> for JsonBuf {
    fn as_ref(&self) -> &Json {
        self
    }
}

impl AsRef<Self> for Json {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl ToOwned for Json {
    type Owned = JsonBuf;

    fn to_owned(&self) -> JsonBuf {
        JsonBuf(self.0.into())
    }
}
