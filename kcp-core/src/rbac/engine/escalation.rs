//! Nobody gives what they do not hold.

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use http::StatusCode;
use serde::de::DeserializeOwned;

use super::coverage::{Coverage, Gap};
use super::entry::{BindingEntry, Name, RoleEntry};
use super::judge::EVERYTHING;
use super::kind::{Kind, READER};
use super::policy::Snapshot;
use super::reader::{Rbac, presence};
use super::validate::{self, Fault};
use super::walk::{Policies, Via, Walk};
use crate::auth::{Attributes, Decision, Scope, User};
use crate::json::Json;
use crate::rbac::{ClusterRole, GROUP, PolicyRule, RoleBinding};
use crate::{ClusterName, Quoted, RequestInfo, Status, Verb};

impl Rbac {
    /// Decides whether `user` may store `new`, which `request` writes in `cluster`. On an update or a
    /// patch, `old` is the stored object.
    ///
    /// Call it for every write: resources other than the four of RBAC pass. The kind and the namespace
    /// are the request's, whatever the JSON says.
    ///
    /// | The object | Its author must hold | Or be allowed |
    /// |---|---|---|
    /// | A role | its rules | `escalate` on it |
    /// | A ClusterRole that aggregates, or did | everything | the same |
    /// | A binding | the rules of its role | `bind` on that role |
    ///
    /// A role that hides a server-wide one of its name counts with the rules of both, since deleting
    /// it brings the other back. An update of only the finalizers or the owners always passes.
    ///
    /// The error is 400 or 422 for an object that Kubernetes would not take, 403 for an escalation,
    /// 404 for a binding to a role that is not there, and 503 until the engine has synced.
    pub fn admit(
        &self,
        user: &User,
        cluster: &ClusterName,
        request: &RequestInfo,
        old: Option<&Json>,
        new: &Json,
    ) -> Result<(), Box<Status>> {
        let (kind, check): (_, fn(&Write<'_>) -> _) =
            match Kind::of_resource(request.api_group(), request.resource()) {
                Some(kind @ (Kind::Role | Kind::ClusterRole)) => (kind, check_role),
                Some(kind @ (Kind::RoleBinding | Kind::ClusterRoleBinding)) => {
                    (kind, check_binding)
                }
                Some(Kind::LogicalCluster) | None => return Ok(()),
            };
        let name = request.name().or(new["metadata"]["name"].as_str()).unwrap_or_default();
        let name = kind.name(request.namespace(), name).ok_or_else(|| {
            Status::failure(StatusCode::BAD_REQUEST, format!("a {kind:?} needs a namespace"))
        })?;
        self.read(|snapshot| {
            check(&Write { snapshot, user, cluster, request, kind, name, old, new })
        })
        .map_err(|later| later.status())?
    }
}

struct Write<'a> {
    snapshot: &'a Snapshot,
    user: &'a User,
    cluster: &'a ClusterName,
    request: &'a RequestInfo,
    kind: Kind,
    name: Name,
    old: Option<&'a Json>,
    new: &'a Json,
}

/// A Role is read as a ClusterRole, which has all of its fields.
fn check_role(write: &Write<'_>) -> Result<(), Box<Status>> {
    let (old, new) = write.read::<ClusterRole>()?;
    let is_namespaced = write.kind.is_namespaced();
    let aggregates = |role: &ClusterRole| !is_namespaced && role.aggregation_rule.is_some();
    let aggregation = new.aggregation_rule.as_ref().filter(|_| aggregates(&new));
    validate::rules(&new.rules, is_namespaced)
        .and_then(|()| aggregation.map_or(Ok(()), validate::aggregation))
        .map_err(|fault| write.invalid(fault))?;

    // A POST has no name, so a right to `escalate` one role does not reach to creating it.
    if write.is_bookkeeping()
        || write.may("escalate", write.request.resource(), write.request.name())
    {
        return Ok(());
    }
    let mut wanted = Vec::from_iter(&new.rules);
    if old.iter().chain([&new]).any(aggregates) {
        wanted.extend(&*EVERYTHING);
    }
    wanted.extend(write.rules_of(write.snapshot.server.roles.get(&write.name))?);
    write.require(wanted, "escalate")
}

/// Both kinds of binding have the same fields.
fn check_binding(write: &Write<'_>) -> Result<(), Box<Status>> {
    let (old, new) = write.read::<RoleBinding>()?;
    let is_namespaced = write.kind.is_namespaced();
    validate::role_ref(&new.role_ref, old.as_ref().map(|old| &old.role_ref), is_namespaced)
        .and_then(|()| validate::subjects(&new.subjects, is_namespaced))
        .map_err(|fault| write.invalid(fault))?;

    let resource = if new.role_ref.kind == "Role" { "roles" } else { "clusterroles" };
    if write.is_bookkeeping() || write.may("bind", resource, Some(&new.role_ref.name)) {
        return Ok(());
    }
    let Policies { local, server } = write.policies();
    let name = BindingEntry::new(write.name.clone(), &new.role_ref, &[]).role;
    let policies = local.into_iter().chain([server]);
    let roles = Vec::from_iter(policies.filter_map(|policy| policy.roles.get(name.as_ref()?)));
    if roles.is_empty() {
        let name = &new.role_ref.name;
        let message = format!("{resource}.{GROUP} {} not found", Quoted(name));
        let status = Status::failure(StatusCode::NOT_FOUND, message);
        return Err(status.with_object(GROUP, resource, name).into());
    }
    write.require(write.rules_of(roles)?, "bind")
}

impl<'a> Write<'a> {
    /// A stored object that cannot be read gave nothing, and can be replaced.
    fn read<T: DeserializeOwned>(&self) -> Result<(Option<T>, T), Box<Status>> {
        let read = |object| T::deserialize(&*READER.read(object)?);
        let new = read(self.new).map_err(|error| {
            let message =
                format!("the {:?} cannot be read: {}", self.kind, Quoted(&error.to_string()));
            Status::failure(StatusCode::BAD_REQUEST, message)
        })?;
        Ok((self.old.and_then(|old| read(old).ok()), new))
    }

