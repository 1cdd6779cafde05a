//! Strategic merge, the patch of a second `kubectl apply`: a merge patch in which some lists are
//! merged item by item, and fields that start with `$` give directions.

use std::collections::{HashMap, HashSet, VecDeque};

use kcp_core::Quoted;
use serde_json::{Map, Value};

use super::schema::{Keys, Shape};
use super::{Result, bad_request};

pub(super) fn merge(object: &mut Value, patch: &Value) -> Result<()> {
    let shape = Shape::of(object);
    merge_field(object, patch, shape)
}

/// What identifies an item. Of several keys, a strategic merge reads only the first.
fn id(item: &Value, keys: &Keys) -> Option<String> {
    match keys {
        Keys::Itself => Some(item.to_string()),
        Keys::Fields(fields) => item.get(fields.first()?.0).map(Value::to_string),
    }
}

/// Recursion is as deep as the patch, which its parser has bounded.
fn merge_field(target: &mut Value, patch: &Value, shape: Shape) -> Result<()> {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return Ok(());
    };
    let mut fields = match (target.take(), patch["$patch"].as_str()) {
        (_, Some("delete")) => return Ok(()),
        (Value::Object(fields), None | Some("merge")) => fields,
        (_, None | Some("merge" | "replace")) => Map::new(),
        (_, Some(other)) => {
            return Err(bad_request(format_args!("unknown $patch {}", Quoted(other))));
        }
    };
    if let Some(kept) = patch["$retainKeys"].as_array() {
        let kept: HashSet<_> = kept.iter().filter_map(Value::as_str).collect();
        fields.retain(|name, _| kept.contains(name.as_str()));
    }
    for (name, change) in changes.iter().filter(|(name, _)| !is_direction(name)) {
        let mut field = fields.remove(name).unwrap_or_default();
        let shape = shape.field(name);
        match (change, shape.patch_by()) {
            (Value::Array(items), Some(keys)) => {
                field = merge_list(field, items, name, keys, shape.item())?;
            }
            _ => merge_field(&mut field, change, shape)?,
        }
        if !field.is_null() {
            fields.insert(name.clone(), field);
        }
    }
    for (direction, listed) in changes {
        if let (Some((verb, name)), Some(listed)) = (direction.split_once('/'), listed.as_array())
            && is_direction(direction)
            && let Some(Value::Array(items)) = fields.get_mut(name)
        {
            let keys = shape.field(name).patch_by().unwrap_or(&Keys::Itself);
            let places = places(listed, keys);
            let place = |item: &Value| places.get(&id(item, keys)?)?.front().copied();
            match verb {
                "$deleteFromPrimitiveList" => items.retain(|item| place(item).is_none()),
                "$setElementOrder" => {
                    items.sort_by_cached_key(|it| place(it).unwrap_or(usize::MAX))
                }
                _ => {}
            }
        }
    }
    *target = fields.into();
    Ok(())
}

fn is_direction(name: &str) -> bool {
    matches!(name, "$patch" | "$retainKeys")
        || name.starts_with("$setElementOrder/")
        || name.starts_with("$deleteFromPrimitiveList/")
}

fn merge_list(
    list: Value,
    changes: &[Value],
    name: &str,
    keys: &Keys,
    shape: Shape,
) -> Result<Value> {
    let replaces = |item: &Value| item["$patch"] == "replace" && id(item, keys).is_none();
    let mut items = match list {
        Value::Array(items) if !changes.iter().any(replaces) => items,
        _ => Vec::new(),
    };
    // Items may share a key, as a port does that is both TCP and UDP. They are paired off in order.
    let mut places = places(&items, keys);
    for change in changes.iter().filter(|change| !replaces(change)) {
        let Some(id) = id(change, keys) else {
            return Err(bad_request(format_args!(
                "an item of {name} lacks the key it is merged by"
            )));
        };
        match places.get_mut(&id).and_then(|places| items.get_mut(places.pop_front()?)) {
            Some(item) => merge_field(item, change, shape)?,
            None => {
                let mut item = Value::Null;
                merge_field(&mut item, change, shape)?;
                items.push(item);
            }
        }
    }
    items.retain(|item| !item.is_null());
    Ok(items.into())
}

/// Where each key comes.
fn places(items: &[Value], keys: &Keys) -> HashMap<String, VecDeque<usize>> {
    let mut places = HashMap::<_, VecDeque<_>>::new();
    for (place, item) in items.iter().enumerate() {
        if let Some(id) = id(item, keys) {
            places.entry(id).or_default().push_back(place);
        }
    }
    places
}
