//! `autoscaling`

use kcp_core::json::JsonBuf;
use serde_json::json;

use super::cells::{and_more, join, slashed};
use super::define::*;

/// The target of an autoscaler that names none.
const DEFAULT_CPU_PERCENT: i64 = 80;
const SHOWN: usize = 2;

#[rustfmt::skip]
const fn autoscaler(targets: fn(Field<'_>) -> String) -> [Col; 7] {
    [
        NAME,
        made("Reference", "What it scales.", |o| slashed(o.at("spec.scaleTargetRef"), "kind", "name")),
        made("Targets", "Each metric's value and its goal.", targets),
        text_or("MinPods", "spec.minReplicas", "1", "The fewest Pods that it allows."),
        int("MaxPods", "spec.maxReplicas", "The most Pods that it allows.").declared("string"),
        int("Replicas", "status.currentReplicas", "How many Pods there are.").declared("string"),
        AGE,
    ]
}

#[rustfmt::skip]
pub(super) const KINDS: &[Kind] = &[
    kind("HorizontalPodAutoscaler", &autoscaler(v2_targets)),
    Kind { version: Some("v1"), ..kind("HorizontalPodAutoscaler", &autoscaler(v1_targets)) },
    kind("Scale", &[
        NAME.format(""),
        int("Desired", "spec.replicas", "How many Pods are wanted."),
        int("Available", "status.replicas", "How many there are."),
        AGE,
    ]),
];

/// One metric's goal or reading, whichever version it came from.
struct Amount<'a> {
    total: Field<'a>,
    average: Field<'a>,
    percent: Field<'a>,
}

/// The part of a metric that its `type` names.
fn source(metric: Field<'_>) -> Field<'_> {
    metric.key(match metric.str("type") {
        "ContainerResource" => "containerResource",
        "External" => "external",
        "Object" => "object",
        "Pods" => "pods",
        _ => "resource",
    })
}

fn describe(metric: Field<'_>, goal: Amount<'_>, now: Amount<'_>) -> String {
    let averages = format!("{}/{}", now.average.text_or(UNKNOWN), goal.average.text_or(UNKNOWN));
    let percent = |amount: Field<'_>, default: &str| {
        amount.0.as_i64().map_or_else(|| default.into(), |percent| format!("{percent}%"))
    };
    let name = source(metric).str("name");
    match (metric.str("type"), goal.average.present().is_some()) {
        ("Pods", _) => averages,
        ("External" | "Object", true) => format!("{averages} (avg)"),
        ("External" | "Object", false) => {
            format!("{}/{}", now.total.text_or(UNKNOWN), goal.total.text_or(UNKNOWN))
        }
        ("Resource" | "ContainerResource", true) => format!("{name}: {averages}"),
        ("Resource" | "ContainerResource", false) => {
            format!("{name}: {}/{}", percent(now.percent, UNKNOWN), percent(goal.percent, "<auto>"))
        }
        _ => "<unknown type>".into(),
    }
}

fn summary(total: usize, metrics: impl Iterator<Item = String>) -> String {
    match total {
        0 => format!("cpu: {UNKNOWN}/{DEFAULT_CPU_PERCENT}%"),
        total => and_more(join(metrics.take(SHOWN), ", "), total.saturating_sub(SHOWN)),
    }
}

fn v2_targets(scaler: Field<'_>) -> String {
    fn amount(at: Field<'_>) -> Amount<'_> {
        let (total, average) = (at.key("value"), at.key("averageValue"));
        Amount { total, average, percent: at.key("averageUtilization") }
    }
    let mut readings = scaler.items("status.currentMetrics");
    let metrics = scaler.items("spec.metrics");
    summary(
        metrics.clone().count(),
        metrics.map(|metric| {
            let reading =
                readings.next().filter(|reading| reading.str("type") == metric.str("type"));
            let current = source(reading.unwrap_or(Field::ABSENT)).key("current");
            describe(metric, amount(source(metric).key("target")), amount(current))
        }),
    )
}

/// Version 1 has fields for CPU only. Other metrics are JSON in annotations.
fn v1_targets(scaler: Field<'_>) -> String {
    fn amount<'a>(at: Field<'a>, [total, average, percent]: [&str; 3]) -> Amount<'a> {
        let average = at.key(average).or(at.key("averageValue"));
        Amount { total: at.key(total), average, percent: at.key(percent) }
    }
    fn name(it: Field<'_>) -> [&str; 3] {
        [it.str("type"), source(it).str("name"), source(it).str("metricName")]
    }
    const GOAL: [&str; 3] = ["targetValue", "targetAverageValue", "targetAverageUtilization"];
    const NOW: [&str; 3] = ["currentValue", "currentAverageValue", "currentAverageUtilization"];

    let read = |annotation, cpu_path, cpu_key: &str| {
        let list = JsonBuf::parse(scaler.annotation(annotation).as_str().as_bytes());
        let cpu = scaler.at(cpu_path).0.as_i64().map(|percent| {
            JsonBuf::from(
                json!({"type": "Resource", "resource": {"name": "cpu", cpu_key: percent}}),
            )
        });
        JsonBuf::from_iter(list.unwrap_or_default().items().chain(cpu.as_deref()))
    };
    let metrics = read(
        "autoscaling.alpha.kubernetes.io/metrics",
        "spec.targetCPUUtilizationPercentage",
        GOAL[2],
    );
    let readings = read(
        "autoscaling.alpha.kubernetes.io/current-metrics",
        "status.currentCPUUtilizationPercentage",
        NOW[2],
    );
    summary(
        metrics.items().count(),
        metrics.items().map(Field).map(|metric| {
            // CPU has lost its place in the order, so readings are found by name.
            let wanted = name(metric);
            let reading = readings.items().map(Field).find(|reading| name(*reading) == wanted);
            let current = source(reading.unwrap_or(Field::ABSENT));
            describe(metric, amount(source(metric), GOAL), amount(current, NOW))
        }),
    )
}
