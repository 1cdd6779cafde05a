//! What the example programs share.

pub mod audit;
pub mod files;
pub mod serving;
pub mod targets;
pub mod terminal;
pub mod testing;
pub mod tree;

#[cfg(doctest)]
mod manual;
