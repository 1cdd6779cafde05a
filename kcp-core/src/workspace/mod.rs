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
mod mount;
mod object;
mod propagate;
mod shard;

pub use api::TenancyApi;
pub use mount::{Mount, MountRef, MountType, PickedResource};
pub use object::{Phase, Workspace, WorkspaceSpec, WorkspaceStatus};
pub use propagate::MountObject;
pub use shard::{LogicalCluster, Shard, ShardSpec};

/// The workspace type of a user's home.
pub const HOME_TYPE: &str = "home";

/// The workspace type of the buckets above homes.
pub const HOME_BUCKET_TYPE: &str = "homebucket";
