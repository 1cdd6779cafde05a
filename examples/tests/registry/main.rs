//! The registry on servers.
#![cfg(test)]

mod apiserver;
mod common;
mod e2e;
