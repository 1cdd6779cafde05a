//! Names, requests, selectors, users and wire types.

mod api;
mod auth;
mod lifecycle;
mod names;
mod requests;
mod selectors;
mod wire;
