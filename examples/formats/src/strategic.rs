//! Strategic merge, the patch of a second `kubectl apply`: a merge patch in which some lists are
//! merged item by item, and fields that start with `$` give directions.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use kcp_core::Quoted;
use kcp_core::json::{Json, JsonBuf, Map};

use super::schema::{Keys, Shape};
use super::{Result, bad_request};

pub(super) fn merge(object: &Json, patch: &Json) -> Result<JsonBuf> {
    merge_field(object, patch, Shape::of(object))
}

/// What identifies an item. Of several keys, a strategic merge reads only the first.
fn id<'a>(item: &'a Json, keys: &Keys) -> Option<&'a Json> {
    match keys {
        Keys::Itself => Some(item),
        Keys::Fields(fields) => item.get(fields.first()?.0),
    }
}

/// Recursion is as deep as the patch, which its parser has bounded.
fn merge_field(target: &Json, patch: &Json, shape: Shape) -> Result<JsonBuf> {
    if !patch.is_object() {
        return Ok(patch.into());
    }
    let target = match patch["$patch"].as_str() {
        Some("delete") => return Ok(JsonBuf::default()),
        None | Some("merge") => target,
        Some("replace") => Json::NULL,
        Some(other) => return Err(bad_request(format_args!("unknown $patch {}", Quoted(other)))),
    };
    let kept = Some(&patch["$retainKeys"]).filter(|kept| kept.is_array());
    let kept = kept.map(|kept| HashSet::<_>::from_iter(kept.items().filter_map(Json::as_str)));
    let directions = patch.fields().filter(|(name, list)| is_direction(name) && list.is_array());
    let directions = directions.filter_map(|(name, list)| Some((name.split_once('/')?, list)));
    let (directions, mut fields) = (BTreeMap::from_iter(directions), Map::new());
    for (name, old, change) in target.join(patch) {
        let old = old.filter(|_| kept.as_ref().is_none_or(|kept| kept.contains(name)));
        let (shape, change) = (shape.field(name), change.filter(|_| !is_direction(name)));
        let mut field = match (change, old, shape.patch_by()) {
            (None, None, _) => continue,
            (None, Some(old), _) => Cow::Borrowed(old),
            (Some(items), _, Some(keys)) if items.is_array() => {
                Cow::Owned(merge_list(old.unwrap_or_default(), items, name, keys, shape.item())?)
            }
            (Some(change), ..) => Cow::Owned(merge_field(old.unwrap_or_default(), change, shape)?),
        };
        let keys = shape.patch_by().unwrap_or(&Keys::Itself);
        for verb in ["$deleteFromPrimitiveList", "$setElementOrder"] {
            let Some(listed) = directions.get(&(verb, name)).filter(|_| field.is_array()) else {
                continue;
            };
            let places = Places::of(listed, keys);
            let place = |item: &Json| places.first(id(item, keys)?);
            let mut items = Vec::from_iter(field.items());
            match verb {
                "$setElementOrder" => {
                    items.sort_by_cached_key(|it| place(it).unwrap_or(usize::MAX))
                }
                _ => items.retain(|item| place(item).is_none()),
            }
            field = Cow::Owned(JsonBuf::from_iter(items));
        }
        if change.is_none() || !field.is_null() {
            fields.push(name, &field);
        }
    }
    Ok(fields.into())
}

fn is_direction(name: &str) -> bool {
    matches!(name, "$patch" | "$retainKeys")
        || name.starts_with("$setElementOrder/")
        || name.starts_with("$deleteFromPrimitiveList/")
}

fn merge_list(
    list: &Json,
    changes: &Json,
    name: &str,
    keys: &Keys,
    shape: Shape,
) -> Result<JsonBuf> {
    let replaces = |item: &Json| item["$patch"] == "replace" && id(item, keys).is_none();
    let list = if changes.items().any(replaces) { Json::NULL } else { list };
    // Items may share a key, as a port does that is both TCP and UDP. They are paired off in order.
    let (mut places, mut paired, mut added) = (Places::of(list, keys), BTreeMap::new(), Vec::new());
    for change in changes.items().filter(|change| !replaces(change)) {
        let Some(id) = id(change, keys) else {
            return Err(bad_request(format_args!(
                "an item of {name} lacks the key it is merged by"
            )));
        };
        match places.first(id).filter(|&place| places.0.remove(&(id, place))) {
            Some(place) => _ = paired.insert(place, change),
            None => added.push(change),
        }
    }
    let old = list.items().enumerate().map(|(place, item)| match paired.get(&place) {
        Some(change) => merge_field(item, change, shape),
        None => Ok(item.into()),
    });
    let all = old.chain(added.into_iter().map(|change| merge_field(Json::NULL, change, shape)));
    all.filter(|item| !item.as_ref().is_ok_and(|item| item.is_null())).collect()
}

/// Where in a list each key comes.
struct Places<'a>(BTreeSet<(&'a Json, usize)>);

impl<'a> Places<'a> {
    fn of(list: &'a Json, keys: &Keys) -> Self {
        Self(list.items().zip(0..).filter_map(|(item, at)| Some((id(item, keys)?, at))).collect())
    }

    fn first(&self, id: &Json) -> Option<usize> {
        self.0.range((id, 0)..=(id, usize::MAX)).next().map(|(_, place)| *place)
    }
}
