//! One whole check: it learns what the server offers, and at the end removes all that it made.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use http::{Method, StatusCode};
use kcp_core::{ObjectMeta, WorkspacePath};
use serde_json::{Value, json};

use super::compose::{FINALIZER, MERGE_PATCH};
use super::kind::{Kind, NAMESPACES, STEM};
use super::report::Coverage;
use super::wire::{Answer, Call, Halt, JSON, Party, Wire};

/// How many of a sample's fields are tried one by one.
const MAX_FIELDS: usize = 12;

pub(super) struct Session<'a> {
    pub(super) wire: Wire<'a>,
    /// Starts the name of all that this check makes. It is random, so that it is nobody else's.
    pub(super) tag: String,
    pub(super) coverage: RefCell<Coverage>,
    goes_on: &'a dyn Fn() -> bool,
    runs: Cell<u32>,
}

impl<'a> Session<'a> {
    pub(super) fn new(wire: Wire<'a>, goes_on: &'a dyn Fn() -> bool) -> Self {
        let tag = format!("isolation-{:08x}", RandomState::new().hash_one(()) >> 32);
        Self { wire, tag, coverage: RefCell::default(), goes_on, runs: Cell::new(0) }
    }

    /// A start for the names of one more run. It ends in twelve hexadecimal digits or more.
    pub(super) fn next_word(&self) -> Result<String, Halt> {
        if !(self.goes_on)() {
            return Err("it was stopped".to_owned());
        }
        self.runs.set(self.runs.get() + 1);
        Ok(format!("{}{:06x}", self.tag, self.runs.get()))
    }

    pub(super) fn own_namespace(&self) -> String {
        format!("{}-ns", self.tag)
    }

    pub(super) fn unknown_beside(&self, path: &WorkspacePath) -> Result<WorkspacePath, Halt> {
        let parent = path.parent().map(|parent| format!("{parent}:")).unwrap_or_default();
        format!("{parent}{}-unknown", self.tag).parse().map_err(|error| format!("{error}"))
    }

    /// A refusal is no fault: many servers take any namespace without an object for it.
    pub(super) async fn create_namespace(&self, party: &Party) -> Result<(), Halt> {
        let metadata = json!({"name": self.own_namespace()});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        self.wire.post(party, NAMESPACES, &namespace).await.map(drop)
    }

    /// Creates an object with a name of its own, and gives its path.
    async fn create(
        &self,
        party: &Party,
        kind: &Kind,
        namespace: Option<&str>,
        object: &Value,
    ) -> Result<(String, Answer), Halt> {
        let name = self.next_word()?;
        let text = object.to_string().replace(STEM, &name);
        let mut object: Value = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        object["metadata"]["name"] = name.as_str().into();
        object["metadata"]["labels"][&name] = "probe".into();
        object["metadata"]["annotations"][&name] = "probe".into();
        if let Some(namespace) = namespace {
            object["metadata"]["namespace"] = namespace.into();
        }
        let collection = kind.collection(namespace);
        Ok((format!("{collection}/{name}"), self.wire.post(party, &collection, &object).await?))
    }

