//! Property-test strategies, and a conformance check for a [`Lookup`](crate::resolve::Lookup) of your
//! own. `kcp_handlers::testing` builds on them to check a whole stack.
//!
//! ```
//! use kcp_core::testing::{Runner, Tree, Violation, LookupCheck, workspace_path};
//!
//! // A rule of your own.
//! Runner::new().run(workspace_path(), |path| match path.parent() {
//!     Some(parent) if !path.starts_with(&parent) => Err(Violation::new("ancestry", "not below its parent")),
//!     _ => Ok(()),
//! })?;
//!
//! // Feed the events to your lookup instead.
//! LookupCheck::new().check(Tree::from_events)?;
//! # Ok::<(), kcp_core::testing::Failure>(())
//! ```

mod conformance;
mod names;
mod requests;
mod runner;
mod tree;
mod trees;

pub use conformance::LookupCheck;
pub use names::{cluster_name, identity, user_name, workspace_path};
pub use requests::{ApiRequest, api_request, api_request_for};
pub use runner::{Failure, Runner, Violation};
pub use tree::{Event, Tree};
pub use trees::{history, tree, tree_path};
