//! Reads a spec field by field.
//!
//! Derived deserializers would not do: their errors repeat a tenant's text unescaped and at any
//! length, and they take a list for an object. These messages end up in statuses and on terminals.

use std::{fmt, sync::Arc};

use kcp_core::{Quoted, wire::UnknownFields};
use serde_json::Value;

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
    value: Option<&'a Value>,
}

impl<'a> Field<'a> {
    pub fn spec(fields: &'a UnknownFields) -> Self {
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

    pub fn object(&self) -> Result<&'a UnknownFields, SpecError> {
        self.expect("an object", Value::as_object)
    }

    pub fn list(&self) -> Result<&'a Vec<Value>, SpecError> {
        self.expect("a list", Value::as_array)
    }

    pub fn string(&self) -> Result<&'a str, SpecError> {
        self.expect("a string", Value::as_str)
    }

    pub fn nonempty_string(&self) -> Result<&'a str, SpecError> {
        Some(self.string()?).filter(|text| !text.is_empty()).ok_or_else(|| self.error("is empty"))
    }

    fn expect<T>(&self, what: &str, cast: fn(&'a Value) -> Option<T>) -> Result<T, SpecError> {
        match self.value {
            None | Some(Value::Null) => Err(self.error(format_args!("is missing; give {what}"))),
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
pub fn describe(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(_) => value.to_string(),
        Value::Number(number) => format!("the number {number}"),
        Value::String(text) => format!("the string {}", Quoted(text)),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
    }
}
