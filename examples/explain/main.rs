//! Answers "where does this go, and why?" with no server.

fn main() {}
