//! What the example programs share.

pub mod manifest;
pub mod serve;
pub mod targets;
pub mod terminal;
pub mod testing;
pub mod tls;
pub mod watch;

#[cfg(doctest)]
mod manual;
