//! The `explain` program.

mod clusters;
mod home;
mod request;
mod route;
mod van;
