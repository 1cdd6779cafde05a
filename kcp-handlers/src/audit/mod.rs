mod annotations;
mod layer;

pub use annotations::AuditAnnotations;
pub(crate) use annotations::Value;
pub use layer::{AuditFuture, AuditLayer, AuditService};
