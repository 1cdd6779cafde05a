//! A field selector's terms by path, matched in one pass over an object.

use std::collections::BTreeMap;

use serde::Deserializer;

use super::Values;
use crate::json::{Json, Kind, Reader};

/// Each path and each prefix of one has a number. The object itself is 0.
#[derive(Clone, Default)]
pub(super) struct FieldTree {
    /// A path, a key below it, and the path that they make; sorted.
    edges: Vec<((usize, Box<str>), usize)>,
    rules: BTreeMap<usize, Values>,
    /// How many of the rules an absent field fails.
    required: usize,
    /// The most keys in a path. Nothing deeper is read.
    depth: usize,
}

impl FieldTree {
    /// Each term is a dotted path, whether it must equal the value, and the value.
    pub(super) fn new<'a>(terms: impl Iterator<Item = (&'a str, bool, &'a String)>) -> Self {
        let (mut edges, mut rules) = (BTreeMap::new(), BTreeMap::<usize, Values>::new());
        let mut depth = 0;
        for (field, equal, value) in terms {
            depth = depth.max(field.split('.').count());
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
        Self { edges: edges.into_iter().collect(), rules, required, depth }
    }

    /// What is not JSON matches nothing.
    pub(super) fn matches<'de>(&self, object: impl Deserializer<'de>) -> bool {
        let object = Reader::new().max_depth(self.depth).read(object);
        object.is_ok_and(|object| self.met(0, &object) == Some(self.required))
    }

    /// How many required rules the value at `path` and those below it meet, or `None` if they break
    /// any rule.
    fn met(&self, path: usize, value: &Json) -> Option<usize> {
        let below =
            value.fields().filter_map(|(key, it)| Some(self.met(self.below(path, key)?, it)));
        let own = self.rules.get(&path).map(|rule| {
            let holds = match value.kind() {
                Kind::Null => rule.admit(""),
                Kind::Bool(flag) => rule.admit(if flag { "true" } else { "false" }),
                Kind::Number(text) | Kind::String(text) => rule.admit(text),
                // They equal nothing.
                Kind::Array | Kind::Object => rule.allowed.is_none(),
            };
            holds.then(|| usize::from(!rule.admit("")))
        });
        below.chain(own).sum()
    }

    /// The path that `key` makes below `path`, if the selector has it.
    fn below(&self, path: usize, key: &str) -> Option<usize> {
        let found =
            self.edges.binary_search_by(|((parent, own), _)| (*parent, &**own).cmp(&(path, key)));
        found.ok().map(|index| self.edges[index].1)
    }
}
