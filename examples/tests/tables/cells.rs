//! Cells that need no server to check. `oracle` checks all of them against one.

use kcp_core::Time;
use kcp_handlers::table::{Row, TableProvider};
use serde_json::{Value, json};

use crate::tables::{read, text};

fn row(object: &Value) -> Row {
    let now: Time = "2026-01-01T00:00:00Z".parse().unwrap();
    TableProvider::new().convert(object, std::time::SystemTime::from(now)).unwrap().rows.remove(0)
}

#[test]
fn a_pod_shows_the_most_telling_part_of_its_state() {
    let rows = read("objects/pods.yaml").into_iter().map(|pod| row(&pod));
    let lines = rows.map(|row| Vec::from_iter(row.cells[..4].iter().map(text)).join(" | "));
    assert_eq!(
        Vec::from_iter(lines),
        [
            "new | 0/1 | Pending | 0",
            "running | 1/1 | Running | 0",
            "gated | 0/1 | SchedulingGated | 0",
            "nominated | 0/1 | Pending | 0",
            "evicted | 0/1 | Evicted | 0",
            "crashing | 0/1 | CrashLoopBackOff | 5 (3m20s ago)",
            "initializing | 0/1 | Init:1/2 | 2",
            "sidecar | 2/2 | Running | 1",
            "done | 0/1 | Completed | 0",
            "half-failed | 0/2 | Completed | 0",
            "terminating | 1/1 | Terminating | 0",
        ]
    );
}

#[test]
fn only_a_pod_that_has_ended_is_marked_completed() {
    let rows = read("objects/pods.yaml").into_iter().map(|pod| row(&pod));
    let marked = rows.filter(|row| row.conditions.iter().any(|c| c.type_ == "Completed"));
    assert_eq!(
        json!(Vec::from_iter(marked.map(|row| row.cells[0].clone()))),
        json!(["evicted", "done", "half-failed"])
    );
}

#[test]
fn composed_cells_are_written_as_kubernetes_writes_them() {
    let objects = read("objects");
    for (kind, name, column, cell) in [
        ("Deployment", "rolling", 7, "app,!old,tier=front,tier notin (back),zone in (a,b)"),
        ("Endpoints", "many", 1, "192.0.2.1:80,[2001:db8::1]:80,192.0.2.1:443 + 2 more..."),
        ("Service", "balanced", 3, "192.0.2.7,a-long-name.invalid,192.0.2.1"),
        ("Service", "balanced", 4, "80:30003/TCP"),
        ("Node", "full", 1, "Ready,SchedulingDisabled"),
        ("Node", "full", 2, "edge,worker"),
        ("ResourceQuota", "used", 2, "limits.cpu: 0/2, limits.memory: 256Mi/1Gi"),
        ("Job", "workers", 2, "1/1 of 3"),
        ("Job", "complete", 3, "3h20m"),
        ("HorizontalPodAutoscaler", "cpu", 2, "cpu: 12%/50%"),
        ("HorizontalPodAutoscaler", "resources", 2, "memory: 300Mi/1Gi, cpu: 7%/70% + 1 more..."),
        ("Ingress", "many", 2, "a.invalid,b.invalid,c.invalid + 2 more..."),
        ("PersistentVolume", "failed", 2, "RWO,ROX,RWX"),
        ("StorageClass", "fast", 0, "fast (default)"),
        ("CertificateSigningRequest", "issued", 5, "Approved,Failed,Issued"),
        ("Event", "counted", 5, "kubelet, full"),
    ] {
        let object = objects.iter().find(|o| o["kind"] == kind && o["metadata"]["name"] == name);
        assert_eq!(row(object.unwrap()).cells[column], cell, "{kind} {name}");
    }
}
