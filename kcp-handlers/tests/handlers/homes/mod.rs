//! The home layer in the whole stack, over a store that feeds a real index.

#[cfg(feature = "proptest")]
mod conformance;
mod contract;
mod creation;
mod host;
mod privacy;
mod store;
mod tilde;
