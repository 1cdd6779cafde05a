//! What a kube-apiserver needs to serve the registry: the CRD, the global Namespace, and the rule of
//! [`GlobalReaders`](crate::GlobalReaders) as RBAC.
//!
//! ```
//! use kcp_registry::{GlobalNamespace, manifests};
//!
//! // `kubectl apply -f -` reads this.
//! let items = manifests::all(&GlobalNamespace::default());
//! println!("{:#}", serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items}));
//! assert_eq!(items[0]["metadata"]["name"], "clusters.clusterregistry.k8s.io");
//! ```

use kcp_core::auth::User;
use kcp_core::rbac::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use serde_json::{Value, json};

use crate::access::READ_VERBS;
use crate::status::HEARTBEAT;
use crate::{Cluster, GlobalNamespace, ReplicationPolicy};

const ROLE: &str = "cluster-registry-reader";

/// All four manifests, in an order in which they can be applied.
pub fn all(global: &GlobalNamespace) -> Vec<Value> {
    let read = PolicyRule::resources(READ_VERBS, &[Cluster::GROUP], &[Cluster::RESOURCE]);
    let role = Role::new(global.as_str(), ROLE, [read]);
    let everyone = [Subject::group(User::AUTHENTICATED)];
    let binding = RoleBinding::new(global.as_str(), ROLE, RoleRef::role(ROLE), everyone);
    vec![crd(), namespace(global), json!(role), json!(binding)]
}

/// The CustomResourceDefinition of [`Cluster`]. It keeps unknown fields, and has a `status` subresource.
pub fn crd() -> Value {
    let first_endpoint = ".spec.kubernetesApiEndpoints.serverEndpoints[0]";
    let column = |name, type_, path: &str| json!({"name": name, "type": type_, "jsonPath": path});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{}", Cluster::RESOURCE, Cluster::GROUP),
            // A server refuses a CRD in a k8s.io group without this.
            "annotations": {"api-approved.kubernetes.io": "unapproved, the API is archived"},
        },
        "spec": {
            "group": Cluster::GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": Cluster::KIND,
                "listKind": "ClusterList",
                "plural": Cluster::RESOURCE,
                "singular": "cluster",
            },
            "versions": [{
                "name": Cluster::VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("CIDR", "string", &format!("{first_endpoint}.clientCIDR")),
                    column("Server", "string", &format!("{first_endpoint}.serverAddress")),
                    column("OK", "string", r#".status.conditions[?(@.type=="OK")].status"#),
                    column("Age", "date", ".metadata.creationTimestamp"),
                ],
                "schema": {"openAPIV3Schema": object(
                    "The record of one Kubernetes cluster.",
                    json!({
                        "apiVersion": {"type": "string"},
                        "kind": {"type": "string"},
                        "metadata": {"type": "object"},
                        "spec": spec_schema(),
                        "status": status_schema(),
                    }),
                )},
            }],
        },
    })
}

/// The global Namespace, marked as a system namespace for replicators that know only the annotation.
fn namespace(global: &GlobalNamespace) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {
            "name": global.as_str(),
            "annotations": {ReplicationPolicy::IS_SYSTEM_ANNOTATION: "true"},
        },
    })
}

fn spec_schema() -> Value {
    let endpoint = json!({
        "clientCIDR": text("A CIDR or one address. Empty, or a bare 0.0.0.0, means every client."),
        "serverAddress": text("A host or an IP address, either with a port, or a URL."),
    });
    let endpoints = json!({
        "serverEndpoints": array(object("The address that one range of clients should use.", endpoint)),
        "caBundle": {
            "type": "string",
            "format": "byte",
            "description": "The PEM certificates that the server is verified with.",
        },
    });
    let reference = json!({
        "kind": text("The object's kind."),
        "namespace": text("The object's namespace."),
        "name": text("The object's name."),
    });
    let auth = json!({
        "user": object("The object that tells people how.", reference.clone()),
        "controller": object("The object that tells controllers how.", reference),
    });
    let spec = json!({
        "kubernetesApiEndpoints": object("The addresses of the API server.", endpoints),
        "authInfo": object("Where to learn how to authenticate. It holds no secret itself.", auth),
    });
    object("How to reach the cluster.", spec)
}

/// Whatever this admits must also deserialize, or one record could stop everyone's watch.
fn status_schema() -> Value {
    let fields = json!({
        "type": text("What the condition is about. OK says that the cluster is reachable and usable."),
        "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
        "reason": text("Why, in one CamelCase word."),
        "message": text("Why, for people."),
        HEARTBEAT: time("When the condition was last reported."),
        "lastTransitionTime": time("When its status last changed."),
        "observedGeneration": {"type": "integer", "format": "int64"},
    });
    let mut condition = object("What a controller has reported.", fields);
    condition["required"] = json!(["type", "status"]);
    let mut conditions = array(condition);
    conditions["x-kubernetes-list-type"] = json!("map");
    conditions["x-kubernetes-list-map-keys"] = json!(["type"]);
    object("What a controller last saw of the cluster.", json!({"conditions": conditions}))
}

fn object(description: &str, properties: Value) -> Value {
    json!({
        "type": "object",
        "description": description,
        "properties": properties,
        "x-kubernetes-preserve-unknown-fields": true,
    })
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

/// The format alone admits times that no client can read, such as those with an offset of `+99:00`.
fn time(description: &str) -> Value {
    let pattern =
        r"^[0-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$";
    json!({"type": "string", "format": "date-time", "pattern": pattern, "description": description})
}
