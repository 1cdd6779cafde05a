//! What the example programs share.

#[cfg(doctest)]
mod manual;
