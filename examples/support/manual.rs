//! Compiles and runs every Rust snippet in the README and the manual.

macro_rules! pages {
    ($($name:ident),*) => {$(
        #[doc = include_str!(concat!("../../docs/", stringify!($name), ".md"))]
        mod $name {}
    )*};
}

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/workspace-index.md")]
mod workspace_index {}

pages!(
    adapters, apiserver, clients, explain, gateway, homes, layers, mounts, rbac, registry, tables,
    testing, vans
);
