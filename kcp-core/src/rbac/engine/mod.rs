mod collections;
mod coverage;
mod entry;
mod escalation;
mod explanation;
mod judge;
mod kind;
mod matching;
mod policy;
mod reader;
mod validate;
mod walk;
mod writer;

pub use explanation::{Explanation, Permission, Step};
pub use kind::Watched;
pub use reader::{Rbac, Rules};
pub use writer::RbacWriter;