    /// Whether the update leaves alone all that people write, as the garbage collector's do.
    fn is_bookkeeping(&self) -> bool {
        const FIELDS: [&[&str]; 6] = [
            &["rules"],
            &["aggregationRule"],
            &["roleRef"],
            &["subjects"],
            &["metadata", "labels"],
            &["metadata", "annotations"],
        ];
        self.old.is_some_and(|old| FIELDS.iter().all(|path| old.at(path) == self.new.at(path)))
    }

    fn namespace(&self) -> Option<&str> {
        self.kind.is_namespaced().then_some(&self.name.namespace)
    }

    fn policies(&self) -> Policies<'a> {
        let policies = self.snapshot.policies(Scope::Cluster(self.cluster));
        policies.unwrap_or(Policies { local: None, server: &self.snapshot.server })
    }

    fn may(&self, verb: &str, resource: &str, name: Option<&str>) -> bool {
        let verb = Verb::from(verb);
        let mut question =
            Attributes::new(self.user, Scope::Cluster(self.cluster), &verb, GROUP, resource);
        question =
            self.namespace().map_or(question, |namespace| question.with_namespace(namespace));
        question = name.map_or(question, |name| question.with_name(name));
        self.snapshot.judge(&question).decision() == Decision::Allow
    }

    /// The rules of these roles, and of those that they aggregate.
    fn rules_of(
        &self,
        roles: impl IntoIterator<Item = &'a Arc<RoleEntry>>,
    ) -> Result<Vec<&'a PolicyRule>, Box<Status>> {
        let (mut walk, mut rules) = (Walk::new(self.policies()), Vec::new());
        for role in roles {
            _ = walk.expand(role, Via::default(), &mut |role| {
                rules.extend(&role.rules);
                Continue(())
            });
        }
        match walk.is_cut_short() {
            true => Err(self.forbidden("the role aggregates too much to be checked")),
            false => Ok(rules),
        }
    }

    /// `verb` is the one that would spare the user this check.
    fn require(&self, wanted: Vec<&PolicyRule>, verb: &str) -> Result<(), Box<Status>> {
        let (held, _) = self.snapshot.rules(&presence(self.user, self.cluster, self.namespace()));
        let mut coverage = Coverage::new(&held);
        wanted.into_iter().try_for_each(|rule| coverage.check(rule)).map_err(|gap| {
            self.forbidden(&match gap {
                Gap::Missing(rule) => format!(
                    "user {} is attempting to grant RBAC permissions not currently held: {rule}",
                    Quoted(self.user.name()),
                ),
                Gap::TooComplex => format!(
                    "its rules are too many to compare with the user's own, which takes the verb {verb}"
                ),
            })
        })
    }

    fn forbidden(&self, why: &str) -> Box<Status> {
        let (resource, name) = (self.request.resource(), &self.name.name);
        let message = format!("{resource}.{GROUP} {} is forbidden: {why}", Quoted(name));
        Status::failure(StatusCode::FORBIDDEN, message).with_object(GROUP, resource, name).into()
    }

    fn invalid(&self, (field, fault): Fault) -> Box<Status> {
        let (kind, name) = (format!("{:?}", self.kind), &self.name.name);
        let message = format!("{kind}.{GROUP} {} is invalid: {field}: {fault}", Quoted(name));
        let status = Status::failure(StatusCode::UNPROCESSABLE_ENTITY, message);
        status.with_object(GROUP, &kind, name).with_cause(field, "FieldValueInvalid", fault).into()
    }
}
