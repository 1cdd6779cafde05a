//! The name that today's kcp gives a user's home cluster. This is a stored format.

use sha2::{Digest, Sha224};

use crate::ClusterName;

/// Base 36 of the first 8 bytes of SHA-224(`user`), with one `0` for each leading zero byte.
pub(crate) fn cluster_name(user: &str) -> ClusterName {
    let mut number = Sha224::digest(user)
        .iter()
        .take(8)
        .fold(0u64, |number, &byte| number << 8 | u64::from(byte));
    let zero_bytes = number.leading_zeros() as usize / 8;
    let mut digits = smallvec::SmallVec::<[char; 16]>::new();
    while number > 0 {
        digits.extend(char::from_digit((number % 36) as u32, 36));
        number /= 36;
    }
    ClusterName::from_alphanumeric(
        std::iter::repeat_n('0', zero_bytes).chain(digits.into_iter().rev()).collect(),
    )
}
