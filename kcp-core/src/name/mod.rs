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
    byte.is_ascii_lowercase() | byte.is_ascii_digit() | (byte == b'-')
}

#[inline]
fn check_segment(segment: &str) -> Result<(), Fault> {
    let bytes = segment.as_bytes();
    if bytes.len() > MAX_SEGMENT {
        return Err(Fault::SegmentTooLong(bytes.len()));
    }
    // No early exit, so that the compiler can vectorise the usual case.
    if !bytes.iter().fold(true, |valid, &byte| valid & is_label_byte(byte)) {
        let stray = segment.chars().find(|&c| !u8::try_from(c).is_ok_and(is_label_byte));
        return Err(Fault::Character(stray.unwrap_or_default()));
    }
    match bytes {
        [] => Err(Fault::Empty),
        [b'-', ..] | [.., b'-'] => Err(Fault::Dash),
        _ => Ok(()),
    }
}
