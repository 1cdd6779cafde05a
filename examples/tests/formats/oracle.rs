//! The same input to kube-apiserver and to our functions.

use std::collections::BTreeSet;

use http::Request;
use kcp_examples::testing::KubeApiserver;
use kcp_formats::{Patch, Writer, protobuf};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::common::{Caller, MERGE, kube_admin};
use crate::formats::{APPLY, writer};

/// Leaves out what Go's JSON shows for a field that is not set.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, field)| !field.is_null());
            set.map(|(name, field)| (name.clone(), without_nulls(field))).collect()
        }
        _ => value.clone(),
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn protobuf_reads_as_the_json_of_the_same_object() {
    let real = KubeApiserver::shared();
    real.kubectl().ok(&["create", "namespace", "formats"]);
    real.kubectl().flag("namespace", "formats").apply(include_str!("objects.yaml"));
    let server = Caller(real.client("admin"));
    let compare = async |method: &str, path: &str, body: Value| {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let json = server.send(method, path, "application/json", body.clone()).await.ok();
        let request = Request::builder().method(method).uri(path);
        let request = request.header("accept", protobuf::MEDIA_TYPE).body(body.into());
        let bytes = server.request(request.unwrap()).await.bytes;
        let mut both = [protobuf::decode(&bytes).unwrap().to_value(), without_nulls(&json)];
        for object in both.iter_mut().filter(|_| method == "POST") {
            // Each answer has times and a token of its own.
            object["metadata"].take();
            for field in ["/status/token", "/status/expirationTimestamp"] {
                if let Some(text) = object.pointer_mut(field) {
                    *text = text.is_string().into();
                }
            }
        }
        assert_eq!(both[0], both[1], "{path}");
    };

    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    for path in [
        "/api/v1/namespaces/formats".to_owned(),
        "/api/v1/namespaces/formats/serviceaccounts/default".to_owned(),
        "/apis/apps/v1/namespaces/formats/deployments/all".to_owned(),
        "/apis/apps/v1/namespaces/formats/deployments/all/scale".to_owned(),
        "/apis/coordination.k8s.io/v1/namespaces/formats/leases/all".to_owned(),
        format!("{rbac}/clusterroles/admin"),
        format!("{rbac}/clusterroles/system:discovery"),
        format!("{rbac}/clusterrolebindings/cluster-admin"),
        format!("{rbac}/namespaces/kube-system/roles/extension-apiserver-authentication-reader"),
        format!("{rbac}/namespaces/kube-system/rolebindings/system:controller:token-cleaner"),
    ] {
        compare("GET", &path, Value::Null).await;
    }
    for resource in ["configmaps", "secrets", "events", "services", "pods"] {
        compare("GET", &format!("/api/v1/namespaces/formats/{resource}/all"), Value::Null).await;
    }

    let (authn, authz) = ("/apis/authentication.k8s.io/v1", "/apis/authorization.k8s.io/v1");
    let asked =
        json!({"namespace": "formats", "verb": "get", "resource": "pods", "subresource": "log"});
    let subject = json!({"user": "a", "extra": {"k": ["1", "2"]}, "resourceAttributes": asked});
    let token = "/api/v1/namespaces/formats/serviceaccounts/default/token";
    for (path, spec) in [
        (token.to_owned(), json!({"audiences": ["a"], "expirationSeconds": 600})),
        (format!("{authn}/tokenreviews"), json!({"token": real.token("alice")})),
        (format!("{authn}/selfsubjectreviews"), Value::Null),
        (format!("{authz}/subjectaccessreviews"), subject.clone()),
        (format!("{authz}/namespaces/formats/localsubjectaccessreviews"), subject),
        (format!("{authz}/selfsubjectaccessreviews"), json!({"resourceAttributes": asked})),
    ] {
        compare("POST", &path, json!({"spec": spec})).await;
    }
}

/// Writes of a few managers to one object, which often meet.
struct Script {
    rng: TestRng,
    kind: &'static str,
}

struct Step {
    manager: &'static str,
    media_type: &'static str,
    force: bool,
    is_status: bool,
    body: Value,
}

