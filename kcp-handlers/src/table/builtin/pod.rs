//! Pods, whose status is pieced together from their containers'.

use std::{collections::BTreeSet, time::SystemTime};

use kcp_core::Condition;

use super::define::*;
use crate::table::age;

#[rustfmt::skip]
pub(super) const POD: Kind = Kind {
    condition: completed,
    joint: |object, now| {
        let pod = Pod::new(object);
        vec![pod.ready(), pod.status(), pod.restarts(now)]
    },
    reads: &[
        "metadata.deletionTimestamp", "spec.nodeName", "spec.readinessGates",
        // Only their number, so a key that none has.
        "spec.containers.-", "spec.initContainers.name", "spec.initContainers.restartPolicy",
        "status.phase", "status.reason", "status.podIP", "status.podIPs", "status.nominatedNodeName",
        "status.conditions.type", "status.conditions.status", "status.conditions.reason",
        "status.containerStatuses.ready", "status.containerStatuses.restartCount",
        "status.containerStatuses.state", "status.containerStatuses.lastState.terminated.finishedAt",
        "status.initContainerStatuses.name", "status.initContainerStatuses.started",
        "status.initContainerStatuses.ready", "status.initContainerStatuses.restartCount",
        "status.initContainerStatuses.state", "status.initContainerStatuses.lastState.terminated.finishedAt",
    ],
    ..kind("Pod", &[
        NAME,
        joint("Ready", "How many containers and sidecars are ready."),
        joint("Status", "The most telling thing about its state."),
        joint("Restarts", "How often containers restarted, and when last."),
        AGE,
        made("IP", "Its first address.", |o| {
            let first = o.items("status.podIPs").next().map(|address| address.key("ip"));
            first.unwrap_or(o.at("status.podIP")).text_or(NONE)
        }).wide(),
        text_or("Node", "spec.nodeName", NONE, "Where it runs.").wide(),
        text_or("Nominated Node", "status.nominatedNodeName", NONE,
            "Where room is being made for it.").wide(),
        made("Readiness Gates", "How many of its readiness gates are open.", gates).wide(),
    ])
};

struct Pod<'a> {
    object: Field<'a>,
    status: Field<'a>,
    /// The init containers that keep running.
    sidecars: BTreeSet<&'a str>,
    /// The first init container that the rest are waiting for, and its position.
    blocker: Option<(usize, Field<'a>)>,
}

impl<'a> Pod<'a> {
    fn new(object: Field<'a>) -> Self {
        let sidecars = object
            .items("spec.initContainers")
            .filter(|init| init.str("restartPolicy") == "Always");
        let sidecars = sidecars.map(|sidecar| sidecar.str("name")).collect();
        let status = object.key("status");
        let pod = Self { object, status, sidecars, blocker: None };
        let mut inits = status.items("initContainerStatuses").enumerate();
        Self {
            blocker: inits.find(|(_, init)| !succeeded(*init) && !pod.is_live_sidecar(*init)),
            ..pod
        }
    }

    fn is_sidecar(&self, init: Field<'_>) -> bool {
        self.sidecars.contains(init.str("name"))
    }

    fn is_live_sidecar(&self, init: Field<'_>) -> bool {
        self.is_sidecar(init) && init.is_true("started") && !succeeded(init)
    }

    /// A sidecar that fails later does not send the Pod back to initializing.
    fn is_initialized(&self) -> bool {
        self.blocker.is_none() || self.object.condition_holds("Initialized")
    }

