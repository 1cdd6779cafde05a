//! Kubernetes' rules for object names and labels.

use super::{Fault, MAX_SEGMENT, NameError};

pub(super) const MAX_SUBDOMAIN: usize = 253;

/// Checks that `text` is an RFC 1123 subdomain, as the names of most objects are. Like Kubernetes,
/// it does not limit the length of a part.
pub fn check_dns_subdomain(text: &str) -> Result<(), NameError> {
    check(is_subdomain(text), "name", text, Fault::NotASubdomain)
}

/// Checks that `text` is `name` or `subdomain/name`, as a label's key and a condition's type are.
pub fn check_label_key(text: &str) -> Result<(), NameError> {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
    check(prefix.is_none_or(is_subdomain) && is_label(name), "key", text, Fault::NotAKey)
}

/// Checks that `text` can be a label's value. It may be empty.
pub fn check_label_value(text: &str) -> Result<(), NameError> {
    check(text.is_empty() || is_label(text), "value", text, Fault::NotAValue)
}

fn check(is_valid: bool, what: &str, text: &str, fault: Fault) -> Result<(), NameError> {
    if is_valid { Ok(()) } else { Err(NameError::new(what, text, fault)) }
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= MAX_SUBDOMAIN
        && !text.bytes().any(|byte| byte.is_ascii_uppercase())
        && text.split('.').all(|part| is_word(part, b"-"))
}

fn is_label(text: &str) -> bool {
    text.len() <= MAX_SEGMENT && is_word(text, b"-_.")
}

/// Letters and digits, with `inner` allowed between them.
fn is_word(text: &str, inner: &[u8]) -> bool {
    let is_edge = |character: char| character.is_ascii_alphanumeric();
    text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || inner.contains(&byte))
}
