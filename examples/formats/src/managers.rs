//! `metadata.managedFields`: who last set each field of an object.

use std::{collections::BTreeMap, fmt};

use http::StatusCode;
use kcp_core::api::Extent;
use kcp_core::json::{Json, JsonBuf};
use kcp_core::{ObjectMeta, Quoted};
use serde_json::json;

use super::difference::Difference;
use super::fields::{Fields, field_step};
use super::schema::Shape;
use super::{Result, failure};

const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];

const MAX_NAME: usize = 128;

/// As in Kubernetes, which folds the oldest of any more into one.
const MAX_UPDATERS: usize = 10;

/// The fields of `metadata` that nobody manages.
const UNMANAGED: [&str; 8] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "name",
    "namespace",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Who writes, through what, and when.
#[derive(Clone, Copy, Debug)]
pub struct Writer<'a> {
    /// From [`manager_name`].
    pub manager: &'a str,
    /// Such as `status` or `scale`.
    pub subresource: Option<&'a str>,
    /// Whether the kind's `status` is written only through its subresource.
    pub has_status: bool,
    /// Now, in RFC 3339.
    pub time: &'a str,
}

impl Writer<'_> {
    /// Leaves only what this write can own.
    pub(super) fn narrow(&self, fields: &mut Fields) {
        const ANNOTATIONS: [&str; 2] = ["f:metadata", "f:annotations"];
        UNMANAGED.iter().for_each(|name| _ = fields.cut(&["f:metadata", &field_step(name)]));
        let cluster = field_step(ObjectMeta::CLUSTER_ANNOTATION);
        // The server wrote that one, and perhaps the map for it.
        if fields.cut(&[ANNOTATIONS[0], ANNOTATIONS[1], &cluster])
            && fields.0.at(&ANNOTATIONS).fields().count() == 1
        {
            fields.mark(&ANNOTATIONS, false);
        }
        fields.mark(&["f:metadata"], false);
        fields.mark(&[], false);
        fields.cut(&["f:apiVersion"]);
        fields.cut(&["f:kind"]);
        if self.subresource == Some("status") {
            let all = std::mem::take(&mut fields.0);
            fields.0.set(&["f:status"], &all["f:status"]);
        } else if self.has_status {
            fields.cut(&["f:status"]);
        }
    }

    pub(super) fn difference(&self, old: &Json, new: &Json) -> Difference {
        let mut difference = Difference::between(old, new, Shape::of(new));
        self.narrow(&mut difference.changed);
        self.narrow(&mut difference.removed);
        difference
    }

    pub(super) fn as_manager(&self, operation: Operation) -> Manager {
        let subresource = self.subresource.unwrap_or_default().into();
        Manager { name: self.manager.into(), operation, subresource }
    }
}

/// The `fieldManager` parameter, or else the program that `User-Agent` names.
pub fn manager_name<'a>(field_manager: Option<&'a str>, user_agent: &'a str) -> Result<&'a str> {
    match field_manager.filter(|name| !name.is_empty()) {
        Some(name) if name.len() > MAX_NAME || name.contains(char::is_control) => {
            let message = format_args!("fieldManager must be at most {MAX_NAME} printable bytes");
            Err(failure(StatusCode::UNPROCESSABLE_ENTITY, message))
        }
        Some(name) => Ok(name),
        None => {
            let program = user_agent.split(|c: char| c == '/' || c.is_control()).next();
            let program = program.filter(|program| !program.is_empty()).unwrap_or("unknown");
            Ok(program.get(..program.floor_char_boundary(MAX_NAME)).unwrap_or(program))
        }
    }
}

/// Gives the fields that a write changed to its writer. Call it for every write but an apply, once
/// `new` has its defaults. `old` is `None` for a creation.
///
/// As in Kubernetes, a client may send other `managedFields`, or `[{}]` to clear them, and an object
/// that has none gets none until it is applied.
pub fn record_update(old: Option<&Json>, new: &mut JsonBuf, writer: &Writer<'_>) {
    let sent = take_managed_fields(new);
    let stored = || Managers::parse(&old?["metadata"]["managedFields"]);
    let mut managers = match writer.subresource {
        None if sent == json!([{}]) => Some(Managers::default()),
        None => Managers::parse(&sent).filter(|sent| !sent.0.is_empty()).or_else(stored),
        Some(_) => stored(),
    }
    .unwrap_or_default();
    if old.is_some() && managers.0.is_empty() {
        return;
    }
    managers.update(old.unwrap_or(Json::NULL), new, writer);
    drop(sent);
    // Kubernetes too would rather lose the record than refuse the write.
    let _ = managers.write(new);
}

/// Whether a write changes nothing but the times in `managedFields`, and so need not be stored.
///
/// An apply cannot tell: what it adds, such as a Secret's `stringData`, the server may take out again.
pub fn is_unchanged(old: &Json, new: &Json) -> bool {
    fn same_but(key: &str, old: &Json, new: &Json) -> bool {
        let is_same = |(own, old, new)| own == key || old == new;
        old == new || (old.is_object() && new.is_object() && old.join(new).all(is_same))
    }
    let owners = |metadata: &Json| {
        let managers = Managers::parse(&metadata["managedFields"])?.0.into_iter();
        Some(managers.map(|(manager, entry)| (manager, entry.fields)).collect::<Vec<_>>())
    };
    same_but("metadata", old, new) && {
        let (old, new) = (&old["metadata"], &new["metadata"]);
        old == new || (same_but("managedFields", old, new) && owners(old) == owners(new))
    }
}

