//! JSON pointers.

use serde_json::Value;

/// The JSON pointer to `key` of the object at `pointer`.
pub(super) fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Visits each value that holds no other, with its pointer.
pub(super) fn leaves(pointer: String, value: &Value, visit: &mut impl FnMut(String, &Value)) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| leaves(below(&pointer, key), field, visit));
        }
        Value::Array(items) => {
            (items.iter().enumerate())
                .for_each(|(at, item)| leaves(format!("{pointer}/{at}"), item, visit));
        }
        leaf => visit(pointer, leaf),
    }
}
