//! Events. The core group and `events.k8s.io` hold the same facts under different names.

use super::define::*;

#[rustfmt::skip]
pub(super) const EVENT: Kind = kind("Event", &[
    timed("Last Seen", "How long ago it last happened.", |o, now| last_seen(o).age(now)),
    text("Type", "type", "Normal or Warning."),
    text("Reason", "reason", "Why it happened, in a word."),
    made("Object", "What it happened to.", object),
    made("Subobject", "Which part of that object.", |o| subject(o).str("fieldPath").into()).wide(),
    made("Source", "Who reported it.", source).wide(),
    made("Message", "What happened.", |o| either(o, "message", "note").as_str().trim().into()),
    timed("First Seen", "How long ago it first happened.", |o, now| first_seen(o).age(now)).wide(),
    value("Count", "How often it happened.", |o| occurrences(o).into()).wide(),
    NAME.wide(),
]);

fn either<'a>(event: Field<'a>, core: &str, newer: &str) -> Field<'a> {
    event.key(core).or(event.key(newer))
}

fn subject(event: Field<'_>) -> Field<'_> {
    either(event, "involvedObject", "regarding")
}

fn first_seen(event: Field<'_>) -> Field<'_> {
    either(event, "firstTimestamp", "deprecatedFirstTimestamp").or(event.key("eventTime"))
}

fn last_seen(event: Field<'_>) -> Field<'_> {
    match event.key("series").present() {
        Some(series) => series.key("lastObservedTime"),
        None => either(event, "lastTimestamp", "deprecatedLastTimestamp").or(first_seen(event)),
    }
}

fn occurrences(event: Field<'_>) -> i64 {
    match event.key("series").present() {
        Some(series) => series.int("count"),
        None => {
            either(event, "count", "deprecatedCount").0.as_i64().filter(|n| *n != 0).unwrap_or(1)
        }
    }
}

fn object(event: Field<'_>) -> String {
    let kind = subject(event).str("kind").to_lowercase();
    match subject(event).str("name") {
        "" => kind,
        name => format!("{kind}/{name}"),
    }
}

fn source(event: Field<'_>) -> String {
    let source = either(event, "source", "deprecatedSource");
    let reporter = either(event, "reportingComponent", "reportingController");
    let component = source.key("component").or(reporter).as_str();
    match source.key("host").or(event.key("reportingInstance")).as_str() {
        "" => component.into(),
        instance => format!("{component}, {instance}"),
    }
}