impl Step {
    async fn send(&self, server: &Caller, path: &str) -> Value {
        let subresource = if self.is_status { "/status" } else { "" };
        let force = if self.force { "&force=true" } else { "" };
        let path = format!("{path}{subresource}?fieldManager={}{force}", self.manager);
        server.send("PATCH", &path, self.media_type, self.body.to_string()).await.body
    }
}

impl Script {
    fn new(kind: &'static str) -> Self {
        Self { rng: TestRng::deterministic_rng(RngAlgorithm::ChaCha), kind }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }

    /// Some of `fields`.
    fn some(&mut self, fields: Value) -> Value {
        let fields = fields.as_object().unwrap().clone().into_iter();
        fields.filter(|_| self.rng.random_bool(0.5)).collect()
    }

    /// Some of three items, in any order.
    fn list(&mut self, mut item: impl FnMut(&mut Self, u8) -> Value) -> Value {
        let mut numbers = [1, 2, 3];
        numbers.sort_by_cached_key(|_| self.rng.next_u32());
        numbers.into_iter().take(self.pick(&[1, 1, 2, 3])).map(|n| item(self, n)).collect()
    }

    fn word(&mut self) -> &'static str {
        self.pick(&["x", "x", "x", "y"])
    }

    fn words(&mut self) -> Value {
        json!({self.pick(&["a", "b"]): self.word(), self.pick(&["b", "c"]): self.word()})
    }

    fn container(&mut self, number: u8) -> Value {
        let optional = json!({
            "args": [self.word()],
            "env": self.list(|it, n| json!({"name": format!("E{n}"), "value": it.word()})),
            "ports": self.list(|it, n| match it.pick(&[true, false]) {
                true => json!({"containerPort": n}),
                false => json!({"containerPort": n, "protocol": "UDP"}),
            }),
            "securityContext": {self.pick(&["runAsUser", "runAsGroup"]): self.pick(&[1, 1, 2])},
        });
        let mut container = self.some(optional);
        container["name"] = format!("c{number}").into();
        container["image"] = self.word().into();
        container
    }

    fn spec(&mut self) -> (&'static str, Value) {
        if self.kind == "Deployment" {
            let optional = json!({
                "nodeSelector": self.words(),
                "imagePullSecrets": self.list(|_, n| json!({"name": format!("s{n}")})),
                "volumes": self.list(|it, n| json!({"name": format!("v{n}"), "configMap": {"name": it.word()}})),
            });
            let mut pod = self.some(optional);
            pod["containers"] = self.list(Self::container);
            let optional = json!({"replicas": self.pick(&[2, 2, 3]), "minReadySeconds": 5});
            let mut spec = self.some(optional);
            spec["selector"] = json!({"matchLabels": {"app": "a"}});
            spec["template"] = json!({"metadata": {"labels": {"app": "a"}}, "spec": pod});
            return ("apps/v1", spec);
        }
        let optional = json!({"selector": self.words(), "publishNotReadyAddresses": true});
        let mut spec = self.some(optional);
        spec["ports"] =
            self.list(|it, n| json!({"name": format!("p{n}"), "port": n, "targetPort": it.word()}));
        ("v1", spec)
    }

    fn step(&mut self, is_first: bool) -> Step {
        let optional = json!({
            "labels": self.words(),
            "annotations": self.words(),
            "finalizers": self.list(|_, n| format!("example.com/f{n}").into()),
        });
        let mut metadata = self.some(optional);
        metadata["name"] = "shared".into();
        let (api_version, spec) = self.spec();
        let mut body = json!({"apiVersion": api_version, "kind": self.kind, "metadata": metadata, "spec": spec});
        let is_status = !is_first && self.kind == "Deployment" && self.rng.random_bool(0.15);
        if is_status {
            let conditions =
                self.list(|it, n| json!({"type": format!("T{n}"), "status": it.word()}));
            body = json!({"apiVersion": api_version, "kind": self.kind, "metadata": {"name": "shared"}, "status": {"conditions": conditions}});
        }
        // Go makes an updater the manager of a condition's unset times too.
        let media_type =
            if is_first || is_status || self.rng.random_bool(0.8) { APPLY } else { MERGE };
        let force = media_type == APPLY && self.rng.random_bool(0.5);
        Step { manager: self.pick(&["a", "b", "c"]), media_type, force, is_status, body }
    }
}

