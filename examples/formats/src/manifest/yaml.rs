//! Reads YAML documents at a cost in proportion to their size.

use kcp_core::json::JsonBuf;
use serde_saphyr::{UserMessageFormatter, budget::BudgetBreach};

use super::{MAX_DEPTH, slips};

/// What aliases may add to a file, beyond an amount in proportion to its size.
const ALIAS_EVENTS: usize = 250_000;
const ALIAS_BYTES: usize = 16 << 20;

pub(super) fn parse(text: &str) -> Result<Vec<JsonBuf>, String> {
    // The file's size bounds all but what aliases expand to, so only that needs a budget.
    let (events, bytes) = (ALIAS_EVENTS + 2 * text.len(), ALIAS_BYTES + 4 * text.len());
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: bytes,
            max_recorded_anchor_bytes: bytes,
            max_recorded_anchor_events: events,
            max_events: events,
            max_nodes: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: events },
        emit_comments: false,
        // kubectl reads YAML 1.1, where `defaultMode: 0644` is octal.
        legacy_octal_numbers: true,
        // The lines around a fault may be a Secret's.
        with_snippet: false,
    };
    let documents = serde_saphyr::from_str_multiple_with_options::<JsonBuf, _>(text, options);
    let documents: Vec<_> = documents.map_err(|error| describe(error, text))?;
    documents.iter().try_for_each(|document| slips::check_keys(document))?;
    Ok(documents)
}

fn describe(error: serde_saphyr::Error, text: &str) -> String {
    let line = error.location().map(|at| format!("line {}: ", at.line())).unwrap_or_default();
    let message = error.render_with_formatter(&UserMessageFormatter);
    match (error.budget_breach(), error.original_error()) {
        (breach, _)
            if matches!(breach, Some(BudgetBreach::Depth { .. }))
                || message.contains("recursion limit") =>
        {
            format!("{line}nested deeper than the limit of {MAX_DEPTH} levels")
        }
        (Some(_), _) | (_, serde_saphyr::Error::AliasReplayLimitExceeded { .. }) => {
            format!(
                "{line}YAML aliases expand beyond the limit of {ALIAS_EVENTS} events and {} MiB, \
                 plus 2 events and 4 bytes for each byte of the file",
                ALIAS_BYTES >> 20
            )
        }
        (_, serde_saphyr::Error::NonFiniteFloat { .. }) => {
            format!("{line}this reads as a number that JSON cannot hold; put it in quotes")
        }
        _ => match error.location().and_then(|at| slips::likely_cause(text, at.line())) {
            Some(cause) => format!("{cause} ({message})"),
            None => message,
        },
    }
}
