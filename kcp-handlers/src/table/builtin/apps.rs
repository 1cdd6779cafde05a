//! `apps`

use super::cells::{CONTAINERS, IMAGES, SELECTOR, labels, qualified, selector_text};
use super::define::*;

pub(super) const DESIRED: Col = int_or("Desired", "spec.replicas", 1, "How many Pods it wants.");
pub(super) const CURRENT: Col = int("Current", "status.replicas", "How many Pods it has.");
pub(super) const READY: Col = int("Ready", "status.readyReplicas", "How many of them are ready.");

const READY_OF_DESIRED: Col = made("Ready", "Ready Pods, out of those wanted.", |o| {
    format!("{}/{}", o.int("status.readyReplicas"), o.int_or("spec.replicas", 1))
});

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("ControllerRevision", &[
        NAME,
        made("Controller", "Whose revision it is.", controller),
        int("Revision", "revision", "Its number in the sequence.").declared("string"),
        AGE,
    ]),
    kind("DaemonSet", &[
        NAME,
        int("Desired", "status.desiredNumberScheduled", "How many nodes should run its Pod."),
        int("Current", "status.currentNumberScheduled", "How many of them do."),
        int("Ready", "status.numberReady", "On how many the Pod is ready."),
        int("Up-to-date", "status.updatedNumberScheduled", "How many run the latest template."),
        int("Available", "status.numberAvailable", "On how many it has been ready long enough."),
        made("Node Selector", "Which nodes it is for.", |o| {
            labels(o, "spec.template.spec.nodeSelector")
        }),
        AGE, CONTAINERS, IMAGES, SELECTOR,
    ]),
    kind("Deployment", &[
        NAME,
        READY_OF_DESIRED,
        int("Up-to-date", "status.updatedReplicas", "How many Pods run the latest template.")
            .declared("string"),
        int("Available", "status.availableReplicas", "How many have been ready long enough.")
            .declared("string"),
        AGE, CONTAINERS, IMAGES,
        made("Selector", "Which Pods it owns.", |o| {
            selector_text(o.at("spec.selector")).unwrap_or_else(|| "<invalid>".into())
        }).wide(),
    ]),
    kind("ReplicaSet", &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, SELECTOR]),
    kind("StatefulSet", &[NAME, READY_OF_DESIRED, AGE, CONTAINERS, IMAGES]),
];

fn controller(revision: Field<'_>) -> String {
    let mut owners = revision.items("metadata.ownerReferences");
    let Some(owner) = owners.find(|owner| owner.is_true("controller")) else { return NONE.into() };
    let group = owner.str("apiVersion").split_once('/').map_or("", |(group, _)| group);
    format!("{}/{}", qualified(owner.str("kind"), group).to_lowercase(), owner.str("name"))
}
