//! Byte searches for text as short as a path.

/// Where `wanted` first is. It tests eight bytes at a time and is inlined, so on text as short as a
/// path segment it beats both a loop and a call to `memchr`.
#[inline]
pub(crate) fn find_byte(bytes: &[u8], wanted: u8) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        // A byte that matched is now zero, and the lowest zero byte is the first to borrow.
        let word = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
        let zeros = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if zeros != 0 {
            return Some(index * 8 + zeros.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(|&byte| byte == wanted).map(|at| words.len() * 8 + at)
}

/// The text before and after the first `separator`, an ASCII byte; with none, all of it comes before.
#[inline]
pub(crate) fn split_at_byte(text: &str, separator: u8) -> (&str, &str) {
    let at = find_byte(text.as_bytes(), separator);
    at.and_then(|at| Some((text.get(..at)?, text.get(at + 1..)?))).unwrap_or((text, ""))
}
