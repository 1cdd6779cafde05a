use std::ops::RangeInclusive;

use super::{HomeError, HomeFormat, base32, buckets, hashed};
use crate::{Quoted, WorkspacePath};

const LEVELS: RangeInclusive<usize> = 1..=5;
const SIZES: RangeInclusive<usize> = 1..=4;
/// What the most buckets and the longest leaf add to a prefix, colons included.
const MAX_BELOW_PREFIX: usize = *LEVELS.end() * (1 + *SIZES.end()) + 1 + 63;
const MAX_PREFIX: usize = WorkspacePath::MAX_LEN - MAX_BELOW_PREFIX;

/// A [`HomeFormat`] with its settings. The default is `base32` under `root:users`, with 2 levels of
/// buckets of 2 characters. The hashed format has no prefix and no buckets, and ignores the settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HomeScheme {
    format: HomeFormat,
    prefix: WorkspacePath,
    levels: usize,
    size: usize,
}

/// What a path is to a [`HomeScheme`]. Its shape alone decides; nothing need exist there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PathClass {
    /// It has nothing to do with homes, or is the prefix itself.
    Outside,
    /// It lies between the prefix and the homes.
    Bucket,
    /// It is where a home may be.
    Home,
    /// It lies below such a place.
    BelowHome,
}

impl HomeScheme {
    /// A format with the default settings.
    pub fn new(format: HomeFormat) -> Self {
        #[allow(clippy::expect_used, reason = "the input is a constant")]
        let prefix = "root:users".parse().expect("a valid path");
        Self { format, prefix, levels: 2, size: 2 }
    }

    /// Sets the workspace that holds the first level of buckets. It must be able to have children,
    /// and must leave room for any home below it.
    pub fn with_prefix(self, prefix: WorkspacePath) -> Result<Self, HomeError> {
        let first = prefix.segments().next();
        let fault = match (first, prefix.as_str().len()) {
            (Some("system"), _) => "starts with \"system\", which has no children".to_owned(),
            (Some("user"), _) => "starts with \"user\", which stands for hashed homes".to_owned(),
            (_, len) if len > MAX_PREFIX => {
                format!("is {len} bytes long; the limit is {MAX_PREFIX}")
            }
            _ => return Ok(Self { prefix, ..self }),
        };
        Err(HomeError(format!("the home prefix {} {fault}", Quoted(prefix.as_str()))))
    }

    /// Sets how many buckets lie between the prefix and a home: 1 to 5.
    pub fn with_bucket_levels(self, levels: usize) -> Result<Self, HomeError> {
        Ok(Self { levels: within("the number of bucket levels", levels, LEVELS)?, ..self })
    }

    /// Sets how many characters a bucket's name has: 1 to 4.
    pub fn with_bucket_size(self, size: usize) -> Result<Self, HomeError> {
        Ok(Self { size: within("the bucket size", size, SIZES)?, ..self })
    }

    /// The format.
    pub fn format(&self) -> HomeFormat {
        self.format
    }

    /// The workspace that holds the first level of buckets, unless the format is hashed.
    #[inline]
    pub fn prefix(&self) -> Option<&WorkspacePath> {
        (self.format != HomeFormat::Hashed).then_some(&self.prefix)
    }

    /// The home of the user with this name. It fails for an empty name, and under
    /// [`Buckets`](HomeFormat::Buckets) for a name that gives no valid path.
    pub fn home_of(&self, user: &str) -> Result<WorkspacePath, HomeError> {
        if user.is_empty() {
            return Err(HomeError("the user name is empty".to_owned()));
        }
        let Some(prefix) = self.prefix() else {
            return Ok(hashed::cluster_name(user).into());
        };
        let mut path = String::with_capacity(prefix.as_str().len() + MAX_BELOW_PREFIX);
        path.push_str(prefix.as_str());
        match self.format {
            HomeFormat::Buckets => buckets::append(&mut path, user, self.levels, self.size)?,
            _ => base32::append(&mut path, user, self.levels, self.size),
        }
        path.parse().map_err(|fault| HomeError(format!("{fault}")))
    }

    /// What `path` is to this scheme. Under the hashed format a home is `user:<name>`, or any name
    /// that a hash can be written as.
    #[inline]
    pub fn classify(&self, path: &WorkspacePath) -> PathClass {
        self.split(path).0
    }

    /// The home that `path` is or lies below, written as [`home_of`](Self::home_of) writes it.
    #[inline]
    pub fn home_containing(&self, path: &WorkspacePath) -> Option<WorkspacePath> {
        let (PathClass::Home | PathClass::BelowHome, home) = self.split(path) else {
            return None;
        };
        match home.strip_prefix("user:") {
            Some(user) => Some(hashed::cluster_name(user).into()),
            None if home.len() == path.as_str().len() => Some(path.clone()),
            None => home.parse().ok(),
        }
    }

    /// The buckets above `path`, outermost first.
    pub fn buckets_above(&self, path: &WorkspacePath) -> Vec<WorkspacePath> {
        let mut buckets: Vec<_> = std::iter::successors(
            self.home_containing(path).as_ref().unwrap_or(path).parent(),
            WorkspacePath::parent,
        )
        .take_while(|above| self.classify(above) == PathClass::Bucket)
        .collect();
        buckets.reverse();
        buckets
    }

    /// The class of `path`, and its text up to the end of the home.
    #[inline]
    fn split<'p>(&self, path: &'p WorkspacePath) -> (PathClass, &'p str) {
        let text = path.as_str();
        // From where, and how many colons lie between there and the home's own name.
        let (start, colons) = match self.prefix() {
            Some(prefix) if path != prefix && path.starts_with(prefix) => {
                (prefix.as_str().len(), self.levels + 1)
            }
            None if text.starts_with("user:") => (0, 1),
            None if path.segments().next().is_some_and(hashed::is_possible) => (0, 0),
            _ => return (PathClass::Outside, text),
        };
        let mut ends = text.bytes().enumerate().skip(start).filter(|&(_, byte)| byte == b':');
        if ends.by_ref().take(colons).count() < colons {
            return (PathClass::Bucket, text);
        }
        match ends.next().and_then(|(end, _)| text.get(..end)) {
            Some(home) => (PathClass::BelowHome, home),
            None => (PathClass::Home, text),
        }
    }
}

impl Default for HomeScheme {
    fn default() -> Self {
        Self::new(HomeFormat::default())
    }
}

fn within(what: &str, value: usize, range: RangeInclusive<usize>) -> Result<usize, HomeError> {
    let (least, most) = (range.start(), range.end());
    match range.contains(&value) {
        true => Ok(value),
        false => Err(HomeError(format!("{what} is {value}; it must be from {least} to {most}"))),
    }
}
