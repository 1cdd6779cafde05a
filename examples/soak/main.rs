//! Holds many watches open through `gateway` while its backends fail.

fn main() {}