    /// The statuses of the init containers that have had their turn.
    fn inits(&self) -> impl Iterator<Item = Field<'a>> {
        let reached = self.blocker.map_or(usize::MAX, |(position, _)| position + 1);
        self.status.items("initContainerStatuses").take(reached)
    }

    /// The statuses of the main containers, which say nothing before initialization ends.
    fn mains(&self) -> impl Iterator<Item = Field<'a>> {
        let shown = if self.is_initialized() { usize::MAX } else { 0 };
        self.status.items("containerStatuses").take(shown)
    }

    fn ready(&self) -> String {
        let sidecars =
            self.inits().filter(|init| self.is_live_sidecar(*init) && init.is_true("ready"));
        let ready = sidecars.count() + self.mains().filter(|main| is_serving(*main)).count();
        format!("{ready}/{}", self.object.items("spec.containers").count() + self.sidecars.len())
    }

    fn restarts(&self, now: SystemTime) -> String {
        let initialized = self.is_initialized();
        let inits = self.inits().filter(|init| !initialized || self.is_sidecar(*init));
        let (mut count, mut last) = (0_i64, None);
        for container in inits.chain(self.mains()) {
            count = count.saturating_add(container.int("restartCount"));
            last = last.max(container.at("lastState.terminated.finishedAt").time());
        }
        match last {
            Some(last) if count != 0 => format!("{count} ({} ago)", age(last, now)),
            _ => count.to_string(),
        }
    }

    fn status(&self) -> String {
        let pod = self.object;
        if pod.is_deleted() && pod.str("status.reason") == "NodeLost" {
            return "Unknown".into();
        }
        if pod.is_deleted() && !matches!(pod.str("status.phase"), "Succeeded" | "Failed") {
            return "Terminating".into();
        }
        let status = self.mains().find_map(trouble).or_else(|| self.init_status());
        let status = status.unwrap_or_else(|| match pod.condition("PodScheduled") {
            Some(scheduled) if scheduled.str("reason") == "SchedulingGated" => {
                "SchedulingGated".into()
            }
            _ => pod.at("status.reason").or(pod.at("status.phase")).text_or("Pending"),
        });
        // One container's end is not the Pod's.
        match status == "Completed" && self.mains().any(is_serving) {
            true if pod.condition_holds("Ready") => "Running".into(),
            true => "NotReady".into(),
            false => status,
        }
    }

    fn init_status(&self) -> Option<String> {
        let (position, init) = self.blocker?;
        let why = ending(init).unwrap_or_else(|| match init.str("state.waiting.reason") {
            "" | "PodInitializing" => {
                format!("{position}/{}", self.object.items("spec.initContainers").count())
            }
            reason => reason.into(),
        });
        Some(format!("Init:{why}"))
    }
}

fn succeeded(container: Field<'_>) -> bool {
    container.at("state.terminated").present().is_some_and(|end| end.int("exitCode") == 0)
}

fn is_serving(container: Field<'_>) -> bool {
    container.is_true("ready") && container.has("state.running") && trouble(container).is_none()
}

/// Why a container is not running.
fn trouble(container: Field<'_>) -> Option<String> {
    match container.str("state.waiting.reason") {
        "" => ending(container),
        reason => Some(reason.into()),
    }
}

fn ending(container: Field<'_>) -> Option<String> {
    let end = container.at("state.terminated").present()?;
    Some(match (end.str("reason"), end.int("signal")) {
        ("", 0) => format!("ExitCode:{}", end.int("exitCode")),
        ("", signal) => format!("Signal:{signal}"),
        (reason, _) => reason.into(),
    })
}

fn gates(pod: Field<'_>) -> String {
    let gates = pod.items("spec.readinessGates");
    let total = gates.clone().count();
    if total == 0 {
        return NONE.into();
    }
    let holding =
        pod.items("status.conditions").filter(|condition| condition.str("status") == "True");
    let holding: BTreeSet<_> = holding.map(|condition| condition.str("type")).collect();
    format!("{}/{total}", gates.filter(|gate| holding.contains(gate.str("conditionType"))).count())
}

fn completed(pod: Field<'_>) -> Option<Condition> {
    let phase = pod.str("status.phase");
    let message = match phase {
        "Succeeded" => "Every container ended well.",
        "Failed" => "The Pod ended in failure.",
        _ => return None,
    };
    Some(Condition::new("Completed", true).because(phase, message))
}
