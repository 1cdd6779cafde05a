use std::fmt;

use kcp_core::Quoted;
use kcp_core::wire::UnknownFields;
use serde_json::Value;

pub(super) const NO_EQUIVALENT: &str = "it has no equivalent";

/// A field of the source that a conversion could not carry over. It prints with the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    field: String,
    reason: &'static str,
}

impl Loss {
    /// Its path in the source, such as `spec.authInfo.user`.
    pub fn field(&self) -> &str {
        &self.field
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.reason)
    }
}

#[derive(Default)]
pub(super) struct Losses(pub(super) Vec<Loss>);

impl Losses {
    pub(super) fn add(&mut self, field: impl Into<String>, reason: &'static str) {
        self.0.push(Loss { field: field.into(), reason });
    }

    /// Reports each field of `parent` that says something. Go writes `null` and `{}` for unset ones.
    pub(super) fn add_unknown(&mut self, parent: &str, fields: &UnknownFields) {
        let is_unset = |value: &Value| {
            value.is_null() || value.as_object().is_some_and(|object| object.is_empty())
        };
        for (key, _) in fields.iter().filter(|(_, value)| !is_unset(value)) {
            let is_plain = (1..=Quoted::MAX_CHARS).contains(&key.len())
                && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            let field = match (is_plain, parent) {
                (true, "") => key.clone(),
                (true, _) => format!("{parent}.{key}"),
                (false, _) => format!("{parent}[{}]", Quoted(key)),
            };
            self.add(field, NO_EQUIVALENT);
        }
    }
}
