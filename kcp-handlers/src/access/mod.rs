//! Who is calling, where the request goes, and whether they may.

mod authentication;
mod authorization;
mod denial;
mod judge;
mod resolve;

pub use authentication::{AuthenticationLayer, Authenticator, bearer_token};
pub use authorization::AuthorizationLayer;
pub(crate) use denial::{DECISION_ANNOTATION, forbidden, unroutable};
pub(crate) use judge::ask_here;
pub use resolve::ResolveLayer;
