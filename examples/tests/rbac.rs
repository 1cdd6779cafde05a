//! The RBAC engine beside a real kube-apiserver, on random policies.

use kcp_core::auth::{AccessReview, Authorizer, Decision, Scope, User};
use kcp_core::rbac::{GROUP, RbacWriter};
use kcp_core::testing::Runner;
use kcp_core::{ClusterName, ObjectKey, WatchEvent, workspace::LogicalCluster};
use kcp_examples::testing::eventually_async;
use proptest::prelude::*;
use proptest::{collection::vec, sample::select, sample::subsequence};
use serde_json::{Value, json};

use crate::common::{kube_admin, name, text};

/// Stands in every name for the number of the case, so that cases do not meet.
const CASE: &str = "CASE";
const NAMESPACES: &[&str] = &["default", "kube-public"];
const USERS: &[&str] = &["u-CASE", "v-CASE", "system:serviceaccount:default:s-CASE"];

fn some(words: &'static [&'static str]) -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(words, 1..=2)
}

fn rule(may_name_paths: bool) -> impl Strategy<Value = Value> {
    let verbs = || some(&["get", "list", "update", "*"]);
    let resources = some(&["pods", "pods/log", "*/scale", "deployments", "pods/*", "*"]);
    let on_resources = (verbs(), some(&["", "apps", "*"]), resources, subsequence(&["a", "b", "*"][..], 0..=1))
        .prop_map(|(verbs, groups, resources, names)| {
            json!({"verbs": verbs, "apiGroups": groups, "resources": resources, "resourceNames": names})
        });
    let on_paths = (verbs(), some(&["/logs", "/logs/*", "/lo*", "*"]));
    let on_paths =
        on_paths.prop_map(|(verbs, paths)| json!({"verbs": verbs, "nonResourceURLs": paths}));
    prop_oneof![4 => on_resources, u32::from(may_name_paths) => on_paths]
}

/// Each object with its plural.
fn policy() -> impl Strategy<Value = Vec<(&'static str, Value)>> {
    let subject = || {
        select(vec![
            json!({"kind": "User", "name": USERS[0]}),
            json!({"kind": "User", "name": "g-CASE"}),
            json!({"kind": "Group", "name": "g-CASE"}),
            json!({"kind": "ServiceAccount", "name": "s-CASE", "namespace": "default"}),
        ])
    };
    let cluster_role =
        vec(rule(true), 1..=3).prop_map(|rules| ("clusterroles", json!({"rules": rules})));
    let role = (vec(rule(false), 1..=3), select(NAMESPACES)).prop_map(|(rules, namespace)| {
        ("roles", json!({"metadata": {"namespace": namespace}, "rules": rules}))
    });
    let binding = (0..5_usize, vec(subject(), 1..=2), select(NAMESPACES), any::<bool>()).prop_map(
        |(role, subjects, namespace, is_wide)| {
            // The first two objects are ClusterRoles, the next two Roles, and the fifth is no role.
            let kind = if role < 2 { "ClusterRole" } else { "Role" };
            let role_ref =
                json!({"apiGroup": GROUP, "kind": kind, "name": format!("o{role}-{CASE}")});
            let mut binding = json!({"roleRef": role_ref, "subjects": subjects});
            if is_wide && role < 2 {
                return ("clusterrolebindings", binding);
            }
            binding["metadata"]["namespace"] = namespace.into();
            ("rolebindings", binding)
        },
    );
    (vec(cluster_role, 2), vec(role, 2), vec(binding, 4..=8))
        .prop_map(|(a, b, c)| [a, b, c].concat())
}

fn question() -> impl Strategy<Value = Value> {
    let verb = || select(&["get", "list", "update"][..]);
    let object = (
        select(&["", "apps"][..]),
        select(&["pods", "deployments"][..]),
        select(&["", "", "log", "scale"][..]),
    );
    let place = (select(&["", "default", "kube-public"][..]), select(&["", "a", "c"][..]));
    let on_resource = (verb(), object, place).prop_map(|(verb, (group, resource, subresource), (namespace, name))| {
        let asked = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "name": name});
        json!({"resourceAttributes": asked})
    });
    let on_path = (verb(), select(&["/logs", "/logs/a", "/lost", "/other"][..]))
        .prop_map(|(verb, path)| json!({"nonResourceAttributes": {"verb": verb, "path": path}}));
    (
        prop_oneof![4 => on_resource, 1 => on_path],
        select(USERS),
        subsequence(&["g-CASE"][..], 0..=1),
    )
        .prop_map(|(mut spec, user, groups)| {
            (spec["user"], spec["groups"]) = (user.into(), groups.into());
            spec
        })
}

