//! Reads a spec field by field.
//!
//! Derived deserializers would not do: their errors repeat a tenant's text unescaped and at any
//! length, and they take a list for an object. These messages end up in statuses and on terminals.

use std::{fmt, sync::Arc};

use kcp_core::Quoted;
use kcp_core::json::{Json, Kind};

/// What is wrong with an object's `spec`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct SpecError {
    field: Arc<str>,
    problem: Arc<str>,
}

impl SpecError {
    pub(super) fn unreadable() -> Self {
        Self { field: "spec".into(), problem: "the object cannot be read".into() }
    }

    /// The path of the field, such as `spec.van.name`.
    pub fn field(&self) -> &str {
        &self.field
    }
}

/// A value and the way to it. `null` is the same as absent, as it is to an API server.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    parent: Option<&'a Field<'a>>,
    name: &'static str,
    value: Option<&'a Json>,
}

impl<'a> Field<'a> {
    pub fn spec(fields: &'a Json) -> Self {
        Self { parent: None, name: "spec", value: fields.get("spec") }
    }

    pub fn get(&'a self, name: &'static str) -> Result<Self, SpecError> {
        let value = self.optional(Self::object)?.and_then(|object| object.get(name));
        Ok(Self { parent: Some(self), name, value })
    }

    pub fn is_present(&self) -> bool {
        self.value.is_some_and(|value| !value.is_null())
    }

    pub fn optional<T>(
        &self,
        read: impl FnOnce(&Self) -> Result<T, SpecError>,
    ) -> Result<Option<T>, SpecError> {
        self.is_present().then(|| read(self)).transpose()
    }

    pub fn object(&self) -> Result<&'a Json, SpecError> {
        self.expect("an object", |value| value.is_object().then_some(value))
    }

    pub fn list(&self) -> Result<&'a Json, SpecError> {
        self.expect("a list", |value| value.is_array().then_some(value))
    }

    pub fn string(&self) -> Result<&'a str, SpecError> {
        self.expect("a string", Json::as_str)
    }

    pub fn nonempty_string(&self) -> Result<&'a str, SpecError> {
        Some(self.string()?).filter(|text| !text.is_empty()).ok_or_else(|| self.error("is empty"))
    }

    fn expect<T>(&self, what: &str, cast: fn(&'a Json) -> Option<T>) -> Result<T, SpecError> {
        match self.value.filter(|_| self.is_present()) {
            None => Err(self.error(format_args!("is missing; give {what}"))),
            Some(value) => cast(value)
                .ok_or_else(|| self.error(format_args!("must be {what}, not {}", describe(value)))),
        }
    }

    pub fn error(&self, problem: impl fmt::Display) -> SpecError {
        SpecError { field: self.path().into(), problem: problem.to_string().into() }
    }

    fn path(&self) -> String {
        match self.parent {
            Some(parent) => format!("{}.{}", parent.path(), self.name),
            None => self.name.to_owned(),
        }
    }
}

/// A value in a few words, however large it is.
pub fn describe(value: &Json) -> String {
    match value.kind() {
        Kind::Null | Kind::Bool(_) => value.to_string(),
        Kind::Number(number) => format!("the number {number}"),
        Kind::String(text) => format!("the string {}", Quoted(text)),
        Kind::Array => "a list".to_owned(),
        Kind::Object => "an object".to_owned(),
    }
}
