//! Who is calling, and what they may do.
//!
//! ```
//! use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
//! use kcp_core::{ClusterName, Verb};
//!
//! let admins = |request: &Attributes<'_>| Decision::allow_if(request.user().is_in("system:masters"));
//! let readers = |request: &Attributes<'_>| {
//!     Decision::allow_if(request.cluster() == Some(&ClusterName::root()) && request.verb() == &Verb::Get)
//! };
//! let authorizer = admins.or(readers);
//!
//! let (alice, root) = (User::new("alice"), ClusterName::root());
//! let request = Attributes::new(&alice, Scope::Cluster(&root), &Verb::Get, "", "pods");
//! assert_eq!(futures_executor::block_on(authorizer.authorize(&request))?, Decision::Allow);
//! # Ok::<(), kcp_core::BoxError>(())
//! ```

mod adapt;
mod attributes;
mod authorizer;
mod error;
mod review;
mod user;

pub use adapt::{BoxAuthorizer, TryFn, try_fn};
pub use attributes::{Attributes, Scope};
pub use authorizer::{Authorizer, Decision, Or};
pub use error::{Denied, TryAgain};
pub use review::{AccessReview, UserInfo};
pub use user::{User, is_privileged_group};