/// Kubernetes has no entry. These last objects also show when it has read all four kinds.
fn last_objects() -> [(&'static str, Value); 4] {
    let entry = json!({"nonResourceURLs": ["/"], "verbs": ["access"]});
    let canary = json!({"apiGroups": [""], "resources": ["canaries"], "verbs": ["sing"]});
    let wide = json!({"name": "last-CASE"});
    let namespaced = json!({"name": "last-CASE", "namespace": "default"});
    let binding = |metadata: &Value, kind| {
        let role_ref = json!({"apiGroup": GROUP, "kind": kind, "name": "last-CASE"});
        let everyone = USERS.iter().map(|name| json!({"kind": "User", "name": name}));
        json!({"metadata": metadata, "roleRef": role_ref, "subjects": Value::from_iter(everyone)})
    };
    [
        ("clusterroles", json!({"metadata": wide, "rules": [entry]})),
        ("clusterrolebindings", binding(&wide, "ClusterRole")),
        ("roles", json!({"metadata": namespaced, "rules": [canary]})),
        ("rolebindings", binding(&namespaced, "Role")),
    ]
}

#[tokio::test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn the_engine_decides_as_kube_apiserver_does() {
    let (admin, cluster) = (kube_admin(), ClusterName::root());
    let review = async |spec: &Value| {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        admin.post(path, json!({"spec": spec})).await.ok()["status"]["allowed"] == true
    };
    let mut verdicts = [0, 0];
    for (case, (policy, questions)) in
        Runner::new().cases(40).generate((policy(), vec(question(), 50))).enumerate()
    {
        let numbered = |value: &Value| -> Value {
            serde_json::from_str(&value.to_string().replace(CASE, &case.to_string())).unwrap()
        };
        let mut writer = RbacWriter::new();
        writer.apply(WatchEvent::Apply(cluster.clone(), LogicalCluster::local()));
        writer.mark_all_synced();
        for (at, (plural, mut object)) in policy.iter().cloned().chain(last_objects()).enumerate() {
            if object["metadata"]["name"].is_null() {
                object["metadata"]["name"] = format!("o{at}-{CASE}").into();
            }
            let object = numbered(&object);
            let namespace = object["metadata"]["namespace"].as_str();
            let within = namespace.map(|it| format!("namespaces/{it}/")).unwrap_or_default();
            admin.post(&format!("/apis/{GROUP}/v1/{within}{plural}"), object.clone()).await.ok();
            let key = ObjectKey::new(cluster.clone(), namespace, name(&object));
            writer.apply_json(GROUP, plural, &key, Some(object.to_string().as_bytes())).unwrap();
        }
        for seen in [
            json!({"user": USERS[1], "nonResourceAttributes": {"verb": "access", "path": "/"}}),
            json!({"user": USERS[1], "resourceAttributes": {"verb": "sing", "resource": "canaries", "namespace": "default"}}),
        ] {
            let is_allowed = async || review(&numbered(&seen)).await.then_some(());
            eventually_async("the policy to be read", is_allowed).await;
        }
        for spec in questions.iter().map(numbered) {
            let groups = spec["groups"].as_array().unwrap().iter().map(text);
            let user = User::new(text(&spec["user"])).with_groups(groups);
            let asked: AccessReview = serde_json::from_value(spec.clone()).unwrap();
            let asked = asked.attributes(&user, Scope::Cluster(&cluster));
            let own = writer.reader().authorize(&asked).await.unwrap();
            let real = review(&spec).await;
            assert_eq!(own == Decision::Allow, real, "{spec} under {policy:#?}");
            verdicts[usize::from(real)] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count >= 200), "{verdicts:?}");
}
