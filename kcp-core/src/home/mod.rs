//! Where each user's home workspace is.

pub(crate) mod hashed;
