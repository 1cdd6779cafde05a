//! Benchmarks: tables.

fn main() {
    divan::main();
}
