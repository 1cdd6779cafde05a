//! The example transport and the target flags, against backends on loopback.

#![cfg(test)]

mod backend;
mod flags;
mod front;
mod streams;
mod trust;
mod upgrades;
