//! Kubernetes' rules for names and labels.

const MAX_NAME: usize = 253;
const MAX_LABEL: usize = 63;

pub(crate) const NAME_RULE: &str = "must be at most 253 of a-z, 0-9, '-' and '.', \
    and each part between dots must start and end with a letter or digit";
pub(crate) const LABEL_RULE: &str = "must be at most 63 letters, digits, '-', '_' and '.', \
    and start and end with a letter or digit";

/// An RFC 1123 subdomain. Kubernetes does not limit the length of its parts.
pub(crate) fn is_object_name(text: &str) -> bool {
    text.len() <= MAX_NAME
        && !text.bytes().any(|byte| byte.is_ascii_uppercase())
        && text.split('.').all(|part| is_word(part, b"-"))
}

/// A label's key, or a condition's type: `name` or `prefix/name`.
pub(crate) fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
    prefix.is_none_or(is_object_name) && !name.is_empty() && is_label_value(name)
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= MAX_LABEL && is_word(text, b"-_."))
}

/// Letters and digits, with `inner` allowed between them.
fn is_word(text: &str, inner: &[u8]) -> bool {
    let is_edge = |character: char| character.is_ascii_alphanumeric();
    text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || inner.contains(&byte))
}
