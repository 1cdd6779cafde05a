//! Where one event of a watch ends, in bytes that may be cut anywhere.

use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};

pub(crate) enum Framing {
    /// One JSON object after another.
    Json { depth: usize, in_string: bool, is_escaped: bool },
    /// Kubernetes' protobuf: four bytes of length before each event.
    Sized { length_bytes: u8, left: u32 },
    /// It can only be cut where it is.
    Unknown,
}

impl Framing {
    /// Newlines do not tell: an event may be indented, and a server need not put one between two.
    pub(crate) const JSON: Self = Self::Json { depth: 0, in_string: false, is_escaped: false };

    /// How many of `bytes` complete the JSON object under way, if they do.
    #[cfg(feature = "tables")]
    pub(crate) fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let last = bytes.iter().position(|&byte| {
            self.step(byte);
            byte == b'}' && self.is_between_events()
        });
        last.map(|last| last + 1)
    }

    pub(crate) fn of(headers: &HeaderMap) -> Self {
        match headers.get(CONTENT_TYPE).map_or(&b"application/json"[..], |it| it.as_bytes()) {
            _ if headers.contains_key(CONTENT_ENCODING) => Self::Unknown,
            it if it.starts_with(b"application/json") => Self::JSON,
            it if it.starts_with(b"application/vnd.kubernetes.protobuf") => {
                Self::Sized { length_bytes: 0, left: 0 }
            }
            _ => Self::Unknown,
        }
    }

    pub(crate) fn is_between_events(&self) -> bool {
        matches!(
            self,
            Self::Json { depth: 0, .. } | Self::Sized { length_bytes: 0, .. } | Self::Unknown
        )
    }

    pub(crate) fn pass(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.step(byte));
    }

    /// How many of `bytes` belong to the event that was begun, with the line end after it.
    pub(crate) fn finish(&mut self, bytes: &[u8]) -> usize {
        let last = bytes.iter().position(|&byte| {
            self.step(byte);
            self.is_between_events()
        });
        let end = last.map_or(bytes.len(), |last| last + 1);
        end + usize::from(matches!(self, Self::Json { .. }) && bytes.get(end) == Some(&b'\n'))
    }

    #[inline]
    fn step(&mut self, byte: u8) {
        match self {
            Self::Json { is_escaped: is_escaped @ true, .. } => *is_escaped = false,
            Self::Json { in_string: in_string @ true, is_escaped, .. } => {
                (*in_string, *is_escaped) = (byte != b'"', byte == b'\\');
            }
            Self::Json { depth, in_string, .. } => match byte {
                b'"' => *in_string = true,
                b'{' | b'[' => *depth += 1,
                b'}' | b']' => *depth = depth.saturating_sub(1),
                _ => {}
            },
            Self::Sized { length_bytes, left } => {
                if *length_bytes < 4 {
                    (*length_bytes, *left) = (*length_bytes + 1, *left << 8 | u32::from(byte));
                } else {
                    *left -= 1;
                }
                if (*length_bytes, *left) == (4, 0) {
                    *length_bytes = 0;
                }
            }
            Self::Unknown => {}
        }
    }
}
