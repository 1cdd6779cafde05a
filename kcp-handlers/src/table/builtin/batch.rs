//! `batch`

use std::time::SystemTime;

use super::cells::{CONTAINERS, IMAGES, SELECTOR, containers, selector};
use super::define::*;
use crate::table::age;

const JOB_PODS: &str = "spec.jobTemplate.spec.template";

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("CronJob", &[
        NAME,
        text("Schedule", "spec.schedule", "When it runs, as cron writes it."),
        text_or("Timezone", "spec.timeZone", NONE, "The schedule's time zone."),
        made("Suspend", "Whether new runs are held back.", |o| {
            if o.is_true("spec.suspend") { "True" } else { "False" }.into()
        }).declared("boolean"),
        count("Active", "status.active", "How many of its Jobs are running."),
        timed("Last Schedule", "How long ago it last started a Job.", |o, now| {
            o.at("status.lastScheduleTime").present().map_or(NONE.into(), |last| last.age(now))
        }),
        AGE,
        made("Containers", "The containers in each Pod.", |o| containers(o.at(JOB_PODS), "name")).wide(),
        made("Images", "The images of those containers.", |o| containers(o.at(JOB_PODS), "image")).wide(),
        made("Selector", "Which Pods its Jobs own.", |o| {
            selector(o.at("spec.jobTemplate.spec.selector"))
        }).wide(),
    ]),
    kind("Job", &[
        NAME,
        made("Status", "How far it has come.", |o| status(o).into()),
        made("Completions", "Pods that succeeded, out of those needed.", completions),
        timed("Duration", "How long it ran, or has run.", duration),
        AGE, CONTAINERS, IMAGES, SELECTOR,
    ]),
];

fn status(job: Field<'_>) -> &'static str {
    let first =
        |kinds: &[&'static str]| kinds.iter().copied().find(|kind| job.condition_holds(kind));
    first(&["Complete", "Failed"])
        .or_else(|| job.is_deleted().then_some("Terminating"))
        .or_else(|| first(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]))
        .unwrap_or("Running")
}

fn completions(job: Field<'_>) -> String {
    let done = job.int("status.succeeded");
    match (job.at("spec.completions").0.as_i64(), job.int("spec.parallelism")) {
        (None, workers @ 2..) => format!("{done}/1 of {workers}"),
        (needed, _) => format!("{done}/{}", needed.unwrap_or(1)),
    }
}

fn duration(job: Field<'_>, now: SystemTime) -> String {
    let end = job.at("status.completionTime").time().unwrap_or(now);
    job.at("status.startTime").time().map(|start| age(start, end)).unwrap_or_default()
}
