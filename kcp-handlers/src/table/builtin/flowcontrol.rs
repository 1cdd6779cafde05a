//! `flowcontrol.apiserver.k8s.io`

use std::cmp::Ordering;

use serde_json::Value;

use super::define::*;

const QUEUING: &str = "spec.limited.limitResponse.queuing";

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    Kind {
        order: Some(by_precedence),
        ..kind("FlowSchema", &[
            NAME,
            text("PriorityLevel", "spec.priorityLevelConfiguration.name", "Where its requests go."),
            int_or("MatchingPrecedence", "spec.matchingPrecedence", 1000, "The lowest is tried first.")
                .declared("string"),
            text_or("DistinguisherMethod", "spec.distinguisherMethod.type", NONE,
                "How its requests are split into flows."),
            AGE,
            made("MissingPL", "Whether its priority level is missing.", |o| {
                o.condition("Dangling").map_or("?", |dangling| dangling.str("status")).into()
            }),
        ])
    },
    kind("PriorityLevelConfiguration", &[
        NAME,
        text("Type", "spec.type", "Exempt or Limited."),
        value("NominalConcurrencyShares", "Its share of the server.", |o| {
            setting(o.at("spec.limited"), "nominalConcurrencyShares", 30)
        }),
        value("Queues", "How many queues it has.", |o| setting(o.at(QUEUING), "queues", 64)),
        value("HandSize", "How many a flow may use.", |o| setting(o.at(QUEUING), "handSize", 8)),
        value("QueueLengthLimit", "How long a queue may grow.", |o| {
            setting(o.at(QUEUING), "queueLengthLimit", 50)
        }),
        AGE,
    ]),
];

/// The order in which a server tries the schemas: by precedence, then by name.
fn by_precedence(a: &[Value], b: &[Value]) -> Ordering {
    fn key(cells: &[Value]) -> (Option<i64>, Option<&str>) {
        (cells.get(2).and_then(Value::as_i64), cells.first().and_then(Value::as_str))
    }
    key(a).cmp(&key(b))
}

fn setting(section: Field<'_>, key: &str, default: i64) -> Value {
    section.present().map_or(NONE.into(), |section| section.int_or(key, default).into())
}
