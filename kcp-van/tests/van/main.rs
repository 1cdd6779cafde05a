//! The crate, through its public API.
#![cfg(test)]

#[cfg(feature = "schemars")]
mod crd;
mod objects;
#[cfg(feature = "proptest")]
mod properties;
mod selection;
mod state;
mod status;
mod support;
mod truth_table;
