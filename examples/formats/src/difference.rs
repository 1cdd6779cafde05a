//! How one version of an object differs from another.

use kcp_core::json::Json;

use super::fields::{Branch, Fields, field_step, item_step};
use super::schema::Shape;

#[derive(Default)]
pub(super) struct Difference {
    /// The places that are new, or hold another value.
    pub(super) changed: Fields,
    pub(super) removed: Fields,
}

impl Difference {
    pub(super) fn between(old: &Json, new: &Json, shape: Shape) -> Self {
        Self::at(present(Some(old)).as_slice(), present(Some(new)).as_slice(), shape)
    }

    /// Each side has no value, one, or the items of a list that share a key, which count as one.
    fn at(old: &[&Json], new: &[&Json], shape: Shape) -> Self {
        if old == new {
            return Self::default();
        }
        let divided = [old, new].map(|values| match *values {
            [map] if map.is_object() && !shape.is_atomic() => map,
            [list] if list.is_array() && shape.apply_by().is_some() => list,
            _ => Json::NULL,
        });
        let is_replaced = !new.is_empty() && divided.contains(&Json::NULL);
        let (mut changed, mut removed) = (Branch::new(is_replaced), Branch::new(new.is_empty()));
        let mut part = |step: &str, old: &[&Json], new: &[&Json], shape| {
            let below = Self::at(old, new, shape);
            // To write a scalar over a map is to change all that the map held.
            let is_lost = is_replaced && new.is_empty();
            changed.put(step, if is_lost { &below.removed.0 } else { &below.changed.0 });
            removed.put(step, &below.removed.0);
        };
        for (name, old, new) in divided[0].join(divided[1]).filter(|(_, old, new)| old != new) {
            let (old, new) = (present(old), present(new));
            part(&field_step(name), old.as_slice(), new.as_slice(), shape.field(name));
        }
        if let Some(keys) = shape.apply_by() {
            let sides = divided.into_iter().enumerate();
            let items = sides.flat_map(|(side, list)| list.items().map(move |it| (side, it)));
            let mut items = Vec::from_iter(items.map(|(side, it)| (item_step(it, keys), side, it)));
            items.sort_by(|a, b| a.0.cmp(&b.0));
            for same in items.chunk_by(|a, b| a.0 == b.0) {
                let of =
                    |side| Vec::from_iter(same.iter().filter(|it| it.1 == side).map(|it| it.2));
                same.first().inspect(|(step, ..)| part(step, &of(0), &of(1), shape.item()));
            }
        }
        Self { changed: changed.finish(), removed: removed.finish() }
    }
}

fn present(value: Option<&Json>) -> Option<&Json> {
    value.filter(|value| !value.is_null())
}
