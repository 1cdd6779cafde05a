//! Benchmarks: registry.

fn main() {
    divan::main();
}
