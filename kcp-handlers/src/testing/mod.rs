//! Checks your own code against the laws of the tenant boundary, with no runtime.
//!
//! | To check | Use |
//! |---|---|
//! | A whole server, storage included | [`IsolationCheck`] |
//! | An authorizer | [`AuthorizerCheck`] |
//! | A home store | [`StoreCheck`] |
//! | Layers, and their order | [`Harness`] |
//!
//! For each generated case the [`Harness`] gives you a [`World`]: a workspace tree, an authenticator,
//! an authorizer, a transport and a service, all of which record what they see. You assemble your
//! layers from them. It sends one request through the result, and judges what happened by each [`Law`].
//!
//! ```
//! use kcp_handlers::testing::Harness;
//! use kcp_handlers::{StackLayer, proxy::ProxyLayer};
//! use tower::Layer;
//!
//! Harness::new().check(|world| {
//!     StackLayer::new(world.authenticator(), world.resolver(), world.authorizer())
//!         .proxy(ProxyLayer::new(world.transport()))
//!         // Your own layers go before, after or in place of the stack.
//!         .layer(world.service())
//! })?;
//! # Ok::<(), kcp_core::testing::Failure>(())
//! ```

mod access;
mod authorizer;
mod body;
mod error;
mod harness;
mod homes;
mod isolation;
mod law;
mod laws;
mod model;
mod observation;
mod question;
mod request;
mod send;
mod world;

pub use authorizer::{AuthorizerCheck, Share};
pub use body::TestBody;
pub use error::CheckError;
pub use harness::Harness;
pub use isolation::{Credentials, IsolationCheck, Report};
pub use law::Law;
pub use observation::Observation;
pub use question::Question;
pub use request::{TestRequest, request};
pub use world::{RecordingService, World};

pub use crate::home::testing::StoreCheck;
