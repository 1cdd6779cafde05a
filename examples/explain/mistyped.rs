//! Finds a field of the wrong type, such as `replicas: "3"`. A server would refuse its object, and a
//! built-in column reads it as absent.

use std::{collections::HashSet, time::UNIX_EPOCH};

use kcp_formats::manifest::{ManifestError, Object};
use kcp_handlers::table::{IncludeObject, Printer, TableOptions};
use serde_json::{Value, json};

/// The columns have no schema, so they are tried: a field has the wrong type if no other value of
/// its own type changes the row, and one of another type does. Each place is tried once for each type.
pub fn check(printer: &Printer, objects: &[Object]) -> Result<(), ManifestError> {
    let options = TableOptions::new(UNIX_EPOCH).with_include_object(IncludeObject::None);
    let row = |object: &Value| printer.convert(object, options).ok().map(|table| table.rows);
    let mut tried = HashSet::new();
    for object in objects {
        let (value, mut places) = (object.json().to_value(), Vec::new());
        for part in ["spec", "status"] {
            scalars(&value[part], [part.into(), format!("/{part}")], &mut tried, &mut places);
        }
        let mut copy = if places.is_empty() { continue } else { value.clone() };
        let shown = row(&copy);
        for (pointer, own) in places {
            let mut changes_row = |other: &Value| {
                let put = |copy: &mut Value, it: &Value| {
                    copy.pointer_mut(&pointer).map(|place| place.clone_from(it))
                };
                put(&mut copy, other);
                let changed = row(&copy) != shown;
                put(&mut copy, own);
                changed
            };
            let samples = [
                ("text", json!(["7x", ""])),
                ("a whole number", json!([7, 8])),
                ("true or false", json!([true, false])),
            ];
            let counting = samples.iter().filter(|(_, values)| {
                values.as_array().into_iter().flatten().any(&mut changes_row)
            });
            if let [(wanted, values)] = Vec::from_iter(counting)[..]
                && type_of(&values[0]) != type_of(own)
            {
                return Err(object.error(
                    &pointer[1..].replace('/', "."),
                    format_args!("must be {wanted}, not {own}"),
                ));
            }
        }
    }
    Ok(())
}

fn type_of(value: &Value) -> (bool, bool, bool) {
    (value.is_string(), value.is_boolean(), value.is_i64())
}

/// A kind's columns read a few dozen places. This bounds the tries for an object with keys of its own.
const MAX_PLACES: usize = 2000;

fn scalars<'a>(
    value: &'a Value,
    [shape, pointer]: [String; 2],
    tried: &mut HashSet<(String, (bool, bool, bool))>,
    found: &mut Vec<(String, &'a Value)>,
) {
    match value {
        _ if tried.len() >= MAX_PLACES => {}
        Value::Null => {}
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| {
            scalars(item, [shape.clone(), format!("{pointer}/{at}")], tried, found);
        }),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            scalars(field, [format!("{shape}.{key}"), format!("{pointer}/{key}")], tried, found);
        }),
        _ => found.extend(tried.insert((shape, type_of(value))).then_some((pointer, value))),
    }
}
