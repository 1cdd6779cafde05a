//! Finds a byte that is expected within a few more.

/// The place of the first `wanted` in `text`, or its length. memchr takes longer to start than this
/// takes over a segment of a path.
#[inline]
pub(crate) fn find(wanted: u8, text: &[u8]) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let (words, tail) = text.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let others = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
        // The lowest bit that is set here is in the first byte that is zero.
        let zeros = others.wrapping_sub(ONES) & !others & (ONES << 7);
        if zeros != 0 {
            return index * 8 + zeros.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().position(|&byte| byte == wanted).unwrap_or(tail.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_finds_the_first_at_any_place_among_any_bytes() {
        for (other, at) in (0..=u8::MAX).flat_map(|other| (0..20).map(move |at| (other, at))) {
            let text = [vec![other; at], vec![b'/'; 2], vec![other; 3]].concat();
            assert_eq!(Some(super::find(b'/', &text)), text.iter().position(|&it| it == b'/'));
            assert!(other == b'/' || super::find(b'/', &text[..at]) == at);
        }
    }
}
