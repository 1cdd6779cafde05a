//! The `explain` program.

mod access;
mod clusters;
mod home;
mod inputs;
mod request;
mod route;
mod van;
