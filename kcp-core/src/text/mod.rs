mod macros;
mod quoted;
mod scan;

pub(crate) use macros::{open_enum, string_type};
pub use quoted::Quoted;
pub(crate) use scan::{find_byte, split_at_byte};
