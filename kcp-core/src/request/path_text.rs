use std::ops::Deref;

use arrayvec::ArrayString;

/// A decoded request path. Nearly all fit inline, which saves every request an allocation.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum PathText {
    Inline(ArrayString<116>),
    Heap(Box<str>),
}

impl PathText {
    #[inline]
    pub(super) fn concat<const N: usize>(pieces: [&str; N]) -> Self {
        let mut inline = ArrayString::new();
        match pieces.iter().try_for_each(|piece| inline.try_push_str(piece)) {
            Ok(()) => Self::Inline(inline),
            Err(_) => Self::Heap(pieces.concat().into()),
        }
    }
}

impl Deref for PathText {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match self {
            Self::Inline(text) => text,
            Self::Heap(text) => text,
        }
    }
}
