//! A sample, and what the server says about its kind.

use kcp_core::ObjectMeta;
use serde_json::{Map, Value, json};

use super::op::{Namespace, Side};
use super::pointer::{below, leaves};

/// Starts every name and label in a history. On the wire it is replaced by a word that is new for
/// each run, so that no run meets what another left behind, and all runs still read alike.
pub(super) const STEM: &str = "isolation-0run";
pub(super) const SCRATCH: &str = "isolation-0run-scratch";
pub(super) const NAMESPACES: &str = "/api/v1/namespaces";

/// Is in all that one side writes, and in nothing that the other writes.
pub(super) fn mark(side: Side) -> &'static str {
    ["isolation-0run-from-1", "isolation-0run-from-2"][side]
}

#[derive(Clone, Debug)]
pub(super) struct Kind {
    /// `/api/v1`, or `/apis/<group>/<version>`.
    pub(super) api: String,
    pub(super) resource: String,
    /// Of its metadata, only labels and annotations are left.
    pub(super) sample: Value,
    /// The two to write in, which are one if the server takes no other. `None` if cluster-scoped.
    pub(super) namespaces: Option<[String; 2]>,
    /// Whether the first namespace is the check's own, and so holds nobody else's objects.
    pub(super) owns_namespace: bool,
    /// Those that can be read, other than `status` and `scale`.
    pub(super) subresources: Vec<String>,
    /// Pointers to the fields in which the server lets the two sides differ.
    pub(super) free_fields: Vec<String>,
    /// Whether labels or annotations come back as they were written.
    pub(super) keeps_metadata: bool,
    pub(super) takes_finalizers: bool,
    pub(super) watches: bool,
}

impl Kind {
    /// Reads a sample, and guesses what discovery may yet correct.
    pub(super) fn of(sample: &Value, resource: Option<&str>) -> Result<Self, String> {
        let text = |pointer: &str| sample.pointer(pointer).and_then(Value::as_str);
        let word = |text: &&str| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
            text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.bytes().all(is_plain)
        };
        let api = match Vec::from_iter(text("/apiVersion").unwrap_or_default().split('/'))[..] {
            [version] if word(&version) => format!("/api/{version}"),
            [group, version] if word(&group) && word(&version) => {
                format!("/apis/{group}/{version}")
            }
            _ => return Err("a sample needs an apiVersion, such as example.com/v1".to_owned()),
        };
        let kind = text("/kind").filter(word).ok_or("a sample needs a kind, such as Widget")?;
        let namespace = text("/metadata/namespace").filter(|namespace| !namespace.is_empty());
        if let Some(bad) = namespace.into_iter().chain(resource).find(|name| !word(name)) {
            return Err(format!("the sample of {kind} cannot have {bad:?} in its URL"));
        }

        let kept = |field: &str| {
            let mut map = sample["metadata"][field].as_object().cloned().unwrap_or_default();
            map.remove(ObjectMeta::CLUSTER_ANNOTATION);
            map
        };
        let mut bare = sample.clone();
        bare["metadata"] = json!({"labels": kept("labels"), "annotations": kept("annotations")});
        Ok(Self {
            api,
            resource: resource.map_or_else(|| plural(kind), Into::into),
            sample: bare,
            namespaces: namespace.map(|namespace| [namespace.to_owned(), namespace.to_owned()]),
            owns_namespace: false,
            subresources: Vec::new(),
            free_fields: Vec::new(),
            keeps_metadata: false,
            takes_finalizers: false,
            watches: true,
        })
    }

    /// Takes what the group version's discovery document says, if it lists this kind.
    pub(super) fn discover(&mut self, document: &Value, keep_resource: bool) {
        let listed = || {
            let resources = document["resources"].as_array().into_iter().flatten();
            resources.filter_map(|entry| Some((entry["name"].as_str()?, entry)))
        };
        let Some((name, entry)) = listed().find(|(name, entry)| match keep_resource {
            true => *name == self.resource,
            false => entry["kind"] == self.sample["kind"] && !name.contains('/'),
        }) else {
            return;
        };
        self.resource = name.to_owned();
        self.namespaces = match (entry["namespaced"].as_bool(), self.namespaces.take()) {
            (Some(false), _) => None,
            (Some(true), None) => Some(["default".to_owned(), "default".to_owned()]),
            (_, given) => given,
        };
        // The last four make the server dial out.
        const SKIPPED: [&str; 6] = ["status", "scale", "proxy", "exec", "attach", "portforward"];
        self.subresources = Vec::from_iter(listed().filter_map(|(sub, entry)| {
            let sub = sub.strip_prefix(name)?.strip_prefix('/')?;
            let reads = entry["verbs"].as_array()?.iter().any(|verb| verb == "get");
            (reads && !SKIPPED.contains(&sub)).then(|| sub.to_owned())
        }));
    }

    pub(super) fn namespace(&self, namespace: Namespace) -> Option<&str> {
        self.namespaces.as_ref().map(|[first, second]| match namespace {
            Namespace::First => first.as_str(),
            Namespace::Second => second,
            Namespace::Scratch => SCRATCH,
        })
    }

    pub(super) fn collection(&self, namespace: Option<&str>) -> String {
        match namespace {
            Some(namespace) => format!("{}/namespaces/{namespace}/{}", self.api, self.resource),
            None => format!("{}/{}", self.api, self.resource),
        }
    }

    /// Pointers to the sample's whole numbers and plain words. A longer word could not be another
    /// host, path or registry.
    pub(super) fn plain_fields(&self) -> Vec<String> {
        let mut found = Vec::new();
        let own = self.sample.as_object().into_iter().flat_map(Map::iter);
        for (key, value) in
            own.filter(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&&***key))
        {
            leaves(below("", key), value, &mut |pointer, leaf| {
                let is_word =
                    |text: &str| text.chars().all(|c| c.is_alphanumeric() || " _-".contains(c));
                if leaf.is_u64() || leaf.as_str().is_some_and(is_word) {
                    found.push(pointer);
                }
            });
        }
        found
    }

    /// The sample, with each of `fields` made particular to one side.
    pub(super) fn marked(&self, fields: &[String], side: Side) -> Value {
        let mut object = self.sample.clone();
        for pointer in fields {
            match object.pointer_mut(pointer) {
                Some(Value::String(text)) => *text = format!("{text}-{}", mark(side)),
                Some(number) => {
                    *number = number.as_u64().unwrap_or(0).saturating_add(side as u64).into()
                }
                None => {}
            }
        }
        object
    }

    /// A field selector that the unchanged sample matches.
    pub(super) fn content_selector(&self) -> Option<String> {
        self.plain_fields().iter().find_map(|pointer| {
            let value = self.sample.pointer(pointer)?.as_str()?;
            let is_dotted = pointer.chars().all(|c| c.is_ascii_alphabetic() || c == '/');
            is_dotted.then(|| format!("{}={value}", pointer[1..].replace('/', ".")))
        })
    }
}

fn plural(kind: &str) -> String {
    let singular = kind.to_ascii_lowercase();
    match singular.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with(['s', 'x']) => singular + "es",
        None => singular + "s",
    }
}
