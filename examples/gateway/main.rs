//! A stateless front proxy.

fn main() {}
