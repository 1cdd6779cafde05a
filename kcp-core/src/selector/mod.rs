//! Label and field selectors.
//!
//! A client chooses how long a selector is, and a server matches it against many objects. So the
//! first match arranges it by key, and each match looks up what the object has.

mod field;
mod field_tree;
mod label;
mod lexer;

pub use field::FieldSelector;
pub use label::LabelSelector;

use std::{collections::BTreeSet, fmt, sync::OnceLock};

use crate::Quoted;

/// A selector that Kubernetes would refuse. The message says what is wrong with it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SelectorError(Box<str>);

impl SelectorError {
    fn new(kind: &str, input: &str, fault: &str) -> Self {
        Self(format!("invalid {kind} selector {}: {fault}", Quoted(input)).into())
    }
}

/// A selector's other form. Most are parsed and never matched, so it is made when first needed.
#[derive(Clone, Default)]
struct Arranged<T>(OnceLock<Box<T>>);

impl<T> Arranged<T> {
    fn get_or_init(&self, arrange: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(arrange()))
    }
}

/// It follows from the rest of its selector.
impl<T> PartialEq for Arranged<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Arranged<T> {}

impl<T> fmt::Debug for Arranged<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// What all the terms on one key leave for its value.
#[derive(Clone, Default)]
struct Values {
    /// With none, any that is not denied.
    allowed: Option<BTreeSet<String>>,
    denied: BTreeSet<String>,
}

impl Values {
    fn allow_only<'a>(&mut self, values: impl IntoIterator<Item = &'a String>) {
        let is_left =
            |value: &&String| self.allowed.as_ref().is_none_or(|all| all.contains(*value));
        self.allowed = Some(values.into_iter().filter(is_left).cloned().collect());
    }

    fn admit(&self, value: &str) -> bool {
        self.allowed.as_ref().is_none_or(|all| all.contains(value)) && !self.denied.contains(value)
    }
}
