//! How tenant-chosen names are hashed.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use foldhash::{SharedSeed, quality::SeedableRandomState};

pub(crate) type SecretHasher = SeedableRandomState;

/// foldhash's own seeds come from addresses and the time. These come from the operating system's
/// generator, by way of std.
pub(crate) fn secret_hasher() -> SecretHasher {
    fn random() -> u64 {
        RandomState::new().hash_one(0u8)
    }
    static SHARED: LazyLock<SharedSeed> = LazyLock::new(|| SharedSeed::from_u64(random()));
    SecretHasher::with_seed(random(), &SHARED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_tables_hash_a_name_alike() {
        assert_ne!(secret_hasher().hash_one("team"), secret_hasher().hash_one("team"));
    }
}
