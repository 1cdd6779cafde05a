use std::fmt::Debug;

use super::trees::{NAMES, cluster_of};
use super::{Event, Failure, Runner, Tree, Violation, history};
use crate::ClusterName;
use crate::resolve::{Lookup, Placement, Shortcut};

/// Checks a [`Lookup`] of your own against the model, [`Tree`].
///
/// | Law | It holds if |
/// |---|---|
/// | `synced` | the lookup says that it is synced |
/// | `same-answers` | its answers depend only on the objects that exist at the end |
/// | `true-shortcut` | a [`shortcut`](Lookup::shortcut), if it gives one, ends where the walk would |
#[derive(Clone, Debug, Default)]
pub struct LookupCheck {
    runner: Runner,
}

impl LookupCheck {
    /// The default [`Runner`]'s histories.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the seed and the number of histories.
    #[must_use]
    pub fn runner(self, runner: Runner) -> Self {
        Self { runner }
    }

    /// Runs the check. `build` makes a new lookup, feeds it the events in order, and marks it synced.
    pub fn check<L: Lookup>(&self, build: impl Fn(&[Event]) -> L) -> Result<(), Failure> {
        let places = places();
        self.runner.run(history(), |events| {
            let (lookup, model) = (build(events), Tree::from_events(events));
            if !lookup.is_synced() {
                return Err(Violation::new("synced", "is_synced() is false after the last event"));
            }
            for cluster in places.iter().map(|place| cluster_of(place)) {
                agree(
                    "same-answers",
                    format_args!("cluster({cluster:?})"),
                    lookup.cluster(&cluster),
                    model.cluster(&cluster),
                )?;
                for name in NAMES {
                    agree(
                        "same-answers",
                        format_args!("workspace({cluster:?}, {name:?})"),
                        lookup.workspace(&cluster, name),
                        model.workspace(&cluster, name),
                    )?;
                }
                for below in places.iter().skip(1).filter(|_| model.cluster(&cluster).is_some()) {
                    let segments = below.join(":");
                    if let Some(Shortcut { cluster: end, placement, rest }) =
                        lookup.shortcut(&cluster, &segments)
                    {
                        let taken =
                            (1..=below.len()).find(|&taken| below[taken..].join(":") == rest);
                        agree(
                            "true-shortcut",
                            format_args!("shortcut({cluster:?}, {segments:?})"),
                            Some((end, placement)),
                            taken.and_then(|taken| walk(&model, &cluster, &below[..taken])),
                        )?;
                    }
                }
            }
            Ok(())
        })
    }
}

/// Every place that a history can mention, root first.
fn places() -> Vec<Vec<&'static str>> {
    let children = NAMES.iter().map(|&name| vec![name]);
    let grandchildren =
        NAMES.iter().flat_map(|&parent| NAMES.iter().map(move |&name| vec![parent, name]));
    std::iter::once(Vec::new()).chain(children).chain(grandchildren).collect()
}

fn walk(model: &Tree, start: &ClusterName, below: &[&str]) -> Option<(ClusterName, Placement)> {
    below.iter().try_fold((start.clone(), Placement::Local), |(parent, _), name| {
        let cluster = model.workspace(&parent, name)?.as_plain()?.clone();
        model.cluster(&cluster).map(|placement| (cluster, placement))
    })
}

fn agree<T: PartialEq + Debug>(
    law: &str,
    call: std::fmt::Arguments<'_>,
    got: T,
    expected: T,
) -> Result<(), Violation> {
    match got == expected {
        true => Ok(()),
        false => Err(Violation::new(law, format!("{call} gave {got:?}, not {expected:?}"))),
    }
}
