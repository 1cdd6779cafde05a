//! Hands a request's annotations to whoever logs it.

mod event;
mod layer;

pub use event::AuditEvent;
pub use layer::{AuditFuture, AuditLayer, AuditService};
