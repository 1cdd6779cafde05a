//! Keeps the VAN of each Skupper endpoint up to date.

fn main() {}
