//! From a path to a decision, and from a mount's object to its Workspace.

mod mounts;
mod picked;
mod propagation;
mod targets;
mod tracker;
mod walk;
mod world;
