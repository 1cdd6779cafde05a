//! Reads a value where it lies.

use std::{
    cmp::Ordering,
    iter,
    ops::{Index, Range},
};

use ref_cast::{RefCastCustom, ref_cast_custom};

use super::packed::{self, FALSE, LIST, MAP, NUMBER, STRING, TRUE};

/// A JSON value in a [`JsonBuf`](super::JsonBuf). A map's fields are in the order of their keys.
///
/// As with a `Value`, an index that finds nothing gives null. The order of two values is arbitrary.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, RefCastCustom)]
#[repr(transparent)]
pub struct Json(pub(super) str);

/// What a [`Json`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind<'a> {
    /// Null.
    Null,
    /// True or false.
    Bool(bool),
    /// A number, as serde_json writes it.
    Number(&'a str),
    /// A string.
    String(&'a str),
    /// A list; see [`Json::items`].
    Array,
    /// A map; see [`Json::fields`].
    Object,
}

impl Json {
    /// Null.
    pub const NULL: &'static Self = Self::new("n\0");

    /// `{}`.
    pub const EMPTY_MAP: &'static Self = Self::new("{\0");

    /// `[]`.
    pub const EMPTY_LIST: &'static Self = Self::new("[\0");

    #[ref_cast_custom]
    pub(super) const fn new(packed: &str) -> &Self;

    /// What it is.
    #[inline]
    pub fn kind(&self) -> Kind<'_> {
        match self.0.as_bytes().first() {
            Some(&FALSE) => Kind::Bool(false),
            Some(&TRUE) => Kind::Bool(true),
            Some(&NUMBER) => Kind::Number(self.body(NUMBER).unwrap_or_default()),
            Some(&STRING) => Kind::String(self.text()),
            Some(&LIST) => Kind::Array,
            Some(&MAP) => Kind::Object,
            _ => Kind::Null,
        }
    }

    /// About how many bytes it takes, here or as text.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Whether it is null.
    #[inline]
    pub fn is_null(&self) -> bool {
        self == Self::NULL
    }

    /// Whether it is a string.
    pub fn is_string(&self) -> bool {
        self.0.as_bytes().first() == Some(&STRING)
    }

    /// Whether it is a list.
    pub fn is_array(&self) -> bool {
        self.0.as_bytes().first() == Some(&LIST)
    }

    /// Whether it is a map.
    pub fn is_object(&self) -> bool {
        self.0.as_bytes().first() == Some(&MAP)
    }

    /// Whether it is null, `""`, `[]` or `{}`.
    pub fn is_blank(&self) -> bool {
        !matches!(self.kind(), Kind::Bool(_)) && self.size() == Self::NULL.size()
    }

    /// The value, if it is true or false.
    pub fn as_bool(&self) -> Option<bool> {
        if let Kind::Bool(flag) = self.kind() { Some(flag) } else { None }
    }

    /// The value, if it is an integer that fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.body(NUMBER)?.parse().ok()
    }

    /// The value, if it is an integer that fits.
    pub fn as_u64(&self) -> Option<u64> {
        self.body(NUMBER)?.parse().ok()
    }

    /// The value, if it is a number.
    pub fn as_f64(&self) -> Option<f64> {
        self.body(NUMBER)?.parse().ok()
    }

    /// The value, if it is a string.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        self.body(STRING)
    }

    /// The string; empty if it is anything else.
    #[inline]
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// A list's items. Anything else has none.
    #[inline]
    pub fn items(&self) -> impl Iterator<Item = &Self> + Clone {
        let (body, mut at) = (self.body(LIST).unwrap_or_default(), 0);
        iter::from_fn(move || {
            let end = packed::body(body.as_bytes(), at)?.end;
            body.get(std::mem::replace(&mut at, end)..end).map(Self::new)
        })
    }

    /// A map's fields. Anything else has none.
    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Self)> + Clone {
        let body = self.body(MAP).unwrap_or_default();
        let fields = packed::fields(body.as_bytes(), 0);
        fields.map_while(|[key, value]| Some((body.get(key)?, Self::new(body.get(value)?))))
    }

    /// A map's field.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Self> {
        let bytes = self.0.as_bytes();
        let start = packed::body(bytes, 0).filter(|_| self.is_object())?.start;
        let is_wanted = |own: &Range<usize>| {
            own.len() == key.len() && bytes.get(own.clone()) == Some(key.as_bytes())
        };
        let [_, value] = packed::fields(bytes, start).find(|[own, _]| is_wanted(own))?;
        self.0.get(value).map(Self::new)
    }

    /// The value at the end of a path of keys, or null.
    pub fn at(&self, path: &[&str]) -> &Self {
        path.iter().fold(self, |value, key| &value[*key])
    }

    /// Each key of either map, in order, with its value in this one and in `other`.
    pub fn join<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a str, Option<&'a Self>, Option<&'a Self>)> {
        let (mut ours, mut theirs) = (self.fields().peekable(), other.fields().peekable());
        iter::from_fn(move || {
            let order = match (ours.peek(), theirs.peek()) {
                (Some(ours), Some(theirs)) => ours.0.cmp(theirs.0),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let (ours, theirs) =
                (ours.next_if(|_| order.is_le()), theirs.next_if(|_| order.is_ge()));
            Some((ours.or(theirs)?.0, ours.map(|it| it.1), theirs.map(|it| it.1)))
        })
    }

    #[inline]
    fn body(&self, wanted: u8) -> Option<&str> {
        let bytes = Some(self.0.as_bytes()).filter(|bytes| bytes.first() == Some(&wanted))?;
        self.0.get(packed::body(bytes, 0)?)
    }
}

impl Default for &Json {
    fn default() -> Self {
        Json::NULL
    }
}

impl Index<&str> for Json {
    type Output = Self;

    #[inline]
    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or_default()
    }
}

impl Index<usize> for Json {
    type Output = Self;

    fn index(&self, index: usize) -> &Self {
        self.items().nth(index).unwrap_or_default()
    }
}
