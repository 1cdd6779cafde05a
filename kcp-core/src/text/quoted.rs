use std::fmt;

/// Shows untrusted text in a message: quoted, with control characters escaped, and cut after
/// [`Quoted::MAX_CHARS`] so that an error never grows with its input.
///
/// ```
/// assert_eq!(kcp_core::Quoted("a\nb").to_string(), r#""a\nb""#);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a>(pub &'a str);

impl Quoted<'_> {
    /// The most characters shown. Any Kubernetes object name fits.
    pub const MAX_CHARS: usize = 256;
}

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(Self::MAX_CHARS) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}
