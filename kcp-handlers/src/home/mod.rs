//! Home workspaces, created on first use.
