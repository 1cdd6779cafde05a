//! Makes an axum router multi-tenant.

fn main() {}
