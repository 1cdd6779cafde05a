//! What the tests share, beside `kcp_examples::testing`.

mod caller;
mod objects;
mod servers;
mod writer;

pub use {caller::*, objects::*, servers::*, writer::*};
