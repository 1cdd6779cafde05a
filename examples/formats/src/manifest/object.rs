//! One object, and where it came from.

use std::{fmt, sync::Arc};

use kcp_core::{ClusterName, ObjectMeta, Quoted};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ManifestError, slips};

/// An object with an `apiVersion` and a `kind`. Nothing else is checked until it is
/// [parsed](Self::parse), so that a kind which a program skips cannot stop it.
///
/// It displays as its file, kind and name.
#[derive(Clone)]
pub struct Object {
    file: Arc<str>,
    /// Its place among the file's objects, from 1.
    number: usize,
    value: Value,
}

impl Object {
    /// Such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].as_str().unwrap_or_default()
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    /// Such as `Deployment`.
    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    /// Whether it is of this group and kind, in any version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    /// The name; empty if it has none.
    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The namespace, if it names one.
    pub fn namespace(&self) -> Option<&str> {
        self.value["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// Puts an object that names no namespace in `default`. Call it for namespaced kinds.
    #[must_use]
    pub fn with_default_namespace(mut self) -> Self {
        if let Some(Value::Object(metadata)) = self.value.get_mut("metadata") {
            let namespace = metadata.entry("namespace").or_insert(Value::Null);
            if is_blank(namespace) {
                *namespace = "default".into();
            }
        }
        self
    }

    /// The logical cluster that its `kcp.io/cluster` annotation names, or else `root`.
    pub fn cluster(&self) -> Result<ClusterName, ManifestError> {
        let key = ObjectMeta::CLUSTER_ANNOTATION;
        let annotations = &self.value["metadata"]["annotations"];
        if !annotations.is_object() && !annotations.is_null() {
            return Err(self.error("metadata.annotations", expected("a map", annotations)));
        }
        let name = match &annotations[key] {
            Value::Null => Ok(ClusterName::root()),
            Value::String(name) => name.parse::<ClusterName>().map_err(|error| error.to_string()),
            other => Err(expected("a string", other)),
        };
        name.map_err(|cause| self.error(&format!("metadata.annotations.{key}"), cause))
    }

    /// Reads it as a `T`. The error names the file, the object and the field.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ManifestError> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let field = error.path().to_string();
            let mut cause = error.into_inner().to_string();
            let unquoted = ["boolean", "integer", "floating point"]
                .iter()
                .any(|kind| cause.starts_with(&format!("invalid type: {kind}")));
            if unquoted && cause.ends_with("a string") {
                cause.push_str("; put it in quotes");
            }
            self.error(if field == "." { "" } else { &field }, cause)
        })
    }

    /// Like [`parse`](Self::parse), for an object that must have a name.
    pub fn parse_named<T: DeserializeOwned>(&self) -> Result<T, ManifestError> {
        let parsed = self.parse()?;
        if self.name().is_empty() {
            return Err(self.error("metadata.name", "is missing"));
        }
        Ok(parsed)
    }

    /// An error about this object. `field` is a path such as `spec.URL`, or empty.
    pub fn error(&self, field: &str, cause: impl fmt::Display) -> ManifestError {
        match field {
            "" => ManifestError::new(self, cause),
            _ => ManifestError::new(self, format_args!("{field}: {cause}")),
        }
    }

    /// The object as JSON.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The object as JSON.
    pub fn into_value(self) -> Value {
        self.value
    }

    fn check_type(&self) -> Result<(), ManifestError> {
        if !self.value.is_object() {
            return Err(self.error("", expected("an object with apiVersion and kind", &self.value)));
        }
        for field in ["kind", "apiVersion"] {
            match &self.value[field] {
                value if is_blank(value) => return Err(self.error(field, "is missing")),
                Value::String(_) => {}
                other => return Err(self.error(field, expected("a string", other))),
            }
        }
        slips::check_api_version(self.api_version())
            .map_err(|why| self.error("apiVersion", why))?;
        slips::check_namespace(self.group(), self.namespace())
            .map_err(|why| self.error("metadata.namespace", why))?;
        slips::check_kind(self.group(), self.kind()).map_err(|why| self.error("kind", why))
    }

    /// Takes the items out, if this is a list. A kind such as `AllowList` may be a plain object.
    fn take_items(&mut self) -> Result<Option<Vec<Value>>, ManifestError> {
        if let Value::Array(items) = &mut self.value {
            return Ok(Some(std::mem::take(items)));
        }
        let Some(item_kind) = self.kind().strip_suffix("List").map(str::to_owned) else {
            return Ok(None);
        };
        let mut items = match self.value.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            Some(Value::Null) => Vec::new(),
            Some(other) => return Err(self.error("items", expected("a list", &other))),
            None if item_kind.is_empty() => return Err(self.error("items", "is missing")),
            None => return Ok(None),
        };
        // A server leaves the type out of a typed list's items. The bound keeps a huge word from
        // being copied into each.
        let inherited = [("kind", item_kind.as_str()), ("apiVersion", self.api_version())];
        if !item_kind.is_empty() && inherited.iter().all(|(_, word)| word.len() <= 512) {
            for item in items.iter_mut().filter_map(Value::as_object_mut) {
                for (field, word) in inherited {
                    item.entry(field).or_insert_with(|| word.into());
                }
            }
        }
        Ok(Some(items))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind: String = self.kind().chars().take(Quoted::MAX_CHARS).collect();
        let kind = if kind.is_empty() { "object" } else { &kind };
        write!(f, "{}: {kind} ", self.file)?;
        match (self.namespace(), self.name()) {
            (_, "") => write!(f, "(number {} in the file)", self.number),
            (None, name) => Quoted(name).fmt(f),
            (Some(namespace), name) => Quoted(&format!("{namespace}/{name}")).fmt(f),
        }
    }
}

/// Leaves the content out: it may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({self})")
    }
}

/// Opens lists, skips empty documents, and checks that all else is an object with a type.
pub(super) fn collect(file: &str, documents: Vec<Value>) -> Result<Vec<Object>, ManifestError> {
    let file = Arc::<str>::from(file);
    let mut objects = Vec::with_capacity(documents.len());
    let mut pending = documents;
    pending.reverse();
    while let Some(value) = pending.pop() {
        if value.is_null() || value.as_object().is_some_and(|fields| fields.is_empty()) {
            continue;
        }
        let mut object = Object { file: file.clone(), number: objects.len() + 1, value };
        match object.take_items()? {
            Some(items) => pending.extend(items.into_iter().rev()),
            None => {
                object.check_type()?;
                objects.push(object);
            }
        }
    }
    Ok(objects)
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn expected(wanted: &str, found: &Value) -> String {
    let found = match found {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    format!("expected {wanted}, found {found}")
}
