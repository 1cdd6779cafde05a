//! Where each user's home workspace is.
//!
//! A [`HomeScheme`] turns a user's name into a path. Each [`HomeFormat`] is a stored format: its
//! answers never change, and a host that changes its scheme moves every home.
//!
//! ```
//! use kcp_core::home::{HomeFormat, HomeScheme, PathClass};
//!
//! let scheme = HomeScheme::default();
//! let home = scheme.home_of("alice")?;
//! assert_eq!(home, "root:users:fp:ma:alice-7j3dvetjoi6i3oh2");
//! assert_eq!(scheme.classify(&home.join("project")?), PathClass::BelowHome);
//!
//! assert_eq!(HomeScheme::new(HomeFormat::Hashed).home_of("kcp-admin")?, "kvdk2spgmbix");
//! # Ok::<(), kcp_core::BoxError>(())
//! ```

mod base32;
mod buckets;
mod error;
mod format;
pub(crate) mod hashed;
mod scheme;

pub use error::HomeError;
pub use format::HomeFormat;
pub use scheme::{HomeScheme, PathClass};
