//! Benchmarks: van.

fn main() {
    divan::main();
}
