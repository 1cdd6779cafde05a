//! Who is calling, where the request goes, and whether they may.

mod authentication;
mod authenticator;
mod authorization;
mod denial;
mod impersonation;
mod judge;
mod recheck;
mod resolve;

pub use authentication::AuthenticationLayer;
pub use authenticator::Authenticator;
pub use authorization::AuthorizationLayer;
pub(crate) use denial::forbidden;
pub(crate) use recheck::{Recheck, Stages};
pub use resolve::ResolveLayer;
