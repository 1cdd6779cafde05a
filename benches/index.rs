//! Benchmarks: index.

fn main() {
    divan::main();
}
