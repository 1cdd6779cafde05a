//! A multi-tenant API server with an in-memory store.

fn main() {}