pub(super) fn take_managed_fields(object: &mut JsonBuf) -> JsonBuf {
    let taken = object.at(MANAGED_FIELDS).to_owned();
    object.remove(MANAGED_FIELDS);
    taken
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Apply,
    Update,
}

/// One name is several managers if it writes in several ways.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Manager {
    pub(super) name: String,
    pub(super) operation: Operation,
    subresource: String,
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Quoted(&self.name).fmt(f)?;
        match self.subresource.as_str() {
            "" => Ok(()),
            subresource => write!(f, " with subresource {}", Quoted(subresource)),
        }
    }
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) time: Option<String>,
    pub(super) fields: Fields,
}

/// A kind is served in one version, so all entries are of the object's own.
#[derive(Default)]
pub(super) struct Managers(pub(super) BTreeMap<Manager, Entry>);

impl Managers {
    /// `None` unless `list` is a valid `managedFields`.
    pub(super) fn parse(list: &Json) -> Option<Self> {
        let mut entries = BTreeMap::<_, (_, Vec<_>)>::new();
        for entry in list.is_array().then(|| list.items())? {
            let text = |field: &str| entry[field].text().to_owned();
            let operation = match entry["operation"].as_str()? {
                "Apply" => Operation::Apply,
                "Update" => Operation::Update,
                _ => return None,
            };
            let manager =
                Manager { name: text("manager"), operation, subresource: text("subresource") };
            let (time, sets) = entries.entry(manager).or_default();
            *time = entry["time"].as_str().map(Into::into);
            sets.push(Fields::from_json(&entry["fieldsV1"])?);
        }
        let entries = entries.into_iter().map(|(manager, (time, sets))| {
            let mut fields = Fields::union_of(&Vec::from_iter(&sets));
            fields.mark(&[], false);
            (manager, Entry { time, fields })
        });
        Some(Self(entries.collect()))
    }

    /// Takes `fields` from every manager, and gives what each lost.
    pub(super) fn take(&mut self, fields: &Fields) -> Vec<Fields> {
        fields.take_from(&mut Vec::from_iter(self.0.values_mut().map(|entry| &mut entry.fields)))
    }

    pub(super) fn update(&mut self, old: &Json, new: &Json, writer: &Writer<'_>) {
        let Difference { changed, removed } = writer.difference(old, new);
        self.take(&changed);
        self.take(&removed);
        let changed = if removed.is_empty() { changed } else { changed.minus(&removed) };
        if !changed.is_empty() {
            let own = self.0.entry(writer.as_manager(Operation::Update)).or_default();
            own.time = Some(writer.time.into());
            own.fields = if own.fields.is_empty() { changed } else { own.fields.union(&changed) };
        }
        self.0.retain(|_, entry| !entry.fields.is_empty());
        self.fold_oldest_updaters();
    }

    fn fold_oldest_updaters(&mut self) {
        let updaters = self.0.iter().filter(|(manager, _)| manager.operation == Operation::Update);
        if updaters.clone().count() <= MAX_UPDATERS {
            return;
        }
        let name = "ancient-changes".into();
        let ancient = Manager { name, operation: Operation::Update, subresource: String::new() };
        let others = updaters.filter(|(manager, _)| **manager != ancient);
        let mut others: Vec<_> =
            others.map(|(it, entry)| (entry.time.clone(), it.clone())).collect();
        others.sort();
        others.truncate(others.len() - (MAX_UPDATERS - 1));
        let folded = [&ancient].into_iter().chain(others.iter().map(|(_, manager)| manager));
        let folded = Vec::from_iter(folded.filter_map(|manager| self.0.remove(manager)));
        let fields = Fields::union_of(&Vec::from_iter(folded.iter().map(|entry| &entry.fields)));
        let folded = Entry { time: folded.last().and_then(|entry| entry.time.clone()), fields };
        self.0.insert(ancient, folded);
    }

    /// Fails, and writes nothing, if the record is past the limits of an object.
    pub(super) fn write(self, object: &mut JsonBuf) -> Result<()> {
        let mut entries: Vec<_> =
            self.0.into_iter().filter(|(_, it)| !it.fields.is_empty()).collect();
        entries.sort_by(|(a, x), (b, y)| (a.operation, &x.time).cmp(&(b.operation, &y.time)));
        // Each entry repeats it, and the server has yet to check it.
        let api_version = object["apiVersion"].as_str().filter(|text| text.len() <= 512);
        let list = entries.into_iter().map(|(manager, Entry { time, fields })| {
            let operation = format!("{:?}", manager.operation);
            let subresource = Some(manager.subresource).filter(|name| !name.is_empty());
            let entry = [
                ("apiVersion", api_version.into()),
                ("fieldsType", "FieldsV1".into()),
                ("fieldsV1", fields.to_json()),
                ("manager", manager.name.into()),
                ("operation", operation.into()),
                ("subresource", subresource.into()),
                ("time", time.into()),
            ];
            JsonBuf::from_iter(entry.into_iter().filter(|(_, value)| !value.is_null()))
        });
        let list = JsonBuf::from_iter(list);
        Extent::of_managed_fields(&list).check()?;
        let metadata = &object["metadata"];
        if !list.is_blank() && object.is_object() && (metadata.is_object() || metadata.is_null()) {
            object.set(MANAGED_FIELDS, list);
        }
        Ok(())
    }
}
