//! Reads YAML documents at a cost in proportion to their size.

use serde_json::Value;
use serde_saphyr::{UserMessageFormatter, budget::BudgetBreach};

use super::{MAX_DEPTH, slips};

/// What aliases may add to a file, beyond an amount in proportion to its size.
const ALIAS_EVENTS: f64 = 250_000.0;
const ALIAS_BYTES: f64 = (16 << 20) as f64;

/// What even an empty document takes.
const FRAME_EVENTS: usize = 8;

/// For each document with an anchor, the parser does work for every anchor before it in its input.
/// So it is given only this many documents at a time.
const BATCH: usize = 256;

pub(super) fn parse(text: &str) -> Result<Vec<Value>, String> {
    let (mut documents, mut lines_before) = (Vec::new(), 0);
    for batch in batches(text) {
        let parse = |input: &str| parse_batch(input, batch.len(), text.len());
        let parsed = parse(batch).map_err(|error| {
            // Once more at its place in the file, for the line numbers in the message.
            let placed = "\n".repeat(lines_before) + batch;
            let again = (lines_before > 0).then(|| parse(&placed).err()).flatten();
            describe(again.unwrap_or(error), text)
        })?;
        documents.extend(parsed);
        lines_before += batch.lines().count();
    }
    documents.iter().try_for_each(slips::check_keys)?;
    Ok(documents)
}

/// `---` at the start of a line always starts a document, even inside a string.
fn batches(text: &str) -> Vec<&str> {
    let (mut batches, mut rest) = (Vec::new(), text);
    let (mut length, mut documents, mut has_directive) = (0, 0, false);
    for line in text.split_inclusive('\n') {
        if line.strip_prefix("---").is_some_and(|after| after.starts_with([' ', '\t', '\r', '\n']))
        {
            documents += 1;
            // A directive such as `%YAML` belongs to the document after it.
            if documents > BATCH && !has_directive {
                let batch;
                (batch, rest) = rest.split_at(length);
                batches.push(batch);
                (length, documents) = (0, 1);
            }
            has_directive = false;
        }
        has_directive |= line.starts_with('%');
        length += line.len();
    }
    batches.push(rest);
    batches
}

/// A batch of `size` bytes gets its share of what aliases may add to the file.
fn parse_batch(
    text: &str,
    size: usize,
    file_size: usize,
) -> Result<Vec<Value>, serde_saphyr::Error> {
    let share = size.max(1) as f64 / file_size.max(1) as f64;
    // The file's size bounds all but what aliases expand to, so only that needs a budget.
    let events = (ALIAS_EVENTS * share) as usize + 2 * size + FRAME_EVENTS;
    let bytes = (ALIAS_BYTES * share) as usize + 4 * size;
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
    serde_saphyr::from_str_multiple_with_options::<Value, _>(text, options)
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
                ALIAS_BYTES as usize >> 20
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
