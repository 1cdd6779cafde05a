mod macros;
mod quoted;

pub(crate) use macros::{open_enum, string_type};
pub use quoted::Quoted;
