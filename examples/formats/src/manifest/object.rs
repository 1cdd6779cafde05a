//! One object, and where it came from.

use std::{fmt, sync::Arc};

use kcp_core::json::{Json, JsonBuf, Kind};
use kcp_core::{ClusterName, ObjectMeta, Quoted};
use serde::de::DeserializeOwned;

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
    value: JsonBuf,
}

impl Object {
    /// Such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].text()
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    /// Such as `Deployment`.
    pub fn kind(&self) -> &str {
        self.value["kind"].text()
    }

    /// Whether it is of this group and kind, in any version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    /// The name; empty if it has none.
    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].text()
    }

    /// The namespace, if it names one.
    pub fn namespace(&self) -> Option<&str> {
        self.value["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// Puts an object that names no namespace in `default`. Call it for namespaced kinds.
    #[must_use]
    pub fn with_default_namespace(mut self) -> Self {
        if self.value["metadata"].is_object() && is_blank(&self.value["metadata"]["namespace"]) {
            self.value.set(&["metadata", "namespace"], "default");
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
        let name = match annotations[key].kind() {
            Kind::Null => Ok(ClusterName::root()),
            Kind::String(name) => name.parse::<ClusterName>().map_err(|error| error.to_string()),
            _ => Err(expected("a string", &annotations[key])),
        };
        name.map_err(|cause| self.error(&format!("metadata.annotations.{key}"), cause))
    }

    /// Reads it as a `T`. The error names the file, the object and the field.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ManifestError> {
        serde_path_to_error::deserialize(&*self.value).map_err(|error| {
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
    pub fn json(&self) -> &Json {
        &self.value
    }

    /// The object as a tree.
    pub fn into_value(self) -> serde_json::Value {
        self.value.to_value()
    }

    fn checked(self) -> Result<Self, ManifestError> {
        if !self.value.is_object() {
            return Err(self.error("", expected("an object with apiVersion and kind", &self.value)));
        }
        for field in ["kind", "apiVersion"] {
            match &self.value[field] {
                value if is_blank(value) => return Err(self.error(field, "is missing")),
                value if value.is_string() => {}
                other => return Err(self.error(field, expected("a string", other))),
            }
        }
        slips::check_api_version(self.api_version())
            .map_err(|why| self.error("apiVersion", why))?;
        slips::check_namespace(self.group(), self.namespace())
            .map_err(|why| self.error("metadata.namespace", why))?;
        slips::check_kind(self.group(), self.kind()).map_err(|why| self.error("kind", why))?;
        Ok(self)
    }

    /// The items, if this is a list. A kind such as `AllowList` may be a plain object.
    fn items(&self) -> Result<Option<Vec<JsonBuf>>, ManifestError> {
        let (items, item_kind) = match (self.kind().strip_suffix("List"), self.value.get("items")) {
            _ if self.value.is_array() => (&*self.value, ""),
            (Some(kind), Some(items)) if items.is_array() || items.is_null() => (items, kind),
            (Some(_), Some(other)) => return Err(self.error("items", expected("a list", other))),
            (Some(""), None) => return Err(self.error("items", "is missing")),
            _ => return Ok(None),
        };
        // A server leaves the type out of a typed list's items. The bound keeps a huge word from
        // being copied into each.
        let inherited = [("kind", item_kind), ("apiVersion", self.api_version())];
        let inherits = !item_kind.is_empty() && inherited.iter().all(|(_, word)| word.len() <= 512);
        let typed = |item: &Json| {
            let mut typed = item.to_owned();
            let lacks =
                |(field, _): &(&str, _)| inherits && item.is_object() && item.get(field).is_none();
            inherited.into_iter().filter(lacks).for_each(|(field, word)| typed.set(&[field], word));
            typed
        };
        Ok(Some(items.items().map(typed).collect()))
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
pub(super) fn collect(file: &str, documents: Vec<JsonBuf>) -> Result<Vec<Object>, ManifestError> {
    let (file, mut objects) = (Arc::<str>::from(file), Vec::with_capacity(documents.len()));
    let mut pending = documents;
    pending.reverse();
    while let Some(value) = pending.pop() {
        if is_nothing(&value) {
            continue;
        }
        let object = Object { file: file.clone(), number: objects.len() + 1, value };
        match object.items()? {
            Some(items) => pending.extend(items.into_iter().rev()),
            None => objects.push(object.checked()?),
        }
    }
    Ok(objects)
}

/// The only document, which is not opened if it is a list.
pub(super) fn only(file: &str, mut documents: Vec<JsonBuf>) -> Result<JsonBuf, ManifestError> {
    documents.retain(|document| !is_nothing(document));
    let [value] =
        documents.try_into().map_err(|_| ManifestError::new(file, "must be one object"))?;
    Ok(Object { file: file.into(), number: 1, value }.checked()?.value)
}

pub(super) fn is_nothing(document: &Json) -> bool {
    document.is_null() || document == Json::EMPTY_MAP
}

fn is_blank(value: &Json) -> bool {
    value.is_null() || value == ""
}

fn expected(wanted: &str, found: &Json) -> String {
    let found = match found.kind() {
        Kind::Null => "nothing",
        Kind::Bool(_) => "a boolean",
        Kind::Number(_) => "a number",
        Kind::String(_) => "text",
        Kind::Array => "a list",
        Kind::Object => "a map",
    };
    format!("expected {wanted}, found {found}")
}
