//! The name that today's kcp gives a user's home cluster. This is a stored format.

use sha2::{Digest, Sha224};

use crate::ClusterName;

/// Base 36 of the first 8 bytes of SHA-224(`user`), with one `0` for each leading zero byte.
pub(crate) fn cluster_name(user: &str) -> ClusterName {
    let mut number = Sha224::digest(user)
        .iter()
        .take(8)
        .fold(0u64, |number, &byte| number << 8 | u64::from(byte));
    let zero_bytes = zero_bytes(number);
    let mut digits = smallvec::SmallVec::<[char; 16]>::new();
    while number > 0 {
        digits.extend(char::from_digit((number % 36) as u32, 36));
        number /= 36;
    }
    ClusterName::from_alphanumeric(
        std::iter::repeat_n('0', zero_bytes).chain(digits.into_iter().rev()).collect(),
    )
}

/// Whether some hash is written as this path segment.
pub(super) fn is_possible(segment: &str) -> bool {
    let zeros = segment.len() - segment.trim_start_matches('0').len();
    (8..=13).contains(&segment.len())
        && u64::from_str_radix(segment, 36).is_ok_and(|number| zero_bytes(number) == zeros)
}

fn zero_bytes(number: u64) -> usize {
    number.leading_zeros() as usize / 8
}
