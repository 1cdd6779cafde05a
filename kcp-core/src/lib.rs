//! The vocabulary and the pure rules of kcp-style multi-tenancy.
//!
//! Nothing here spawns, sleeps, reads a clock or does I/O.
//!
//! ```
//! use http::Method;
//! use kcp_core::{RequestInfo, Verb, WorkspacePath};
//!
//! let path: WorkspacePath = "root:org:team".parse()?;
//! assert_eq!(path.base(), "team");
//!
//! let request = RequestInfo::parse(&Method::GET, "/api/v1/namespaces/shop/pods?watch=1")?;
//! assert_eq!((request.verb(), request.resource()), (&Verb::Watch, "pods"));
//! # Ok::<(), kcp_core::BoxError>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `index` | `index`: a concurrent [`Lookup`](resolve::Lookup) fed by watch events |
//! | `proptest` | `testing`: strategies, and a conformance check for your own lookup |
//! | `schemars` | `JsonSchema` for [`Condition`] and [`Time`] |

pub mod auth;
pub mod home;
#[cfg(feature = "index")]
pub mod index;
pub mod resolve;
#[cfg(feature = "proptest")]
pub mod testing;
pub mod wire;
pub mod workspace;

mod accept;
mod event;
mod identity;
mod meta;
mod name;
mod request;
mod selector;
mod status;
mod text;

pub use accept::{Accept, MediaRange};
pub use event::WatchEvent;
pub use identity::{Identity, IdentityError};
pub use meta::{Condition, ConditionStatus, ObjectKey, ObjectMeta, ParseTimeError, Time};
pub use name::{ClusterName, NameError, RequestedCluster, WorkspacePath, check_dns_label};
pub use request::{RequestError, RequestInfo, Verb};
pub use selector::{FieldSelector, LabelSelector, SelectorError};
pub use status::{Status, StatusCause, StatusDetails};
pub use text::Quoted;

/// Any error, as the host's traits return it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
