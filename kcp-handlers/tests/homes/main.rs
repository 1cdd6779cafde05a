//! The home layer in the whole stack, over a store that feeds a real index.
#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "proptest")]
mod conformance;
mod contract;
mod creation;
mod host;
mod privacy;
mod store;
mod tilde;
