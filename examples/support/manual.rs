//! Compiles and runs every Rust snippet in the README and the manual.

macro_rules! pages {
    ($($name:ident),*) => {$(
        #[doc = include_str!(concat!("../../docs/", stringify!($name), ".md"))]
        mod $name {}
    )*};
}

#[doc = include_str!("../../README.md")]
mod readme {}

pages!(
    apiserver, clients, explain, gateway, homes, index, layers, mounts, registry, tables, testing,
    vans
);
