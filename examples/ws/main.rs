//! Moves a kubeconfig between workspaces.

fn main() {}
