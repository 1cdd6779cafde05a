//! Proptest strategies for VAN worlds and event histories, to test your own controller or policy.
//!
//! Names come from small pools, so that objects refer to, shadow and replace each other, and about
//! one spec in ten is malformed. A failing case shrinks to a few plain objects in one namespace,
//! each printed as one line of JSON.
//!
//! [`World`] is also the model to compare with: it takes a history with no cleverness, and
//! recomputes every result.
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! use kcp_van::VanState;
//! use kcp_van::testing::{World, history};
//! use proptest::prelude::*;
//!
//! proptest!(ProptestConfig::with_cases(16), |(events in history())| {
//!     // Stands for your controller: a router's table, kept up from the changes alone.
//!     let (mut state, mut table) = (VanState::new(), BTreeMap::new());
//!     let mut world = World::new();
//!     for event in &events {
//!         for change in event.apply_to(&mut state) {
//!             match change.after() {
//!                 Some(outcome) => table.insert(change.key().clone(), outcome.clone()),
//!                 None => table.remove(change.key()),
//!             };
//!         }
//!         world.apply(event);
//!         prop_assert_eq!(&table, &world.outcomes());
//!     }
//! });
//! ```

mod strategies;
mod world;

pub use strategies::{endpoint, history, object, van_name, world};
pub use world::{Event, World};
