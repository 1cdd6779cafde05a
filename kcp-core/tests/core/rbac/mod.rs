//! The RBAC engine.

#![cfg(feature = "rbac")]

mod escalation;
mod feeding;
mod kubernetes;
mod listing;
mod workspaces;

use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::json::JsonBuf;
use kcp_core::rbac::{ClusterRoleBinding, PolicyRule, RbacWriter, Subject};
use kcp_core::workspace::LogicalCluster;
use kcp_core::{ObjectKey, RequestInfo, Status, Verb, WatchEvent};
use serde_json::Value;

use crate::common::name;

fn user(name: &str) -> User {
    User::new(name).with_groups([User::AUTHENTICATED])
}

fn get(resources: &[&str]) -> PolicyRule {
    PolicyRule::resources(&["get"], &[""], resources)
}

/// A synced engine with the empty clusters `a` and `b`.
fn engine() -> RbacWriter {
    let mut writer = RbacWriter::new();
    for cluster in ["a", "b"] {
        writer.apply(WatchEvent::Apply(name(cluster), LogicalCluster::local()));
    }
    writer.mark_all_synced();
    writer
}

fn bind(writer: &mut RbacWriter, cluster: &str, role: &str, subject: Subject) {
    let binding = ClusterRoleBinding::new(format!("{role}-{}", subject.name), role, [subject]);
    writer.insert(&name(cluster), binding);
}

fn resource_of(object: &Value) -> String {
    format!("{}s", object["kind"].as_str().unwrap().to_lowercase())
}

fn store(writer: &mut RbacWriter, cluster: &str, object: &Value) {
    let metadata = &object["metadata"];
    let key = ObjectKey::new(
        name(cluster),
        metadata["namespace"].as_str(),
        metadata["name"].as_str().unwrap(),
    );
    let json = object.to_string();
    writer
        .apply_json(kcp_core::rbac::GROUP, &resource_of(object), &key, Some(json.as_bytes()))
        .unwrap();
}

/// The decision on a line such as `list pods`, in the namespace `shop`.
fn decide(writer: &RbacWriter, user: &User, scope: Scope<'_>, line: &str) -> Decision {
    let (verb, resource) = line.split_once(' ').unwrap();
    let verb = Verb::from(verb);
    let question = match resource.starts_with('/') {
        true => Attributes::non_resource(user, scope, &verb, resource),
        false => Attributes::new(user, scope, &verb, "", resource).with_namespace("shop"),
    };
    let decision = writer.reader().authorize_now(&question).unwrap().unwrap();
    assert_eq!(writer.reader().explain(&question).unwrap().decision, decision);
    decision
}

fn may(writer: &RbacWriter, user: &User, cluster: &str, line: &str) -> bool {
    decide(writer, user, Scope::Cluster(&name(cluster)), line) == Decision::Allow
}

/// The refusal of `user`'s write of `new` in cluster `a`.
fn refusal(writer: &RbacWriter, user: &User, old: Option<&Value>, new: &Value) -> Option<Status> {
    let namespace = new["metadata"]["namespace"].as_str().map(|it| format!("namespaces/{it}/"));
    let mut path = format!(
        "/apis/rbac.authorization.k8s.io/v1/{}{}",
        namespace.unwrap_or_default(),
        resource_of(new)
    );
    path.extend(old.map(|old| format!("/{}", old["metadata"]["name"].as_str().unwrap())));
    let method = if old.is_some() { http::Method::PUT } else { http::Method::POST };
    let request = RequestInfo::parse(&method, &path).unwrap();
    let (old, new) = (old.map(JsonBuf::from), JsonBuf::from(new));
    writer.reader().admit(user, &name("a"), &request, old.as_deref(), &new).err().map(|it| *it)
}
