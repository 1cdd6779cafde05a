use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::packed::{self, STRING};

/// A list of verbs or names in one allocation. Someone else chooses how long it is, and a
/// `Vec<String>` of one-letter words would take fourteen times its JSON. It reads `null` as empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Words(Box<str>);

impl Words {
    /// These words, in order.
    pub fn new(words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut all = Builder::default();
        words.into_iter().for_each(|word| packed::push(&mut all.0, STRING, word.as_ref()));
        all.finish()
    }

    /// Each word.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let mut at = 0;
        std::iter::from_fn(move || {
            self.0.get(packed::body(self.0.as_bytes(), at).inspect(|word| at = word.end)?)
        })
    }

    /// Whether `word` or `*` is among them.
    #[cfg(feature = "rbac")]
    #[inline]
    pub(crate) fn cover(&self, word: &str) -> bool {
        let mut rest = self.0.as_bytes();
        while let Some(own) = packed::body(rest, 0).and_then(|own| {
            let before;
            (before, rest) = rest.split_at_checked(own.end)?;
            before.get(own.start..)
        }) {
            if own == b"*" || own == word.as_bytes() {
                return true;
            }
        }
        false
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Words {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder::default())
    }
}

#[derive(Default)]
struct Builder(Vec<u8>);

impl Builder {
    fn finish(self) -> Words {
        Words(str::from_utf8(&self.0).unwrap_or_default().into())
    }
}

impl<'de> Visitor<'de> for Builder {
    type Value = Words;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of strings")
    }

    /// Go writes an empty list as `null`.
    fn visit_unit<E: Error>(self) -> Result<Words, E> {
        Ok(Words::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Words, A::Error> {
        while let Some(word) = list.next_element::<String>()? {
            packed::push(&mut self.0, STRING, &word);
        }
        Ok(self.finish())
    }
}
