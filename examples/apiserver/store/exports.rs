//! Just enough of kcp's APIExport and APIBinding to give objects an identity.
//!
//! Every kind is served everywhere. A binding only says whose a workspace's resources are, so that
//! `/clusters/*/api/v1/services:IDENTITY` finds the objects of that export and no others.

use http::Method;
use kcp_core::api::{Result, StoredObject};
use kcp_core::auth::{Attributes, Authorizer, Scope, User};
use kcp_core::json::{Json, JsonBuf};
use kcp_core::resolve::{Resolver, Route};
use kcp_core::{
    ClusterName, Identity, ObjectKey, Quoted, RequestInfo, Status, Verb, WorkspacePath,
};
use serde::Deserialize;
use serde_json::json;

use super::{State, Store};
use crate::draft::{Draft, parse};
use crate::kinds::{KINDS, Kind};
use crate::schema::{self, Faults};

#[derive(Deserialize)]
struct Spec<T> {
    spec: T,
}

#[derive(Deserialize)]
struct Export {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    group: String,
    name: String,
}

#[derive(Deserialize)]
struct Binding {
    reference: Reference,
}

#[derive(Deserialize)]
struct Reference {
    export: ExportName,
}

#[derive(Deserialize)]
struct ExportName {
    /// With none, the binding's own workspace.
    path: Option<WorkspacePath>,
    name: String,
}

fn spec<T: serde::de::DeserializeOwned>(kind: &Kind, key: &ObjectKey, value: &Json) -> Result<T> {
    let mut faults = Faults::default();
    let object = schema::read::<Spec<T>>(value, &mut faults);
    object.map(|object| object.spec).ok_or_else(|| faults.status(kind, key.name()))
}

/// The export that a draft binds anew, with its workspace unless that is the draft's own. For any
/// other draft, this sets the status if it is the server's.
pub fn prepare(draft: &mut Draft) -> Result<Option<(Option<WorkspacePath>, String)>> {
    let Draft { kind, key, value, old, .. } = draft;
    let status = match (kind.kind(), old) {
        ("APIExport", old) => {
            spec::<Export>(kind, key, value)?;
            // The identity of a key that nobody knows.
            let key = kcp_hyper::random_token().map_err(Status::internal)?;
            let new = json!({"identityHash": Identity::from_key(key.as_bytes()).map_err(Status::internal)?});
            old.as_ref().map_or(JsonBuf::from(new), |old| old.value["status"].to_owned())
        }
        ("APIBinding", Some(old)) if old.value["spec"] == value["spec"] => {
            old.value["status"].to_owned()
        }
        ("APIBinding", _) => {
            let ExportName { path, name } = spec::<Binding>(kind, key, value)?.reference.export;
            return Ok(Some((path, name)));
        }
        _ => return Ok(None),
    };
    value.set(&["status"], status);
    Ok(None)
}

impl Store {
    /// Sets the status of an APIExport or an APIBinding. Binding needs the verb `bind` on the export,
    /// and a workspace that is closed to `user` looks like one that does not exist.
    pub async fn admit_export_or_binding(&self, draft: &mut Draft, user: &User) -> Result<()> {
        let Some((path, name)) = prepare(draft)? else { return Ok(()) };
        let why = format!(
            "User {} cannot bind the APIExport {} there",
            Quoted(user.name()),
            Quoted(&name)
        );
        let forbidden = Status::forbidden(draft.kind, draft.key.name(), why);
        let request = RequestInfo::parse(&Method::GET, "/").map_err(Status::internal)?;
        let resolved = path.map(|path| Resolver::new(&self.index).resolve(&path.into(), &request));
        let cluster = match resolved.as_ref().map(|it| it.route()) {
            None => draft.key.cluster().clone(),
            Some(Route::Serve(cluster)) => cluster.name().clone(),
            Some(_) => return Err(forbidden.into()),
        };
        let (verb, exports) = (Verb::from("bind"), Kind::named("APIExport")?);
        let bind = Attributes::new(
            user,
            Scope::Cluster(&cluster),
            &verb,
            exports.group(),
            exports.plural(),
        );
        self.rbac.require(&bind.with_name(&name)).await.map_err(|it| it.into_status(forbidden))?;
        self.state().bind(draft, &ObjectKey::new(cluster, None, &name))
    }
}

impl State {
    /// Binds the resources that the export lists at this moment.
    pub fn bind(&self, binding: &mut Draft, export: &ObjectKey) -> Result<()> {
        let exports = Kind::named("APIExport")?;
        let found = self.find(exports, export).ok_or_else(|| {
            let fault = format!("there is no APIExport {} to bind there", Quoted(export.name()));
            Status::invalid(binding.kind, binding.key.name(), [("spec.reference.export", fault)])
        })?;
        let found = parse(found)?;
        let listed = spec::<Export>(exports, export, &found)?.resources;
        let schema = json!({"identityHash": found["status"]["identityHash"]});
        let bound = (KINDS.iter())
            .filter(|kind| {
                listed.iter().any(|it| it.group == kind.group() && it.name == kind.plural())
            })
            .map(
                |kind| json!({"group": kind.group(), "resource": kind.plural(), "schema": schema}),
            );
        let status = json!({"phase": "Bound", "boundResources": Vec::from_iter(bound)});
        binding.value.set(&["status"], status);
        Ok(())
    }

    pub(super) fn note_binding(&mut self, key: &ObjectKey, new: Option<&StoredObject>) {
        let new = new.and_then(|new| parse(new).ok()).unwrap_or_default();
        for kind in KINDS.iter().filter(|kind| kind.kind() != "APIBinding") {
            let mut bound = new["status"]["boundResources"].items();
            let bound =
                bound.find(|it| it["resource"] == kind.plural() && it["group"] == kind.group());
            let place = (key.cluster().clone(), kind.index, key.name().to_owned());
            match bound.and_then(|it| it["schema"]["identityHash"].text().parse().ok()) {
                Some(identity) => self.bound.insert_mut(place, identity),
                None => _ = self.bound.remove_mut(&place),
            }
        }
    }

    /// Of several bindings for one resource, the first by name counts.
    pub(super) fn identity(&self, kind: &Kind, cluster: &ClusterName) -> Option<Identity> {
        let (place, identity) =
            self.bound.range((cluster.clone(), kind.index, String::new())..).next()?;
        ((&place.0, place.1) == (cluster, kind.index)).then(|| identity.clone())
    }
}
