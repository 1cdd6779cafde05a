use std::{fmt, str::FromStr};

use serde_json::Value;

use super::field_tree::FieldTree;
use super::{Arranged, SelectorError};
use crate::Quoted;

/// A field selector, such as `metadata.name=web,status.phase!=Failed`. The default matches all.
///
/// ```
/// let selector: kcp_core::FieldSelector = "status.phase!=Failed".parse()?;
/// assert!(selector.matches(&serde_json::json!({"status": {"phase": "Running"}})));
/// # Ok::<(), kcp_core::SelectorError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSelector(Vec<Term>, Arranged<FieldTree>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Term {
    field: String,
    equal: bool,
    value: String,
}

impl FieldSelector {
    /// Whether a JSON object matches. A field is a dotted path, and an absent one is empty. The
    /// cost follows the object, not the selector.
    pub fn matches(&self, object: &Value) -> bool {
        self.is_empty() || self.tree().matches(object)
    }

    /// The same for an object as text, of which no tree is built.
    pub(crate) fn matches_json(&self, json: &[u8]) -> bool {
        self.is_empty() || self.tree().matches(&mut serde_json::Deserializer::from_slice(json))
    }

    fn tree(&self) -> &FieldTree {
        let terms = self.0.iter().map(|term| (term.field.as_str(), term.equal, &term.value));
        self.1.get_or_init(|| FieldTree::new(terms))
    }

    /// Whether it has no terms, and so matches every object.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fields that it tests, so that a server can refuse the ones that it does not support.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|term| term.field.as_str())
    }

    /// The value that `field` must equal, if the selector pins it.
    pub fn required_value(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|term| term.equal && term.field == field).map(|term| term.value.as_str())
    }
}

impl FromStr for FieldSelector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut escaped = false;
        let mut terms: Vec<&str> = text
            .split(|c| {
                let splits = c == ',' && !escaped;
                escaped = c == '\\' && !escaped;
                splits
            })
            .filter(|term| !term.is_empty())
            .collect();
        // Of two terms on one field, Kubernetes takes the first in this order.
        terms.sort_unstable();
        let mut terms = terms
            .into_iter()
            .map(Term::parse)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|fault| SelectorError::new("field", text, &fault))?;
        terms.retain(|term| !(term.field.is_empty() && term.value.is_empty()));
        Ok(Self(terms, Arranged::default()))
    }
}

impl Term {
    fn parse(term: &str) -> Result<Self, String> {
        let (field, value) = term
            .split_once('=')
            .ok_or_else(|| format!("{} has no '=', '==' or '!='", Quoted(term)))?;
        let (field, equal, value) = match field.strip_suffix('!') {
            Some(field) => (field, false, value),
            None => (field, true, value.strip_prefix('=').unwrap_or(value)),
        };
        Ok(Self { field: field.to_owned(), equal, value: unescape(value)? })
    }
}

fn unescape(value: &str) -> Result<String, String> {
    let mut chars = value.chars();
    let mut plain = String::with_capacity(value.len());
    while let Some(c) = chars.next() {
        plain.push(match c {
            '\\' => chars.next().filter(is_special).ok_or_else(|| {
                format!(
                    "in the value {}, a backslash must come before '\\', ',' or '='",
                    Quoted(value)
                )
            })?,
            ',' | '=' => {
                return Err(format!("in the value {}, {c:?} needs a backslash", Quoted(value)));
            }
            _ => c,
        });
    }
    Ok(plain)
}

fn is_special(c: &char) -> bool {
    matches!(c, '\\' | ',' | '=')
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, term) in self.0.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, "{comma}{}{}", term.field, if term.equal { "=" } else { "!=" })?;
            for c in term.value.chars() {
                write!(f, "{}{c}", if is_special(&c) { "\\" } else { "" })?;
            }
        }
        Ok(())
    }
}
