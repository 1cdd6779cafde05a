//! kcp's tenancy objects as they are on the wire, and how a mount's status reaches its Workspace.
//!
//! Every type keeps the fields that it does not know, so an object can be read, changed and written
//! back whole.
//!
//! ```
//! use kcp_core::workspace::{MountType, Workspace};
//!
//! let workspace: Workspace = serde_json::from_value(serde_json::json!({
//!     "metadata": {"name": "latest"},
//!     "spec": {"URL": "/clusters/root:v2", "mount": {"type": "LogicalCluster"}},
//! }))?;
//! assert_eq!(workspace.spec.mount.map(|mount| mount.mount_type()), Some(MountType::LogicalCluster));
//! # Ok::<(), serde_json::Error>(())
//! ```

mod api;
mod ca_bundle;
mod cluster;
mod mount;
mod mount_object;
mod object;
mod propagate;
mod reference;
mod shard;
mod tracker;

pub use api::TenancyApi;
pub use ca_bundle::CaBundle;
pub use cluster::LogicalCluster;
pub use mount::{Mount, MountKind, MountRef, MountType, PickedResource};
pub use mount_object::MountObject;
pub use object::{Phase, Workspace, WorkspaceSpec, WorkspaceStatus};
pub use reference::WorkspaceRef;
pub use shard::{Shard, ShardSpec};
pub use tracker::MountTracker;

const CORE_API_VERSION: &str = "core.kcp.io/v1alpha1";

/// The workspace type of a user's home.
pub const HOME_TYPE: &str = "home";

/// The workspace type of the buckets above homes.
pub const HOME_BUCKET_TYPE: &str = "homebucket";

/// Cuts a tenant's text that many Workspaces or many responses will repeat.
pub(crate) fn shorten(text: &str) -> String {
    const MAX_BYTES: usize = 1024;
    match text.len() > MAX_BYTES {
        true => format!("{}...", &text[..text.floor_char_boundary(MAX_BYTES - 3)]),
        false => text.to_owned(),
    }
}
