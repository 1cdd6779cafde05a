use std::{collections::HashSet, time::SystemTime};

use kcp_core::{Condition, ConditionStatus};

use super::loss::Losses;
use crate::ClusterStatus;
use crate::status::heartbeat;

const HEALTHY: &str = "ControlPlaneHealthy";

// The ClusterProfile schema's limits, in characters.
const MAX_TYPE: usize = 316;
const MAX_REASON: usize = 1024;
const MAX_MESSAGE: usize = 32_768;

/// A Cluster's conditions, made to fit the stricter schema of a ClusterProfile.
pub(super) fn to_profile(
    all: &[Condition],
    now: SystemTime,
    losses: &mut Losses,
) -> Vec<Condition> {
    let fit = |(field, source, mut copy): (String, &Condition, Condition)| {
        if copy.type_.len() > MAX_TYPE || kcp_core::check_label_key(&copy.type_).is_err() {
            losses.add(field, "a ClusterProfile allows no condition of such a type");
            return None;
        }
        losses.add_unknown(&field, &source.unknown);
        if !is_reason(&copy.reason) {
            if !copy.reason.is_empty() {
                losses.add(format!("{field}.reason"), "a ClusterProfile's reason is one word");
            }
            copy.reason = "Unspecified".into();
        }
        if let Some((end, _)) = copy.message.char_indices().nth(MAX_MESSAGE) {
            copy.message.truncate(end);
            losses.add(format!("{field}.message"), "its end is past a ClusterProfile's limit");
        }
        copy.last_transition_time.get_or_insert_with(|| heartbeat(source).unwrap_or(now.into()));
        Some(copy)
    };
    let mut repeats = Losses::default();
    let copies = rename(all, ClusterStatus::OK, HEALTHY, &mut repeats);
    let copies = copies.into_iter().filter_map(fit).collect();
    losses.0.append(&mut repeats.0);
    copies
}

pub(super) fn to_cluster(all: &[Condition], losses: &mut Losses) -> Vec<Condition> {
    let copies = rename(all, HEALTHY, ClusterStatus::OK, losses).into_iter();
    let finish = |(field, source, copy): (String, &Condition, Condition)| {
        losses.add_unknown(&field, &source.unknown);
        copy
    };
    copies.map(finish).collect()
}

/// Each condition's path, itself, and a copy with the type `from` renamed to `to`. A type comes once.
fn rename<'a>(
    all: &'a [Condition],
    from: &str,
    to: &'a str,
    losses: &mut Losses,
) -> Vec<(String, &'a Condition, Condition)> {
    // The source's own verdict on health, a failing one first, wins over all that would share its type.
    let verdicts = all.iter().enumerate().filter(|(_, source)| source.type_ == from);
    let verdict = verdicts.min_by_key(|(_, source)| source.status != ConditionStatus::False);
    let mut seen = HashSet::new();
    let copies = all.iter().enumerate().filter_map(|(index, source)| {
        let field = format!("status.conditions[{index}]");
        let type_ = if source.type_ == from { to } else { &source.type_ };
        let outranked = type_ == to && verdict.is_some_and(|(verdict, _)| verdict != index);
        if outranked || !seen.insert(type_) {
            losses.add(field, "another condition takes its type");
            return None;
        }
        let mut copy =
            Condition::new(type_, source.status).because(&source.reason, &source.message);
        copy.last_transition_time = source.last_transition_time;
        Some((field, source, copy))
    });
    copies.collect()
}

fn is_reason(text: &str) -> bool {
    text.len() <= MAX_REASON
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.ends_with([',', ':'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_,:".contains(&byte))
}
