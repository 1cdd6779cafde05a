//! What a check that passed has tried, and what it has not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::kind::Kind;
use super::op::{Op, Verb};

/// What an [`IsolationCheck`](super::IsolationCheck) that passed has covered. It prints as a
/// summary, with the verbs and options that the server never took, and what it would not delete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub(super) histories: usize,
    pub(super) requests: usize,
    pub(super) not_tried: Vec<String>,
    pub(super) left_behind: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no leak in {} histories and {} requests", self.histories, self.requests)?;
        f.write_str(&section("not tried", &self.not_tried))?;
        f.write_str(&section("left behind", &self.left_behind))
    }
}

/// A titled list after a blank line, or nothing if it is empty.
pub(super) fn section(title: &str, lines: &[String]) -> String {
    match lines {
        [] => String::new(),
        _ => format!("\n\n{title}:\n  {}", lines.join("\n  ")),
    }
}

/// A verb, alone or with an option.
type Feature = (Verb, Option<&'static str>);

#[derive(Default)]
pub(super) struct Coverage {
    /// By resource: whether a feature has ever worked, or else why not.
    features: BTreeMap<String, BTreeMap<Feature, Result<(), String>>>,
    pub(super) histories: usize,
    /// Those in which nothing was created, so that nothing could leak.
    pub(super) barren: usize,
}

impl Coverage {
    pub(super) fn note(&mut self, kind: &Kind, op: &Op, outcome: Result<(), String>) {
        let features = self.features.entry(kind.resource.clone()).or_default();
        for option in op.options.iter().map(|option| Some(option.name())).chain([None]) {
            let known = features.entry((op.verb, option)).or_insert_with(|| outcome.clone());
            // Many requests are meant to find no object, so any other refusal says more.
            if known.as_ref().is_err_and(|why| outcome.is_ok() || why.starts_with("404")) {
                known.clone_from(&outcome);
            }
        }
    }

    pub(super) fn note_history(&mut self, is_barren: bool) {
        self.histories += 1;
        self.barren += usize::from(is_barren);
    }

    pub(super) fn has_tried(&self, kind: &Kind, verb: Verb) -> bool {
        let features = self.features.get(&kind.resource);
        features.and_then(|features| features.get(&(verb, None))).is_some_and(Result::is_ok)
    }

    pub(super) fn not_tried(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (resource, features) in &self.features {
            let mut lacking = BTreeSet::new();
            for ((verb, option), outcome) in features {
                let Err(why) = outcome else { continue };
                match option {
                    None => {
                        lacking.insert(verb);
                        lines.push(format!("{resource}: {} ({why})", verb.name()));
                    }
                    Some(_) if lacking.contains(verb) => {}
                    Some(option) => {
                        lines.push(format!("{resource}: {} with {option} ({why})", verb.name()))
                    }
                }
            }
        }
        lines
    }
}
