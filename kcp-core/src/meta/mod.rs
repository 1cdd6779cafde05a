//! What every Kubernetes object has.

mod condition;
mod key;
mod object;
mod time;

pub use condition::{Condition, ConditionStatus};
pub use key::ObjectKey;
pub use object::ObjectMeta;
pub use time::{Time, TimeError};
