mod find;
mod macros;
mod quoted;

pub(crate) use find::find;
pub(crate) use macros::{open_enum, string_type};
pub use quoted::Quoted;
