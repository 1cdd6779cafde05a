//! Reads a value where it lies.

use std::{cmp::Ordering, iter, ops::Index};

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
        match packed::split(&self.0) {
            Some((FALSE, ..)) => Kind::Bool(false),
            Some((TRUE, ..)) => Kind::Bool(true),
            Some((NUMBER, text, _)) => Kind::Number(text),
            Some((STRING, text, _)) => Kind::String(text),
            Some((LIST, ..)) => Kind::Array,
            Some((MAP, ..)) => Kind::Object,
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
        self.body(STRING).is_some()
    }

    /// Whether it is a list.
    pub fn is_array(&self) -> bool {
        self.body(LIST).is_some()
    }

    /// Whether it is a map.
    pub fn is_object(&self) -> bool {
        self.body(MAP).is_some()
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
        let mut body = self.body(LIST).unwrap_or_default();
        iter::from_fn(move || packed::take(&mut body).map(Self::new))
    }

    /// A map's fields. Anything else has none.
    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Self)> + Clone {
        let mut body = self.body(MAP).unwrap_or_default();
        iter::from_fn(move || packed::take_field(&mut body).map(|(key, it)| (key, Self::new(it))))
    }

    /// A map's field.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.fields().find(|(own, _)| *own == key).map(|(_, value)| value)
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

    /// In how many lists and maps its deepest value is.
    pub fn depth(&self) -> usize {
        let inner = self.items().chain(self.fields().map(|(_, value)| value));
        inner.map(|value| value.depth() + 1).max().unwrap_or(0)
    }

    #[inline]
    fn body(&self, wanted: u8) -> Option<&str> {
        packed::split(&self.0).filter(|(tag, ..)| *tag == wanted).map(|(_, body, _)| body)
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