/// Each manager with each of its fields.
fn owners(object: &Value) -> BTreeSet<String> {
    fn add(path: String, fields: &Value, all: &mut BTreeSet<String>) {
        let fields = fields.as_object().unwrap();
        for (step, below) in fields.iter().filter(|(step, _)| *step != ".") {
            add(format!("{path} {step}"), below, all);
        }
        // When an apply empties one of these, kube-apiserver leaves its creator managing what is gone.
        let holders =
            "labels annotations finalizers env ports securityContext volumes imagePullSecrets";
        let is_holder = holders.split(' ').any(|name| path.ends_with(&format!("f:{name}")));
        if (fields.is_empty() || fields.contains_key("."))
            && !(is_holder && path.starts_with("Update"))
        {
            all.insert(path);
        }
    }
    let mut all = BTreeSet::new();
    for entry in object["metadata"]["managedFields"].as_array().into_iter().flatten() {
        let words =
            ["operation", "manager", "subresource"].map(|it| entry[it].as_str().unwrap_or("-"));
        add(words.join(" "), &entry["fieldsV1"], &mut all);
    }
    all
}

#[track_caller]
fn assert_same_owners(ours: &Value, real: &Value, context: &str) {
    let (ours, real) = (owners(ours), owners(real));
    let (more, fewer): (Vec<_>, Vec<_>) =
        (ours.difference(&real).collect(), real.difference(&ours).collect());
    assert!(
        more.is_empty() && fewer.is_empty(),
        "only ours: {more:?}\nonly theirs: {fewer:?}\n{context}"
    );
}

fn conflicts(status: &Value) -> BTreeSet<String> {
    let causes = status["details"]["causes"].as_array().into_iter().flatten();
    causes.map(|it| format!("{} {} {}", it["reason"], it["message"], it["field"])).collect()
}

fn content(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!([metadata["labels"], metadata["annotations"], metadata["finalizers"], object["spec"]])
}

/// Each step starts from kube-apiserver's object, which also fills in the defaults of our result.
#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn every_write_has_kube_apiservers_result_and_managers() {
    let server = kube_admin();
    for (kind, path) in [
        ("Deployment", "/apis/apps/v1/namespaces/default/deployments/shared"),
        ("Service", "/api/v1/namespaces/default/services/shared"),
    ] {
        let (mut script, mut live, mut outcomes) = (Script::new(kind), Value::Null, [0; 3]);
        for number in 0..300 {
            let step = script.step(number == 0);
            let context =
                format!("step {number}, {}: {}\non {}", step.manager, step.body, content(&live));
            let subresource = step.is_status.then_some("status");
            let by = Writer { subresource, ..writer(step.manager) };
            let real = step.send(&server, path).await;
            let patch = Patch::parse(step.media_type, step.body.to_string().as_bytes(), step.force);
            match super::apply_patch(&patch.unwrap(), &live, &by) {
                Err(refused) => {
                    assert_eq!(conflicts(&json!(refused)), conflicts(&real), "{context}");
                    outcomes[0] += 1;
                    continue;
                }
                // Such as a container whose image was given up.
                Ok(_) if real["code"] == 422 => continue,
                Ok(_) if step.media_type == MERGE => {
                    let mut ours = real.clone();
                    ours["metadata"]["managedFields"].take();
                    super::record_update(Some(&live), &mut ours, &by);
                    assert_same_owners(&ours, &real, &context);
                    outcomes[1] += 1;
                }
                Ok(mut ours) => {
                    assert_same_owners(&ours, &real, &context);
                    ours["metadata"]["resourceVersion"].take();
                    if step.is_status {
                        let status = format!("{path}/status?dryRun=All");
                        let ours = server.put(&status, ours.clone()).await.body;
                        assert_eq!(ours["status"], real["status"], "{context}");
                    }
                    let ours = server.put(&format!("{path}?dryRun=All"), ours).await.body;
                    assert_eq!(content(&ours), content(&real), "{context}\n{}", ours["message"]);
                    outcomes[2] += 1;
                }
            }
            live = without_nulls(&real);
        }
        assert!(outcomes.iter().all(|&count| count > 25), "{kind}: {outcomes:?}");
    }
}
