//! The `apiserver` example, driven as its users drive it: by kube-rs and by kubectl.

mod boundary;
mod durability;
mod homes;
mod kubectl;
mod large;
mod limits;
mod mounts;
mod objects;
mod patches;
mod process;
mod reloading;
mod sharing;
mod watches;
mod workspaces;
