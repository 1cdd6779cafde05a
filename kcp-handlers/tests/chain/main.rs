//! The filters one by one, and the whole stack. Nothing here runs on tokio.
#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;

mod authentication;
mod authorization;
mod contract;
mod front;
mod guards;
mod scope;
mod server;
mod stack;
