//! To and from Rust's own values, serde_json's, and text.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Number, Value};

use super::packed::{FALSE, NUMBER, STRING, TRUE};
use super::{Json, JsonBuf, Kind};

impl Json {
    /// The same as a tree, which may take 80 times the memory.
    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// Its text, with no white space.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.size());
        // Every key is a string, and memory takes every write.
        let _ = serde_json::to_writer(&mut text, self);
        text
    }

    /// A number as the first of `u64`, `i64` and `f64` that holds it.
    pub(super) fn number(&self) -> Number {
        let whole = self.as_u64().map(Number::from).or_else(|| self.as_i64().map(Number::from));
        whole.or_else(|| Number::from_f64(self.as_f64()?)).unwrap_or_else(|| 0.into())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.kind() {
            Kind::Null => to.serialize_unit(),
            Kind::Bool(flag) => to.serialize_bool(flag),
            Kind::Number(_) => self.number().serialize(to),
            Kind::String(text) => to.serialize_str(text),
            Kind::Array => to.collect_seq(self.items()),
            Kind::Object => to.collect_map(self.fields()),
        }
    }
}

impl Serialize for JsonBuf {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(to)
    }
}

impl From<&Json> for JsonBuf {
    fn from(value: &Json) -> Self {
        value.to_owned()
    }
}

impl From<&Value> for JsonBuf {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::default(),
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => Self::scalar(NUMBER, &number.to_string()),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => items.iter().map(Self::from).collect(),
            Value::Object(fields) => fields.iter().map(|(key, it)| (key, Self::from(it))).collect(),
        }
    }
}

impl From<Value> for JsonBuf {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}

impl From<bool> for JsonBuf {
    fn from(flag: bool) -> Self {
        Self::scalar(if flag { TRUE } else { FALSE }, "")
    }
}

impl From<i64> for JsonBuf {
    fn from(number: i64) -> Self {
        Self::scalar(NUMBER, &number.to_string())
    }
}

impl From<&str> for JsonBuf {
    fn from(text: &str) -> Self {
        Self::scalar(STRING, text)
    }
}

impl From<String> for JsonBuf {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl<T: Into<Self>> From<Option<T>> for JsonBuf {
    fn from(value: Option<T>) -> Self {
        value.map(Into::into).unwrap_or_default()
    }
}

/// Whether a value equals one of another type, given as `|value, other|`.
macro_rules! equals {
    ($($other:ty: $is_equal:expr;)*) => {$(
        impl PartialEq<$other> for Json {
            fn eq(&self, other: &$other) -> bool {
                let is_equal: fn(&Json, &$other) -> bool = $is_equal;
                is_equal(self, other)
            }
        }

        impl PartialEq<$other> for JsonBuf {
            fn eq(&self, other: &$other) -> bool {
                **self == *other
            }
        }
    )*};
}

equals! {
    bool: |it, flag| it.as_bool() == Some(*flag);
    i64: |it, number| it.as_i64() == Some(*number);
    str: |it, text| it.as_str() == Some(text);
    &str: |it, text| it.as_str() == Some(text);
    String: |it, text| it.as_str() == Some(text);
    Value: |it, value| *it == *JsonBuf::from(value);
}

/// Both show the text.
macro_rules! shown {
    ($($trait:ident for $type:ty),*) => {$(
        impl fmt::$trait for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&String::from_utf8_lossy(&self.to_vec()))
            }
        }
    )*};
}

shown!(Display for Json, Debug for Json, Display for JsonBuf, Debug for JsonBuf);
