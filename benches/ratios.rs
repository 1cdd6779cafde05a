//! Benchmarks: ratios.

fn main() {
    divan::main();
}
