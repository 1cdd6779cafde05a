use std::str::FromStr;

use super::HomeError;
use crate::text::{Quoted, string_type};

/// The rule that turns a user's name into a home. It reads and prints as `base32`, `buckets` or `hashed`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HomeFormat {
    /// Buckets and a leaf from SHA-256. Every name gets a valid path of its own.
    #[default]
    Base32,
    /// The buckets of kcp up to v0.10. Some names have no valid path, and others share one.
    Buckets,
    /// Today's kcp: a logical cluster outside the tree, which `user:<name>` also leads to.
    Hashed,
}

impl HomeFormat {
    /// The format's name.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Base32 => "base32",
            Self::Buckets => "buckets",
            Self::Hashed => "hashed",
        }
    }
}

impl FromStr for HomeFormat {
    type Err = HomeError;

    fn from_str(text: &str) -> Result<Self, HomeError> {
        let formats = [Self::Base32, Self::Buckets, Self::Hashed];
        formats.into_iter().find(|format| format == text).ok_or_else(|| {
            HomeError(format!("the home scheme {} is not base32, buckets or hashed", Quoted(text)))
        })
    }
}

string_type!(HomeFormat);
