//! A field selector's terms by path, matched in one pass over an object.

use std::{collections::BTreeMap, fmt};

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Number;

use super::Values;

/// Each path and each prefix of one has a number. The object itself is 0.
#[derive(Clone, Default)]
pub(super) struct FieldTree {
    /// A path, a key below it, and the path that they make; sorted.
    edges: Vec<((usize, Box<str>), usize)>,
    rules: BTreeMap<usize, Values>,
    /// How many of the rules an absent field fails.
    required: usize,
}

impl FieldTree {
    /// Each term is a dotted path, whether it must equal the value, and the value.
    pub(super) fn new<'a>(terms: impl Iterator<Item = (&'a str, bool, &'a String)>) -> Self {
        let (mut edges, mut rules) = (BTreeMap::new(), BTreeMap::<usize, Values>::new());
        for (field, equal, value) in terms {
            let path = field.split('.').fold(0, |parent, key| {
                let next = edges.len() + 1;
                *edges.entry((parent, Box::from(key))).or_insert(next)
            });
            let rule = rules.entry(path).or_default();
            if equal {
                rule.allow_only([value]);
            } else {
                rule.denied.insert(value.clone());
            }
        }
        let required = rules.values().filter(|rule| !rule.admit("")).count();
        Self { edges: edges.into_iter().collect(), rules, required }
    }

    /// What is not JSON matches nothing.
    pub(super) fn matches<'de>(&self, object: impl Deserializer<'de>) -> bool {
        At { tree: self, path: 0 }.deserialize(object).is_ok_and(|met| met == Some(self.required))
    }
}

/// Reads the value at a path. It gives how many required rules that value and those below it meet,
/// or `None` if they break any rule.
#[derive(Clone, Copy)]
struct At<'a> {
    tree: &'a FieldTree,
    path: usize,
}

impl At<'_> {
    /// A list or a map has no `text`, and equals nothing.
    fn judge(self, text: Option<&str>) -> Option<usize> {
        let Some(rule) = self.tree.rules.get(&self.path) else { return Some(0) };
        let holds = text.map_or(rule.allowed.is_none(), |text| rule.admit(text));
        holds.then(|| usize::from(!rule.admit("")))
    }
}

impl<'de> DeserializeSeed<'de> for At<'_> {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Self::Value, D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for At<'_> {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        self.visit_str("")
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Self::Value, E> {
        self.visit_str(if flag { "true" } else { "false" })
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        Ok(self.judge(Number::from_f64(number).map(|number| number.to_string()).as_deref()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(self.judge(Some(text)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| self.judge(None))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        // Of two fields with one name the last counts, as for any other reader.
        let mut below = BTreeMap::new();
        while let Some(child) = map.next_key_seed(Key(self))? {
            match child {
                Some(path) => drop(below.insert(path, map.next_value_seed(At { path, ..self })?)),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(below.into_values().chain([self.judge(None)]).sum())
    }
}

/// Reads a key below a path. It gives the path that they make, if the selector has it.
struct Key<'a>(At<'a>);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<Self::Value, E> {
        let At { tree: FieldTree { edges, .. }, path } = self.0;
        let found =
            edges.binary_search_by(|((parent, own), _)| (*parent, &**own).cmp(&(path, key)));
        Ok(found.ok().map(|index| edges[index].1))
    }
}