    /// Finds where the sample can be written in every workspace, and what else its kind offers.
    pub(super) async fn probe(&self, kind: &mut Kind, parties: &mut [Party]) -> Result<(), Halt> {
        let own = self.own_namespace();
        let candidates = match kind.namespaces.clone() {
            Some([given, _]) => vec![Some(own.clone()), Some(given)],
            None => vec![None],
        };
        (kind.keeps_metadata, kind.takes_finalizers) = (true, true);
        let (mut usable, mut refusal) = (Vec::new(), String::new());
        'candidates: for namespace in candidates {
            for party in &mut *parties {
                let is_first = usable.is_empty();
                if let Err(why) =
                    self.round_trip(party, kind, namespace.as_deref(), is_first).await?
                {
                    refusal = why;
                    continue 'candidates;
                }
            }
            usable.push(namespace);
        }
        let (Some(first), Some(last), [one, ..]) = (usable.first(), usable.last(), &*parties)
        else {
            return Err(refusal);
        };
        kind.owns_namespace = first.as_ref() == Some(&own);
        kind.namespaces = first.clone().zip(last.clone()).map(Into::into);
        kind.free_fields = self.free_fields(one, kind, first.as_deref()).await?;
        Ok(())
    }

    /// Writes the sample and reads it back. The inner error says why that failed.
    async fn round_trip(
        &self,
        party: &mut Party,
        kind: &mut Kind,
        namespace: Option<&str>,
        learns: bool,
    ) -> Result<Result<(), String>, Halt> {
        let (path, created) = self.create(party, kind, namespace, &kind.sample).await?;
        let (collection, name) = path.rsplit_once('/').unwrap_or_default();
        if !created.status.is_success() {
            let (workspace, refusal) = (&party.path, created.refusal());
            return Ok(Err(format!(
                "cannot create the sample at {collection} in {workspace}: {refusal}"
            )));
        }
        let mut read = self.wire.get(party, &path).await?;
        if !read.status.is_success() {
            read = self.wire.get(party, collection).await?;
        }
        if learns {
            let cluster =
                &created.json()["metadata"]["annotations"][ObjectMeta::CLUSTER_ANNOTATION];
            party.cluster = cluster.as_str().map(Into::into);
            kind.keeps_metadata &= read.text.contains("\"probe\"");
            kind.takes_finalizers &= self.release(party, &path).await?;
        }
        self.remove(party, &path, false).await?;
        Ok(match read.status.is_success() && read.text.contains(name) {
            true => Ok(()),
            false => Err(format!(
                "neither a get nor a list shows what was created at {collection} in {}: {}",
                party.path,
                read.refusal()
            )),
        })
    }

    /// The sample's fields that the server lets vary: all at once if it can, since some go in pairs.
    async fn free_fields(
        &self,
        party: &Party,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> Result<Vec<String>, Halt> {
        let takes = async |fields: &[String]| {
            let (path, created) =
                self.create(party, kind, namespace, &kind.marked(fields, 1)).await?;
            self.remove(party, &path, false).await?;
            Ok::<_, Halt>(created.status.is_success())
        };
        let all = kind.plain_fields();
        if takes(&all).await? {
            return Ok(all);
        }
        let mut free = Vec::new();
        for field in all.into_iter().take(MAX_FIELDS) {
            free.push(field);
            if !takes(&free).await? {
                free.pop();
            }
        }
        Ok(free)
    }

    /// An outsider whom the server does not know is refused everywhere, which shows nothing.
    pub(super) async fn probe_outsider(&self, outsider: &Party, kind: &Kind) -> Result<(), Halt> {
        let answer = self.wire.get(outsider, &kind.collection(None)).await?;
        if answer.status == StatusCode::UNAUTHORIZED && !outsider.credentials.is_empty() {
            return Err(format!(
                "the outsider of {} is not known: {}",
                outsider.path,
                answer.refusal()
            ));
        }
        Ok(())
    }

    /// Writes the object without the check's finalizer, and says whether the server took that.
    async fn release(&self, party: &Party, path: &str) -> Result<bool, Halt> {
        let answer = self.wire.get(party, path).await?;
        let mut object = answer.json();
        if !answer.status.is_success() || !object["metadata"].is_object() {
            return Ok(false);
        }
        let mut finalizers =
            object["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        let patch = json!({"metadata": {"finalizers": finalizers}});
        let patch = Call::new(Method::PATCH, party, path).with_body(MERGE_PATCH, &patch);
        object["metadata"]["finalizers"] = finalizers.into();
        let update = Call::new(Method::PUT, party, path).with_body(JSON, &object);
        Ok(self.wire.send(party, &patch).await?.status.is_success()
            || self.wire.send(party, &update).await?.status.is_success())
    }

    pub(super) async fn remove(
        &self,
        party: &Party,
        path: &str,
        is_held: bool,
    ) -> Result<(), Halt> {
        if is_held {
            self.release(party, path).await?;
        }
        self.wire.delete(party, path).await.map(drop)
    }

    /// Removes what the runs could not, such as an object that landed in the wrong workspace, and
    /// then the namespace. Gives the paths of what stays.
    pub(super) async fn sweep(&self, party: &Party, kinds: &[Kind]) -> Result<Vec<String>, Halt> {
        let own = self.own_namespace();
        let collections =
            BTreeSet::from_iter(kinds.iter().flat_map(|kind| match &kind.namespaces {
                Some([first, second]) => {
                    [first, second, &own].map(|at| kind.collection(Some(at))).to_vec()
                }
                None => vec![kind.collection(None)],
            }));
        let has_namespaces = kinds.iter().any(|kind| kind.namespaces.is_some());
        let mut left = Vec::new();
        for collection in &collections {
            let listed = self.wire.get(party, collection).await?.json();
            for item in listed["items"].as_array().into_iter().flatten() {
                let metadata = &item["metadata"];
                let Some(name) =
                    metadata["name"].as_str().filter(|name| name.starts_with(&self.tag))
                else {
                    continue;
                };
                let path = format!("{collection}/{name}");
                if metadata["finalizers"].is_array() {
                    self.release(party, &path).await?;
                }
                let status = self.wire.delete(party, &path).await?.status;
                if !status.is_success() && self.wire.get(party, &path).await?.status.is_success() {
                    left.push(path);
                }
            }
        }
        let namespace = format!("{NAMESPACES}/{own}");
        if has_namespaces
            && !self.wire.delete(party, &namespace).await?.status.is_success()
            && self.wire.get(party, &namespace).await?.status.is_success()
        {
            left.push(namespace);
        }
        Ok(Vec::from_iter(left.iter().map(|path| format!("/clusters/{}{path}", party.path))))
    }
}
