//! Label and field selectors.

mod field;
mod label;
mod lexer;

pub use field::FieldSelector;
pub use label::LabelSelector;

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
