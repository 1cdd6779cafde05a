//! The `explain` program.
#![cfg(test)]

mod clusters;
mod home;
mod request;
mod route;
mod van;
