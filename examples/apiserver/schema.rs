//! The types of kinds, and the few defaults and checks that a newcomer would miss.
//!
//! The functions that complete an object run after its schema, so every field has its right shape.

use base64::{Engine, engine::general_purpose::STANDARD};
use kcp_core::json::{Json, JsonBuf, Outlined, Reader};
use kcp_core::{Status, discovery::ApiResource, workspace::Workspace};
use kcp_registry::Cluster;
use serde::de::DeserializeOwned;

/// Checks an object against its type, and gives what is to be stored of it.
pub type Schema = fn(&Json, &mut Faults) -> Option<JsonBuf>;

/// What is wrong with an object, field by field.
#[derive(Default)]
pub struct Faults(pub Vec<(String, String)>);

impl Faults {
    /// The most that one answer names, so that it does not grow with the request.
    pub const MAX: usize = 32;

    /// The 422 that names them.
    pub fn status(self, resource: &ApiResource, name: &str) -> Box<Status> {
        Status::invalid(resource, name, self.0).into()
    }

    pub fn add(&mut self, field: impl ToString, fault: impl ToString) {
        if self.0.len() < Self::MAX {
            let cut = |text: String| text.chars().take(1024).collect();
            self.0.push((cut(field.to_string()), cut(fault.to_string())));
        }
    }
}

pub fn read<T: DeserializeOwned>(object: &Json, faults: &mut Faults) -> Option<T> {
    serde_path_to_error::deserialize(object)
        .map_err(|error| faults.add(error.path(), error.inner()))
        .ok()
}

fn outline<T: Outlined>(object: &Json, faults: &mut Faults) -> Option<T> {
    let outline = Reader::new().only(T::outline()).read(object);
    read(&outline.map_err(|error| faults.add(".", error)).ok()?, faults)
}

/// The fields that the type lacks are kept, such as those of a newer kcp.
pub fn workspace(workspace: &Json, faults: &mut Faults) -> Option<JsonBuf> {
    outline::<Workspace>(workspace, faults)?;
    let mut workspace = workspace.to_owned();
    if workspace["spec"]["mount"].is_null() {
        workspace.remove(&["spec", "mount"]);
    }
    Some(workspace)
}

pub fn namespace(namespace: &mut JsonBuf, _: &mut Faults) {
    let name = namespace["metadata"]["name"].to_owned();
    namespace.set(&["metadata", "labels", "kubernetes.io/metadata.name"], name);
    namespace.set(&["status", "phase"], "Active");
}

pub fn secret(secret: &mut JsonBuf, _: &mut Faults) {
    default(secret, &["type"], "Opaque");
    let plain = secret["stringData"].fields();
    let data: JsonBuf =
        plain.map(|(key, it)| (key, JsonBuf::from(STANDARD.encode(it.text())))).collect();
    if !data.is_blank() {
        secret.set(&["data"], secret["data"].merged(&data));
    }
    secret.remove(&["stringData"]);
}

pub fn binding(binding: &mut JsonBuf, _: &mut Faults) {
    let named = |it: &mut JsonBuf| {
        if it["kind"] != "ServiceAccount" && it["apiGroup"].is_blank() {
            it.set(&["apiGroup"], kcp_core::rbac::GROUP);
        }
    };
    edit(binding, &["roleRef"], named);
    edit_items(binding, &["subjects"], |_, subject| named(subject));
}

pub fn service(service: &mut JsonBuf, _: &mut Faults) {
    default(service, &["spec", "type"], "ClusterIP");
    default(service, &["spec", "sessionAffinity"], "None");
    edit_items(service, &["spec", "ports"], |_, port| {
        default(port, &["targetPort"], port["port"].to_owned());
        default(port, &["protocol"], "TCP");
    });
}

pub fn pod(pod: &mut JsonBuf, faults: &mut Faults) {
    edit(pod, &["spec"], |spec| pod_spec(spec, "spec", faults));
    default(pod, &["status", "phase"], "Pending");
}

pub fn deployment(deployment: &mut JsonBuf, faults: &mut Faults) {
    default(deployment, &["status"], Json::EMPTY_MAP);
    edit(deployment, &["spec"], |spec| {
        default(spec, &["replicas"], 1);
        default(spec, &["strategy", "type"], "RollingUpdate");
        if spec["strategy"]["type"] == "RollingUpdate" {
            default(spec, &["strategy", "rollingUpdate", "maxSurge"], "25%");
            default(spec, &["strategy", "rollingUpdate", "maxUnavailable"], "25%");
        }
        if spec["replicas"].as_i64() < Some(0) {
            faults.add("spec.replicas", "must be greater than or equal to 0");
        }
        if spec["selector"].is_blank() {
            faults.add("spec.selector", "Required value");
        }
        edit(spec, &["template", "spec"], |spec| pod_spec(spec, "spec.template.spec", faults));
    });
}

pub fn registry_cluster(cluster: &mut JsonBuf, faults: &mut Faults) {
    if let Some(Err(error)) = outline::<Cluster>(cluster, faults).map(|it| it.validate()) {
        for cause in Status::from(error).details.unwrap_or_default().causes {
            faults.add(cause.field, cause.message);
        }
    }
}

fn pod_spec(spec: &mut JsonBuf, path: &str, faults: &mut Faults) {
    default(spec, &["restartPolicy"], "Always");
    if spec["containers"].is_blank() {
        faults.add(format_args!("{path}.containers"), "Required value");
    }
    edit_items(spec, &["containers"], |index, container| {
        for field in ["name", "image"].into_iter().filter(|&field| container[field].is_blank()) {
            faults.add(format_args!("{path}.containers[{index}].{field}"), "Required value");
        }
        edit_items(container, &["ports"], |_, port| default(port, &["protocol"], "TCP"));
    });
}

fn default(object: &mut JsonBuf, path: &[&str], value: impl Into<JsonBuf>) {
    if object.at(path).is_null() {
        object.set(path, value);
    }
}

fn edit(object: &mut JsonBuf, path: &[&str], change: impl FnOnce(&mut JsonBuf)) {
    let mut part = object.at(path).to_owned();
    change(&mut part);
    object.set(path, part);
}

fn edit_items(object: &mut JsonBuf, path: &[&str], mut change: impl FnMut(usize, &mut JsonBuf)) {
    if object.at(path).is_array() {
        let items = object.at(path).items().enumerate().map(|(index, item)| {
            let mut item = item.to_owned();
            change(index, &mut item);
            item
        });
        object.set(path, JsonBuf::from_iter(items));
    }
}
