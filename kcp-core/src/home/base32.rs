//! The default scheme. This is a stored format.

use base32::Alphabet;
use sha2::{Digest, Sha256};

const MAX_SLUG: usize = 32;
/// The leaf's share of the hash starts after the most that buckets can take, whatever their shape.
const LEAF_START: usize = 20;
const LEAF_LEN: usize = 16;

/// Appends the buckets and the leaf to `path`, each after a `:`.
pub(super) fn append(path: &mut String, user: &str, levels: usize, size: usize) {
    let hash = base32::encode(Alphabet::Rfc4648Lower { padding: false }, &Sha256::digest(user));
    let mut digits = hash.chars();
    for _ in 0..levels {
        path.push(':');
        path.extend(digits.by_ref().take(size));
    }
    path.push(':');
    let words = user.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.flat_map(|word| word.chars().chain(['-'])).take(MAX_SLUG);
    path.extend(slug.map(|c| c.to_ascii_lowercase()));
    if !path.ends_with([':', '-']) {
        path.push('-');
    }
    path.extend(hash.chars().skip(LEAF_START).take(LEAF_LEN));
}
