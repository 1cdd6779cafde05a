//! The scheme of kcp up to v0.10. This is a stored format.

use sha1::{Digest, Sha1};

use super::HomeError;
use crate::{Quoted, check_dns_label};

/// Appends the buckets and the leaf to `path`, each after a `:`.
pub(super) fn append(
    path: &mut String,
    user: &str,
    levels: usize,
    size: usize,
) -> Result<(), HomeError> {
    let leaf = leaf(user)?;
    for window in Sha1::digest(user).array_windows().take(levels) {
        let mut number = u32::from_be_bytes(*window);
        path.push(':');
        for _ in 0..size {
            path.push(char::from(b'a' + (number % 26) as u8));
            number /= 26;
        }
    }
    path.extend([":", &leaf]);
    Ok(())
}

fn leaf(user: &str) -> Result<String, HomeError> {
    let kept = user
        .trim_start_matches(|c: char| !c.is_ascii_lowercase())
        .trim_end_matches(|c| !is_kept(c));
    let leaf: String = kept.chars().map(|c| if is_kept(c) { c } else { '-' }).collect();
    let fault = match check_dns_label(&leaf) {
        Ok(()) => return Ok(leaf),
        Err(_) if leaf.is_empty() => "the name has no letter from a to z".to_owned(),
        Err(fault) => fault.to_string(),
    };
    Err(HomeError(format!(
        "the buckets scheme has no home for the user {}: {fault}; base32 has one for every name",
        Quoted(user)
    )))
}

fn is_kept(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}
