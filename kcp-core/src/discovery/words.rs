use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A list of verbs or names in one allocation. Another server chooses how long it is, and a
/// `Vec<String>` of one-letter words would take fifteen times its JSON.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Words(Box<str>);

const END: char = '\0';

impl Words {
    pub(super) fn new(words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut all = Builder::default();
        words.into_iter().for_each(|word| all.push(word.as_ref()));
        Self(all.0.into())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(END)
    }

    pub(super) fn is_empty(&self) -> bool {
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
struct Builder(String);

impl Builder {
    fn push(&mut self, word: &str) {
        self.0.push_str(word);
        self.0.push(END);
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
            if word.contains(END) {
                return Err(A::Error::custom("a name holds a NUL"));
            }
            self.push(&word);
        }
        Ok(Words(self.0.into()))
    }
}
