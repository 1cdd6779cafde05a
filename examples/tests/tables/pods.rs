//! Pods in states that nobody would think to write down.

use kcp_core::testing::Runner;
use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

fn container_status() -> impl Strategy<Value = Value> {
    let ended = |reason, code, signal| json!({"terminated": {"reason": reason, "exitCode": code, "signal": signal}});
    let states = vec![
        json!({}),
        json!({"running": {}}),
        json!({"running": {}}),
        json!({"waiting": {}}),
        json!({"waiting": {"reason": "PodInitializing"}}),
        json!({"waiting": {"reason": "CrashLoopBackOff"}}),
        ended("Completed", 0, 0),
        ended("Completed", 0, 0),
        ended("Completed", 0, 0),
        ended("OOMKilled", 137, 9),
        ended("", 137, 9),
        ended("", 2, 0),
    ];
    let last_end = option::of((2015..2025).prop_map(|year| format!("{year}-01-01T00:00:00Z")));
    let mostly = || prop::bool::weighted(0.7);
    (select(states), mostly(), mostly(), 0..3, last_end).prop_map(|(state, ready, started, restarts, end)| {
        let last = end.map(|end| json!({"terminated": {"exitCode": 1, "finishedAt": end}}));
        json!({"state": state, "ready": ready, "started": started, "restartCount": restarts, "lastState": last})
    })
}

prop_compose! {
    fn pod()(
        inits in vec((container_status(), any::<bool>()), 0..3),
        mains in vec(container_status(), 1..4),
        phase in select(&["Pending", "Running", "Running", "Succeeded", "Failed"][..]),
        reason in select(&["", "", "", "Evicted", "NodeLost"][..]),
        initialized in select(&["True", "True", "False"][..]),
        ready in select(&["True", "False"][..]),
        deleted in prop::bool::weighted(0.15),
    ) -> Value {
        let named = |prefix, index: usize, mut value: Value| {
            value["name"] = format!("{prefix}{index}").into();
            value
        };
        let (init_specs, init_statuses): (Vec<_>, Vec<_>) =
            inits.into_iter().enumerate().map(|(index, (status, sidecar))| {
                let spec = json!({"image": "i", "restartPolicy": sidecar.then_some("Always")});
                (named("init", index, spec), named("init", index, status))
            }).unzip();
        let (specs, statuses): (Vec<_>, Vec<_>) =
            mains.into_iter().enumerate().map(|(index, status)| {
                (named("main", index, json!({"image": "i"})), named("main", index, status))
            }).unzip();
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"deletionTimestamp": deleted.then_some("2026-01-01T00:00:00Z")},
            "spec": {"initContainers": init_specs, "containers": specs},
            "status": {
                "phase": phase,
                "reason": reason,
                "conditions": [
                    {"type": "Initialized", "status": initialized},
                    {"type": "Ready", "status": ready},
                ],
                "initContainerStatuses": init_statuses,
                "containerStatuses": statuses,
            },
        })
    }
}

/// The same Pods on every run.
pub fn generate(count: u32) -> Vec<Value> {
    let numbered = |(number, mut pod): (usize, Value)| {
        pod["metadata"]["name"] = format!("generated-{number}").into();
        pod
    };
    Runner::new().cases(count).generate(pod()).enumerate().map(numbered).collect()
}
