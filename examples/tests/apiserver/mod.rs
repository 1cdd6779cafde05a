//! The `apiserver` example, driven as its users drive it: by kube-rs and by kubectl.

mod boundary;
mod common;
mod homes;
mod kubectl;
mod limits;
mod mounts;
mod objects;
mod patches;
mod process;
mod watches;
mod workspaces;
