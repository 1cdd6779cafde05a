//! An object in a form that always decodes. kube-rs decodes a list as a whole, so one tenant's bad
//! object would otherwise fail every tenant's list.

use std::{borrow::Cow, cell::Cell, fmt};

use kube::api::ObjectMeta;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Kubernetes stores objects nested 10,000 deep, and serde_json gives up on a document at 128.
pub(super) const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub(super) struct Raw {
    pub(super) object: Value,
    /// Whether anything below [`MAX_DEPTH`] was left out.
    pub(super) too_deep: bool,
    /// Holds only the resource version, which is all that the watcher reads.
    metadata: ObjectMeta,
}

impl kube::Resource for Raw {
    /// The collection's path.
    type DynamicType = String;
    type Scope = kube::core::DynamicResourceScope;

    fn url_path(path: &String, _: Option<&str>) -> String {
        path.clone()
    }

    fn kind(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn group(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn version(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn plural(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let too_deep = Cell::new(false);
        let object = Pruned { depth: 0, too_deep: &too_deep }.deserialize(deserializer)?;
        let resource_version = object["metadata"]["resourceVersion"].as_str().map(Into::into);
        let metadata = ObjectMeta { resource_version, ..ObjectMeta::default() };
        Ok(Self { object, too_deep: too_deep.get(), metadata })
    }
}

/// Reads a [`Value`], and skips what is too deep, which serde_json does without recursion.
#[derive(Clone, Copy)]
struct Pruned<'a> {
    depth: usize,
    too_deep: &'a Cell<bool>,
}

impl<'de> DeserializeSeed<'de> for Pruned<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MAX_DEPTH {
            self.too_deep.set(true);
            return IgnoredAny::deserialize(deserializer).map(|_| Value::Null);
        }
        deserializer.deserialize_any(Self { depth: self.depth + 1, ..self })
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Pruned<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = fields.next_key()? {
            object.insert(key, fields.next_value_seed(self)?);
        }
        Ok(object.into())
    }
}
