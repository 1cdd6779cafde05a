//! From a planted bug to its shrunken report.

fn main() {}
