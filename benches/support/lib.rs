//! What the benchmarks share.

#![expect(clippy::expect_used, reason = "a benchmark with broken input must not report a figure")]

mod policy;
mod request;
mod tree;

pub use policy::{member, share};
pub use request::{PLAIN, WATCH, request, service_account_token};
pub use tree::Tree;

/// Whether `cargo bench` runs this, rather than `cargo test`, which only checks that it works.
pub fn is_measuring() -> bool {
    std::env::args().any(|arg| arg == "--bench")
}
