//! The listener, the transport and the authority, against peers on loopback.

#![cfg(test)]

mod authority;
mod backend;
mod certificates;
mod common;
mod front;
mod retries;
mod serve;
mod sharing;
mod streams;
mod trust;
mod upgrades;
