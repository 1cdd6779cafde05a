//! Workspace paths, logical cluster names, and Kubernetes' other names.

mod cluster;
mod error;
mod path;
mod requested;
mod syntax;

pub use cluster::ClusterName;
pub use error::NameError;
pub use path::WorkspacePath;
pub use requested::RequestedCluster;
pub use syntax::{check_dns_subdomain, check_label_key, check_label_value};

use error::Fault;

const MAX_SEGMENT: usize = 63;

/// Checks that `text` is an RFC 1123 label: 1 to 63 of `a-z`, `0-9` and `-`, with no `-` at either
/// end. Path segments and namespaces are such labels.
pub fn check_dns_label(text: &str) -> Result<(), NameError> {
    check_segment(text).map_err(|fault| NameError::new("name", text, fault))
}

#[inline]
fn is_label_byte(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] = matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

fn check_segment(segment: &str) -> Result<(), Fault> {
    match segment.chars().find(|&c| !u8::try_from(c).is_ok_and(is_label_byte)) {
        Some(stray) if segment.len() <= MAX_SEGMENT => Err(Fault::Character(stray)),
        _ => check_shape(segment.as_bytes()),
    }
}

/// All of a label's rules but which bytes it may have.
#[inline]
fn check_shape(segment: &[u8]) -> Result<(), Fault> {
    match segment {
        _ if segment.len() > MAX_SEGMENT => Err(Fault::SegmentTooLong(segment.len())),
        [] => Err(Fault::Empty),
        [b'-', ..] | [.., b'-'] => Err(Fault::Dash),
        _ => Ok(()),
    }
}
