//! The registry on servers.

mod apiserver;
mod common;
mod e2e;
