//! Benchmarks: homes.

fn main() {
    divan::main();
}
