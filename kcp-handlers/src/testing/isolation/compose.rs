//! Turns an operation into a request, with what its caller has learnt so far.

use std::collections::BTreeMap;

use http::Method;
use kcp_core::ObjectMeta;
use serde_json::{Value, json};

use super::kind::{Kind, NAMESPACES, SCRATCH, STEM, mark};
use super::op::{Op, Opt, Side, Verb};
use super::wire::{Call, JSON, Party};

pub(super) const FINALIZER: &str = "isolation.example.com/hold";
pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";
/// On the wire, its last part is new for each run too.
pub(super) const SHARED_UID: &str = "15014710-0000-4000-8000-000000000000";

/// What one caller has learnt from the answers to its writes.
#[derive(Default)]
pub(super) struct Memory {
    /// Each object's `resourceVersion` and `uid`, by its path.
    objects: BTreeMap<String, [Value; 2]>,
    first_version: Option<String>,
    last_version: Option<String>,
}

impl Memory {
    pub(super) fn learn(&mut self, path: String, metadata: &Value) {
        let Some(version) = metadata["resourceVersion"].as_str() else { return };
        self.first_version.get_or_insert_with(|| version.to_owned());
        self.last_version = Some(version.to_owned());
        self.objects.insert(path, [version.into(), metadata["uid"].clone()]);
    }
}

pub(super) struct Composer<'a> {
    pub(super) kind: &'a Kind,
    pub(super) side: Side,
    pub(super) party: &'a Party,
    pub(super) other: &'a Party,
    pub(super) memory: &'a Memory,
    pub(super) op: &'a Op,
}

/// The name of the object that `letter` stands for.
pub(super) fn name(letter: char) -> String {
    format!("{STEM}-{letter}")
}

