//! The types of kinds, and the few defaults and checks that a newcomer would miss.
//!
//! The functions that complete an object run after its schema, so every field has its right shape.

use base64::{Engine, engine::general_purpose::STANDARD};
use kcp_core::{Status, discovery::ApiResource};
use kcp_registry::Cluster;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Reads an object as a type and writes it again.
pub type Schema = fn(&Value, &mut Faults) -> Option<Value>;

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

pub fn typed<T: DeserializeOwned + Serialize>(
    object: &Value,
    faults: &mut Faults,
) -> Option<Value> {
    serde_json::to_value(read::<T>(object, faults)?).ok()
}

pub fn read<T: DeserializeOwned>(object: &Value, faults: &mut Faults) -> Option<T> {
    serde_path_to_error::deserialize(object)
        .map_err(|error| faults.add(error.path(), error.inner()))
        .ok()
}

pub fn namespace(namespace: &mut Value, _: &mut Faults) {
    let metadata = &mut namespace["metadata"];
    metadata["labels"]["kubernetes.io/metadata.name"] = metadata["name"].clone();
    namespace["status"]["phase"] = "Active".into();
}

pub fn secret(secret: &mut Value, _: &mut Faults) {
    default(&mut secret["type"], "Opaque");
    if let Some(Value::Object(plain)) = secret.as_object_mut().and_then(|s| s.remove("stringData"))
    {
        for (key, text) in plain {
            secret["data"][key] = STANDARD.encode(text.as_str().unwrap_or_default()).into();
        }
    }
}

pub fn binding(binding: &mut Value, _: &mut Faults) {
    let named = |it: &mut Value| {
        if it["kind"] != "ServiceAccount" && it["apiGroup"].as_str().is_none_or(str::is_empty) {
            it["apiGroup"] = kcp_core::rbac::GROUP.into();
        }
    };
    named(&mut binding["roleRef"]);
    items(binding, "subjects").for_each(named);
}

pub fn service(service: &mut Value, _: &mut Faults) {
    let spec = &mut service["spec"];
    default(&mut spec["type"], "ClusterIP");
    default(&mut spec["sessionAffinity"], "None");
    for port in items(spec, "ports") {
        let number = port["port"].clone();
        default(&mut port["targetPort"], number);
        default(&mut port["protocol"], "TCP");
    }
}

pub fn pod(pod: &mut Value, faults: &mut Faults) {
    pod_spec(&mut pod["spec"], "spec", faults);
    default(&mut pod["status"]["phase"], "Pending");
}

pub fn deployment(deployment: &mut Value, faults: &mut Faults) {
    default(&mut deployment["status"], json!({}));
    let spec = &mut deployment["spec"];
    default(&mut spec["replicas"], 1);
    default(&mut spec["strategy"]["type"], "RollingUpdate");
    if spec["strategy"]["type"] == "RollingUpdate" {
        default(&mut spec["strategy"]["rollingUpdate"]["maxSurge"], "25%");
        default(&mut spec["strategy"]["rollingUpdate"]["maxUnavailable"], "25%");
    }
    if spec["replicas"].as_i64() < Some(0) {
        faults.add("spec.replicas", "must be greater than or equal to 0");
    }
    if spec["selector"].as_object().is_none_or(|selector| selector.is_empty()) {
        faults.add("spec.selector", "Required value");
    }
    pod_spec(&mut spec["template"]["spec"], "spec.template.spec", faults);
}

pub fn registry_cluster(cluster: &mut Value, faults: &mut Faults) {
    if let Some(Err(error)) = read::<Cluster>(cluster, faults).map(|cluster| cluster.validate()) {
        for cause in Status::from(error).details.unwrap_or_default().causes {
            faults.add(cause.field, cause.message);
        }
    }
}

fn pod_spec(spec: &mut Value, path: &str, faults: &mut Faults) {
    default(&mut spec["restartPolicy"], "Always");
    if items(spec, "containers").next().is_none() {
        faults.add(format_args!("{path}.containers"), "Required value");
    }
    for (index, container) in items(spec, "containers").enumerate() {
        for field in ["name", "image"] {
            if container[field].as_str().is_none_or(str::is_empty) {
                faults.add(format_args!("{path}.containers[{index}].{field}"), "Required value");
            }
        }
        for port in items(container, "ports") {
            default(&mut port["protocol"], "TCP");
        }
    }
}

fn default(field: &mut Value, value: impl Into<Value>) {
    if field.is_null() {
        *field = value.into();
    }
}

fn items<'a>(object: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}
