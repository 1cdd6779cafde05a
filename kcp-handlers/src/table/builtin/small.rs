//! The groups that have one kind each.

use super::cells::slashed;
use super::define::*;
use crate::table::age::span;

#[rustfmt::skip]
pub(super) const API_SERVICE: Kind = kind("APIService", &[
    NAME,
    made("Service", "What serves the API.", |o| {
        o.at("spec.service").present().map_or("Local".into(), |to| slashed(to, "namespace", "name"))
    }),
    made("Available", "Whether it answers, or why not.", availability),
    AGE,
]);

#[rustfmt::skip]
pub(super) const SIGNING_REQUEST: Kind = kind("CertificateSigningRequest", &[
    NAME, AGE,
    text_or("SignerName", "spec.signerName", NONE, "Who is asked to sign."),
    text("Requestor", "spec.username", "Who asks."),
    made("RequestedDuration", "How long the certificate should last.", |o| {
        o.at("spec.expirationSeconds").0.as_i64().map_or(NONE.into(), span)
    }),
    made("Condition", "What was decided, and whether it was issued.", decision),
]);

pub(super) const LEASE: Kind =
    kind("Lease", &[NAME, text("Holder", "spec.holderIdentity", "Who holds it."), AGE]);

pub(super) const RUNTIME_CLASS: Kind =
    kind("RuntimeClass", &[NAME, text("Handler", "handler", "The runtime that it picks."), AGE]);

#[rustfmt::skip]
pub(super) const DISRUPTION_BUDGET: Kind = kind("PodDisruptionBudget", &[
    NAME,
    text_or("Min Available", "spec.minAvailable", "N/A", "How many Pods must stay up."),
    text_or("Max Unavailable", "spec.maxUnavailable", "N/A", "How many Pods may be down."),
    int("Allowed Disruptions", "status.disruptionsAllowed", "How many may be evicted now."),
    AGE,
]);

#[rustfmt::skip]
pub(super) const PRIORITY_CLASS: Kind = kind("PriorityClass", &[
    NAME,
    int("Value", "value", "The priority that it gives."),
    flag("Global-Default", "globalDefault", false, "Whether Pods without a class get it."),
    AGE,
    text_or("PreemptionPolicy", "preemptionPolicy", "PreemptLowerPriority",
        "Whether its Pods may evict others."),
]);

fn availability(service: Field<'_>) -> String {
    let Some(available) = service.condition("Available") else { return "Unknown".into() };
    match (available.str("status"), available.str("reason")) {
        (status @ "True", _) | (status, "") => status.into(),
        (status, reason) => format!("{status} ({reason})"),
    }
}

fn decision(request: Field<'_>) -> String {
    let has = |kind: &&str| request.condition(kind).is_some();
    let verdict = ["Denied", "Approved"].into_iter().find(has).unwrap_or("Pending");
    let failed = if has(&"Failed") { ",Failed" } else { "" };
    [verdict, failed, if request.has("status.certificate") { ",Issued" } else { "" }].concat()
}
