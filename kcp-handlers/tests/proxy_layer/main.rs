//! The proxy layer in the whole stack, on a mock transport.

#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;
mod discovery;
mod identity;
mod mock;
mod requests;
mod responses;
mod streams;