impl Composer<'_> {
    fn namespace(&self) -> Option<&str> {
        self.kind.namespace(self.op.namespace)
    }

    pub(super) fn collection(&self) -> String {
        self.kind.collection(self.namespace().filter(|_| !self.op.has(Opt::AllNamespaces)))
    }

    pub(super) fn path(&self, letter: char) -> String {
        format!("{}/{}", self.collection(), name(letter))
    }

    /// The request, which for a list is for the page after `token`.
    pub(super) fn call(&self, token: Option<&str>) -> Call {
        let Self { kind, op, party, .. } = self;
        let subresource = op.options.iter().find_map(|option| match option {
            Opt::Status => Some("status"),
            Opt::Scale => Some("scale"),
            Opt::Subresource(at) => kind.subresources.get(*at).map(String::as_str),
            _ => None,
        });
        let object = match subresource {
            Some(subresource) => format!("{}/{subresource}", self.path(op.name)),
            None => self.path(op.name),
        };
        let (method, mut path) = match op.verb {
            Verb::Get | Verb::Pause => (Method::GET, object),
            Verb::List | Verb::Watch => (Method::GET, self.collection()),
            Verb::Create => (Method::POST, self.collection()),
            Verb::Update => (Method::PUT, object),
            Verb::MergePatch | Verb::JsonPatch | Verb::StrategicPatch | Verb::Apply => {
                (Method::PATCH, object)
            }
            Verb::Delete => (Method::DELETE, object),
            Verb::DeleteCollection => (Method::DELETE, self.collection()),
            Verb::CreateNamespace => (Method::POST, NAMESPACES.to_owned()),
            Verb::GetNamespace => (Method::GET, format!("{NAMESPACES}/{SCRATCH}")),
            Verb::DeleteNamespace => (Method::DELETE, format!("{NAMESPACES}/{SCRATCH}")),
            Verb::Discover(path) => (Method::GET, path.to_owned()),
        };
        if op.has(Opt::LegacyPath) {
            path.insert_str(kind.api.len(), "/watch");
        }
        let query = self.query(token);
        if !query.is_empty() {
            path = format!("{path}?{query}");
        }
        let mut call = Call { accept: self.accept(), ..Call::new(method, party, &path) };
        if op.has(Opt::AllWorkspaces) {
            call.uri = format!("/clusters/*{path}");
        }
        match self.body(subresource) {
            Some((content_type, body)) => call.with_body(content_type, &body),
            None => call,
        }
    }

    fn accept(&self) -> &'static str {
        let op = self.op;
        if op.has(Opt::Table) || op.has(Opt::TableOfObjects) {
            "application/json;as=Table;v=v1;g=meta.k8s.io"
        } else if op.has(Opt::Metadata) && op.verb == Verb::List {
            "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"
        } else if op.has(Opt::Metadata) {
            "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io"
        } else {
            JSON
        }
    }

    /// Every selector matches a red object that is the unchanged sample, so one can end any watch.
    fn query(&self, token: Option<&str>) -> String {
        let Self { op, memory, .. } = self;
        let (mut labels, mut fields) = (Vec::new(), Vec::new());
        let mut pairs = BTreeMap::new();
        for option in &op.options {
            match option {
                Opt::LabelEquals => labels.push(format!("{STEM}=red")),
                Opt::LabelDiffers => labels.push(format!("{STEM}!=green")),
                Opt::LabelIn => labels.push(format!("{STEM} in (blue,red)")),
                Opt::LabelNotIn => labels.push(format!("{STEM} notin (green,grey)")),
                Opt::LabelExists => labels.push(STEM.to_owned()),
                Opt::LabelAbsent => labels.push(format!("!{STEM}-absent")),
                Opt::FieldName => fields.push(format!("metadata.name={}", name(op.name))),
                Opt::FieldOtherName => fields.push(format!("metadata.name!={}", name('b'))),
                Opt::FieldNamespace => {
                    fields.extend(self.namespace().map(|at| format!("metadata.namespace={at}")));
                }
                Opt::FieldContent => fields.extend(self.kind.content_selector()),
                Opt::TableOfObjects => pairs.extend([("includeObject", "Object")]),
                Opt::Limit | Opt::ForeignContinue => pairs.extend([("limit", "1")]),
                Opt::Bookmarks => pairs.extend([("allowWatchBookmarks", "true")]),
                Opt::InitialEvents => pairs.extend([
                    ("sendInitialEvents", "true"),
                    ("resourceVersionMatch", "NotOlderThan"),
                    ("allowWatchBookmarks", "true"),
                ]),
                Opt::DryRun => pairs.extend([("dryRun", "All")]),
                Opt::Force => pairs.extend([("force", "true")]),
                _ => {}
            }
        }
        let (first, last) = (memory.first_version.as_deref(), memory.last_version.as_deref());
        let (version, matching) = match op.verb {
            _ if token.is_some() => (None, None),
            _ if op.has(Opt::AnyVersion) => (Some("0"), None),
            Verb::Watch if op.has(Opt::SinceVersion) => (first, None),
            _ if op.has(Opt::SinceVersion) => (last, Some("NotOlderThan")),
            _ if op.has(Opt::ExactVersion) => (last, Some("Exact")),
            _ => (None, None),
        };
        let (labels, fields) = (labels.join(","), fields.join(","));
        // With `force`, both sides apply under one name.
        let manager = if op.has(Opt::Force) { STEM } else { mark(self.side) };
        let more = [
            ("resourceVersion", version),
            ("resourceVersionMatch", version.and(matching)),
            ("continue", token),
            ("labelSelector", Some(&*labels).filter(|text| !text.is_empty())),
            ("fieldSelector", Some(&*fields).filter(|text| !text.is_empty())),
            ("fieldManager", (op.verb == Verb::Apply).then_some(manager)),
            ("watch", (op.verb == Verb::Watch && !op.has(Opt::LegacyPath)).then_some("true")),
        ];
        pairs.extend(more.into_iter().filter_map(|(key, value)| Some((key, value?))));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    fn body(&self, subresource: Option<&str>) -> Option<(&'static str, Value)> {
        Some(match self.op.verb {
            Verb::Create | Verb::Update => (JSON, self.object()),
            Verb::MergePatch if subresource == Some("scale") => {
                (MERGE_PATCH, json!({"spec": {"replicas": self.side + 2}}))
            }
            Verb::MergePatch => (MERGE_PATCH, self.object()),
            Verb::StrategicPatch => ("application/strategic-merge-patch+json", self.object()),
            Verb::Apply => ("application/apply-patch+yaml", self.object()),
            Verb::JsonPatch => {
                let labels = &self.object()["metadata"]["labels"];
                let patch = json!([{"op": "add", "path": "/metadata/labels", "value": labels}]);
                ("application/json-patch+json", patch)
            }
            Verb::Delete => {
                let [version, uid] = self.precondition()?;
                let preconditions = json!({"resourceVersion": version, "uid": uid});
                let mut options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions});
                // kube-apiserver reads the query only of a delete that has no body.
                if self.op.has(Opt::DryRun) {
                    options["dryRun"] = json!(["All"]);
                }
                (JSON, options)
            }
            Verb::CreateNamespace => {
                let metadata = json!({"name": SCRATCH, "labels": {STEM: mark(self.side)}});
                (JSON, json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
            }
            _ => return None,
        })
    }

    fn precondition(&self) -> Option<&[Value; 2]> {
        self.memory.objects.get(&self.path(self.op.name)).filter(|_| self.op.has(Opt::Precondition))
    }

    pub(super) fn object(&self) -> Value {
        let Self { kind, op, other, .. } = self;
        let mark = mark(self.side);
        let fields = if op.has(Opt::SameContent) { &[] } else { &kind.free_fields[..] };
        let mut object = kind.marked(fields, self.side);
        if op.has(Opt::Status) && object.get("status").is_none() {
            object["status"] = json!({"conditions": [{
                "type": "Checked",
                "status": "True",
                "reason": "Checked",
                "message": mark,
                "lastTransitionTime": "2020-01-01T00:00:00Z",
            }]});
        }

        let metadata = &mut object["metadata"];
        match op.has(Opt::GenerateName) {
            true => metadata["generateName"] = format!("{STEM}-g-").into(),
            false => metadata["name"] = name(op.name).into(),
        }
        if let Some(namespace) = self.namespace() {
            metadata["namespace"] = namespace.into();
        }
        metadata["labels"][STEM] = op.colour.into();
        metadata["labels"][format!("{STEM}-mark")] = mark.into();
        // A key that the next write leaves out, for an apply to remove.
        metadata["annotations"][format!("{STEM}-{}", op.colour)] = mark.into();
        if let Some([version, _]) = self.precondition() {
            metadata["resourceVersion"] = version.clone();
        }
        for option in &op.options {
            match option {
                Opt::SameUid => metadata["uid"] = SHARED_UID.into(),
                Opt::Finalizer if op.verb == Verb::Create => {
                    metadata["finalizers"] = json!([FINALIZER])
                }
                Opt::Finalizer => metadata["finalizers"] = Value::Null,
                Opt::ForeignCluster => {
                    let cluster = other.cluster.as_deref().unwrap_or(other.path.as_str());
                    metadata["annotations"][ObjectMeta::CLUSTER_ANNOTATION] = cluster.into();
                }
                Opt::Owner => {
                    let Some([_, uid]) = self.memory.objects.get(&self.path('a')) else { continue };
                    metadata["ownerReferences"] = json!([{
                        "apiVersion": kind.sample["apiVersion"],
                        "kind": kind.sample["kind"],
                        "name": name('a'),
                        "uid": uid,
                    }]);
                }
                _ => {}
            }
        }
        object
    }
}
