//! The roles and bindings that a server begins with.

use super::{
    ADMINS, CLUSTER_ADMIN, ClusterRole, ClusterRoleBinding, GROUP, Object, PolicyRule, Subject,
    WORKSPACE_ACCESS,
};
use crate::auth::User;
use crate::workspace::TenancyApi;

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "delete", "deletecollection", "patch", "update"];

/// What a viewer reads and an editor writes, by API group.
const WORKLOADS: &[(&str, &[&str])] = &[
    (
        "",
        &["configmaps", "events", "persistentvolumeclaims", "pods", "serviceaccounts", "services"],
    ),
    ("", &["replicationcontrollers", "replicationcontrollers/scale"]),
    ("apps", &["daemonsets", "deployments", "replicasets", "statefulsets"]),
    ("apps", &["deployments/scale", "replicasets/scale", "statefulsets/scale"]),
    ("autoscaling", &["horizontalpodautoscalers"]),
    ("batch", &["cronjobs", "jobs"]),
    ("networking.k8s.io", &["ingresses", "networkpolicies"]),
    ("policy", &["poddisruptionbudgets"]),
];

/// What a viewer reads and no editor writes.
const READ_ONLY: &[(&str, &[&str])] = &[
    ("", &["endpoints", "limitranges", "namespaces", "pods/log", "resourcequotas"]),
    ("", &["namespaces/status", "persistentvolumeclaims/status", "pods/status", "services/status"]),
    ("apps", &["controllerrevisions", "daemonsets/status", "deployments/status"]),
    ("apps", &["replicasets/status", "statefulsets/status"]),
    ("batch", &["cronjobs/status", "jobs/status"]),
    ("discovery.k8s.io", &["endpointslices"]),
];

/// What gives away credentials, so that only an editor reads it.
const SENSITIVE: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "pods/attach",
            "pods/exec",
            "pods/portforward",
            "pods/proxy",
            "secrets",
            "services/proxy",
        ],
    ),
    ("coordination.k8s.io", &["leases"]),
];

/// The rules of `cluster-admin`.
pub(super) fn everything() -> [PolicyRule; 2] {
    [PolicyRule::resources(&["*"], &["*"], &["*"]), PolicyRule::non_resource(&["*"], &["*"])]
}

/// The roles and bindings that apply in every cluster.
///
/// | ClusterRole | Allows | Bound to |
/// |---|---|---|
/// | `cluster-admin` | Everything, entry included | [`ADMINS`] |
/// | `admin`, `edit`, `view` | As in Kubernetes. They aggregate the ClusterRoles labelled `rbac.authorization.k8s.io/aggregate-to-<name>: "true"`. | |
/// | `system:kcp:workspace:access` | Entry | |
/// | `system:discovery` | Discovery, OpenAPI, `/version` and the health paths | Every user who may enter |
/// | `system:basic-user` | `kubectl auth can-i` and `whoami` | The same |
pub fn bootstrap_policy() -> Vec<Object> {
    let rules = |verbs: &[&str], table: &[(&str, &[&str])]| -> Vec<_> {
        table
            .iter()
            .map(|(group, resources)| PolicyRule::resources(verbs, &[group], resources))
            .collect()
    };
    let edit = [
        rules(WRITE, WORKLOADS),
        rules(&[READ, WRITE].concat(), SENSITIVE),
        rules(&["create"], &[("", &["pods/eviction", "serviceaccounts/token"])]),
        rules(&["impersonate"], &[("", &["serviceaccounts"])]),
    ];
    let admin = [
        rules(&[READ, WRITE].concat(), &[(GROUP, &["rolebindings", "roles"])]),
        rules(&["create"], &[("authorization.k8s.io", &["localsubjectaccessreviews"])]),
    ];
    let label = |name: &str| format!("{GROUP}/aggregate-to-{name}");
    let mut roles = vec![
        ClusterRole::new(CLUSTER_ADMIN, everything()),
        ClusterRole::new(WORKSPACE_ACCESS, [PolicyRule::access()]),
    ];
    for (name, rules, within) in [
        ("view", [rules(READ, WORKLOADS), rules(READ, READ_ONLY)].concat(), Some("edit")),
        ("edit", edit.concat(), Some("admin")),
        ("admin", admin.concat(), None),
    ] {
        let own = ClusterRole::new(format!("system:aggregate-to-{name}"), rules);
        let whole = ClusterRole::aggregating(name, &label(name), "true");
        let whole = within.into_iter().fold(whole, |it, next| it.with_label(&label(next), "true"));
        roles.extend([own.with_label(&label(name), "true"), whole]);
    }

    let paths = [
        "/api",
        "/api/*",
        "/apis",
        "/apis/*",
        "/healthz",
        "/livez",
        "/openapi",
        "/openapi/*",
        "/readyz",
        "/version",
        "/version/",
    ];
    let reviews: &[(&str, &[&str])] = &[
        ("authorization.k8s.io", &["selfsubjectaccessreviews", "selfsubjectrulesreviews"]),
        ("authentication.k8s.io", &["selfsubjectreviews"]),
    ];
    let mut objects = Vec::from_iter(roles.into_iter().map(Object::from));
    objects.push(ClusterRoleBinding::new(ADMINS, CLUSTER_ADMIN, [Subject::group(ADMINS)]).into());
    objects.extend(for_everyone("system:discovery", [PolicyRule::non_resource(&["get"], &paths)]));
    objects.extend(for_everyone("system:basic-user", rules(&["create"], reviews)));
    objects
}

/// The objects to store in `root` so that every user may enter it, ask for the Workspace `~`, and
/// have a home made.
pub fn home_policy(api: TenancyApi) -> [Object; 2] {
    let home = PolicyRule::resources(&["create", "get"], &[api.group()], &[TenancyApi::RESOURCE]);
    for_everyone("system:kcp:tenancy:home", [PolicyRule::access(), home.with_names(&["~"])])
}

fn for_everyone(name: &str, rules: impl IntoIterator<Item = PolicyRule>) -> [Object; 2] {
    let binding = ClusterRoleBinding::new(name, name, [Subject::group(User::AUTHENTICATED)]);
    [ClusterRole::new(name, rules).into(), binding.into()]
}
