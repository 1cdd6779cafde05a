//! The layers, through their public API.

#![cfg(test)]

mod chain;
mod client_redirect;
mod client_rewrite;
mod common;
mod harness;
mod history;
mod homes;
mod isolation;
mod proxy_layer;
mod readiness;
mod table_crd;
mod table_layer;
mod table_provider;
