//! A Workspace's key in the index.

use std::hash::{Hash, Hasher};

use papaya::Equivalent;
use smol_str::SmolStr;

use crate::ClusterName;

/// A Workspace's parent and name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ChildKey(pub(super) ClusterName, pub(super) SmolStr);

/// A [`ChildKey`], borrowed.
pub(super) struct ChildRef<'a>(pub(super) &'a ClusterName, pub(super) &'a str);

impl Hash for ChildRef<'_> {
    /// foldhash mixes in the length of each write, so the two need no separator.
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        // The name is known long before the parent has been fetched from memory.
        hasher.write(self.1.as_bytes());
        hasher.write(self.0.as_str().as_bytes());
    }
}

impl Hash for ChildKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        ChildRef(&self.0, &self.1).hash(hasher);
    }
}

impl Equivalent<ChildKey> for ChildRef<'_> {
    #[inline]
    fn equivalent(&self, ChildKey(parent, name): &ChildKey) -> bool {
        self.0.as_str() == parent.as_str() && self.1 == name.as_str()
    }
}

#[cfg(test)]
mod tests {
    use std::hash::BuildHasher;

    use super::*;
    use crate::hash::secret_hasher;

    #[test]
    fn moving_letters_between_parent_and_name_changes_the_hash() {
        let (text, hasher) = ("a".repeat(64), secret_hasher());
        let hashes: std::collections::BTreeSet<_> = (1..64)
            .map(|at| text.split_at(at))
            .map(|(parent, name)| hasher.hash_one(ChildRef(&parent.parse().unwrap(), name)))
            .collect();
        assert_eq!(hashes.len(), 63);
    }
}
