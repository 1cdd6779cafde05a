//! Tells a leak from chance, and shrinks its history.
//!
//! The other side's mark in an answer is proof at once. A difference between two runs is not: a
//! server may draw random numbers, keep a clock, or have controllers at work. So it counts only where
//! the answer is the same in every run alone, quick or slow, and is another in every run together.

use super::op::{Side, Step, Verb};
use super::play::Mode;
use super::run::{Exchange, Outcome, Trial};
use super::wire::Halt;

/// A value that falls either way at random passes this many rounds once in 65,536 times at most.
const ROUNDS_TO_ACCUSE: usize = 9;
const ROUNDS_TO_SUSPECT: usize = 3;
const ROUNDS_TO_SHRINK: usize = 2;

pub(super) struct Finding {
    pub(super) history: Vec<Step>,
    pub(super) exchanges: Vec<Exchange>,
    /// Who saw it, and in the answer to which step.
    pub(super) side: Side,
    pub(super) step: usize,
    pub(super) evidence: Evidence,
}

pub(super) enum Evidence {
    /// Where the other side's mark was.
    Mark(String),
    Difference {
        pointer: String,
        alone: Option<String>,
        together: Option<String>,
    },
}

impl Finding {
    /// The sides whose runs alone it takes to find this again.
    fn witnesses(&self) -> Vec<Side> {
        Vec::from_iter(matches!(self.evidence, Evidence::Difference { .. }).then_some(self.side))
    }
}

impl Trial<'_> {
    /// The smallest history found within `history` that shows a leak.
    pub(super) async fn examine(&self, history: &[Step]) -> Result<Option<Finding>, Halt> {
        let together = self.play(history, Mode::Together).await?;
        let is_barren = !together.has_created.contains(&true);
        self.session.coverage.borrow_mut().note_history(is_barren);
        let Some(found) = self.compare(history, together, &[0, 1], ROUNDS_TO_SUSPECT).await? else {
            return Ok(None);
        };
        let smallest = self.shrink(found).await?;
        if let Evidence::Mark(_) = smallest.evidence {
            return Ok(Some(smallest));
        }
        match self.find(&smallest.history, &smallest.witnesses(), ROUNDS_TO_ACCUSE).await? {
            // Shrinking may have left a true leak for a chance difference.
            None => self.find(history, &[0, 1], ROUNDS_TO_ACCUSE).await,
            confirmed => Ok(confirmed),
        }
    }

    async fn find(
        &self,
        history: &[Step],
        sides: &[Side],
        rounds: usize,
    ) -> Result<Option<Finding>, Halt> {
        let together = self.play(history, Mode::Together).await?;
        self.compare(history, together, sides, rounds).await
    }

    async fn compare(
        &self,
        history: &[Step],
        together: Outcome,
        sides: &[Side],
        rounds: usize,
    ) -> Result<Option<Finding>, Halt> {
        if together.sighting.is_some() {
            return Ok(sighted(history, together));
        }
        for &side in sides {
            let alone = self.play(history, Mode::Alone(side)).await?;
            let agrees = |other: &Outcome, (step, pointer): &(usize, String)| {
                alone.views[side].get(step)?.agrees(other.views[side].get(step)?, pointer)
            };
            let mut suspects = Vec::from_iter(alone.views[side].iter().flat_map(|(step, view)| {
                let other = together.views[side].get(step);
                other.into_iter().flat_map(|other| view.differences(other)).map(|at| (*step, at))
            }));
            for round in 1..rounds {
                if !suspects.is_empty() {
                    let mode = if round % 3 == 2 { Mode::Slowly(side) } else { Mode::Alone(side) };
                    let again = self.play(history, mode).await?;
                    suspects.retain(|suspect| agrees(&again, suspect) == Some(true));
                }
                if !suspects.is_empty() {
                    let again = self.play(history, Mode::Together).await?;
                    if again.sighting.is_some() {
                        return Ok(sighted(history, again));
                    }
                    suspects.retain(|suspect| agrees(&again, suspect) == Some(false));
                }
            }
            // A watch shows early what a later request shows more plainly.
            let is_watch =
                |step: usize| history.get(step).is_some_and(|it| it.op.verb == Verb::Watch);
            if let Some((step, pointer)) =
                suspects.into_iter().min_by_key(|(step, _)| is_watch(*step))
            {
                let at = |run: &Outcome| {
                    Some(run.views[side].get(&step)?.value.pointer(&pointer)?.to_string())
                };
                let (alone, seen) = (at(&alone), at(&together));
                let evidence = Evidence::Difference { pointer, alone, together: seen };
                let (history, exchanges) = (history.to_vec(), together.exchanges);
                return Ok(Some(Finding { history, exchanges, side, step, evidence }));
            }
        }
        Ok(None)
    }

    async fn shrink(&self, mut best: Finding) -> Result<Finding, Halt> {
        // Most often the writes up to one answer are enough, or those and the read just before it.
        let is_watch = best.history.get(best.step).is_none_or(|step| step.op.verb == Verb::Watch);
        for reads_before in [0, 1, usize::MAX] {
            let matters = |at: usize, step: &Step| match at <= best.step {
                true => !step.op.is_read() || best.step - at <= reads_before,
                false => is_watch && !step.op.is_read(),
            };
            let steps = best.history.iter().enumerate().filter(|(at, step)| matters(*at, step));
            let fewer = Vec::from_iter(steps.map(|(_, step)| step.clone()));
            if self.adopt(&mut best, fewer).await? {
                break;
            }
        }
        for at in (0..best.history.len()).rev() {
            let mut fewer = best.history.clone();
            fewer.remove(at);
            self.adopt(&mut best, fewer).await?;
        }
        for at in 0..best.history.len() {
            for option in best.history[at].op.options.clone() {
                let mut plainer = best.history.clone();
                plainer[at].op.options.retain(|kept| *kept != option);
                self.adopt(&mut best, plainer).await?;
            }
            for side in [0, 1] {
                let mut plainer = best.history.clone();
                plainer[at].by.get_or_insert(side);
                self.adopt(&mut best, plainer).await?;
            }
        }
        Ok(best)
    }

    /// Takes `candidate` for the best if it shows a leak too, and says whether it now is.
    async fn adopt(&self, best: &mut Finding, candidate: Vec<Step>) -> Result<bool, Halt> {
        let takes_both = !self.parties[1].is_outsider;
        let lacks_a_side =
            [0, 1].iter().any(|side| !candidate.iter().any(|step| step.is_by(*side)));
        if candidate != best.history
            && !(takes_both && lacks_a_side)
            && let Some(found) = self.find(&candidate, &best.witnesses(), ROUNDS_TO_SHRINK).await?
        {
            *best = found;
        }
        Ok(best.history == candidate)
    }
}

fn sighted(history: &[Step], outcome: Outcome) -> Option<Finding> {
    outcome.sighting.map(|sighting| Finding {
        history: history.to_vec(),
        exchanges: outcome.exchanges,
        side: sighting.side,
        step: sighting.step,
        evidence: Evidence::Mark(sighting.place),
    })
}
