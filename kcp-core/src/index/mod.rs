//! A concurrent [`Lookup`](crate::resolve::Lookup), fed by watch events.
